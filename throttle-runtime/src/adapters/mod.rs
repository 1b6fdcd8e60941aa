//! The limiter as part of a client: each request says for itself whose quota it spends.

mod credentials;
#[cfg(feature = "middleware")]
mod middleware;
mod options;
mod route;
#[cfg(feature = "tower")]
pub mod tower;

use std::borrow::Cow;
use std::fmt::Write as _;

use http::{HeaderMap, Method};

pub use self::options::RequestOptions;

use self::credentials::Credentials;
use crate::{Call, Limiter};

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
    /// The call that the request makes. It keeps no borrow of the request.
    fn call<'l>(&self, limiter: &'l Limiter) -> Call<'l, 'static> {
        let options = self.options.unwrap_or(const { &RequestOptions::new() });
        let scope = options.scope.clone().unwrap_or_else(|| self.scope());
        let mut call = match &options.identity {
            Some(identity) => limiter.call(scope, identity),
            None => limiter.call(scope, Credentials::find(self.headers, self.query)),
        };
        for &(dimension, amount) in &options.costs {
            call = call.cost(dimension, amount);
        }
        call.route(route::of(self.method, self.path))
    }

    fn scope(&self) -> Cow<'static, str> {
        let Some((host, port)) = self.origin else {
            return "default".into();
        };
        let mut scope = String::with_capacity(host.len() + ":65535".len());
        let _ = write!(scope, "{host}:{port}");
        scope.make_ascii_lowercase();
        scope.into()
    }
}
