//! The limiter as part of a client: each request says for itself whose quota it spends.

mod credentials;
#[cfg(feature = "middleware")]
mod middleware;
mod options;
mod route;
#[cfg(feature = "tower")]
pub mod tower;

use http::{HeaderMap, Method};
use smallvec::SmallVec;

pub use self::options::RequestOptions;

use self::credentials::Credentials;
use crate::{Call, Limiter};

/// Where a scope is written, so that none of the usual length is allocated.
type ScopeRoom = SmallVec<[u8; 64]>;

/// The parts of a request that decide its account and its route.
struct Head<'a> {
    method: &'a Method,
    /// The host and port, if the request names them.
    origin: Option<(&'a str, u16)>,
    path: &'a str,
    query: Option<&'a str>,
    headers: &'a HeaderMap,
    options: Option<&'a RequestOptions>,
}

impl Head<'_> {
    /// The call that the request makes. It borrows `room`, and nothing of the request.
    fn call<'l, 's>(&self, limiter: &'l Limiter, room: &'s mut ScopeRoom) -> Call<'l, 's> {
        let options = self.options.unwrap_or(const { &RequestOptions::new() });
        let scope = match &options.scope {
            Some(scope) => scope.clone(),
            None => self.scope(room).unwrap_or("default").into(),
        };
        let mut call = match &options.identity {
            Some(identity) => limiter.call(scope, identity),
            None => limiter.call(scope, Credentials::find(self.headers, self.query)),
        };
        for &(dimension, amount) in &options.costs {
            call = call.cost(dimension, amount);
        }
        call.route(route::of(self.method, self.path))
    }

    fn scope<'s>(&self, room: &'s mut ScopeRoom) -> Option<&'s str> {
        let (host, port) = self.origin?;
        room.extend_from_slice(host.as_bytes());
        room.make_ascii_lowercase();
        room.push(b':');
        room.extend_from_slice(itoa::Buffer::new().format(port).as_bytes());
        str::from_utf8(room).ok()
    }
}
