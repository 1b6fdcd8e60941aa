//! The limiter as a tower [`Layer`], for any service over [`http`] types.
//!
//! ```
//! use throttle_runtime::{Limiter, http};
//! use tower::{ServiceBuilder, ServiceExt};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let limiter = Limiter::default();
//! let service = ServiceBuilder::new().layer(limiter.clone()).service_fn(async |_| {
//!     http::Response::builder().header("ratelimit", "limit=60, remaining=59, reset=30").body(())
//! });
//!
//! let request = http::Request::get("https://api.example.com/items").header("x-api-key", "k1");
//! service.oneshot(request.body(())?).await?;
//!
//! let status = limiter.status("api.example.com:443", "k1").await?.unwrap();
//! assert_eq!(status.windows[0].remaining, 59);
//! # Ok(())
//! # }
//! ```

use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use http::header::HOST;
use http::uri::Authority;
use http::{HeaderMap, Request, Response, StatusCode};
use tower_layer::Layer;
use tower_service::Service;

use super::{Head, ScopeRoom};
use crate::{HttpResponse, Limiter, ThrottleError};

/// A service whose requests are paced by host and credential. Clones share their quotas.
///
/// It is ready when the inner service is. Which quota a request spends is known only from the
/// request, so the wait comes in the response future, and the inner service is called after it.
/// Dropping that future before then costs nothing. No request is sent twice.
#[derive(Clone, Debug)]
pub struct Throttled<S> {
    limiter: Limiter,
    inner: S,
}

/// Why a [`Throttled`] service gave no response. Either cause is also its [`source`](Error::source).
#[derive(Clone, Debug)]
pub enum ServiceError<E> {
    /// The request was not sent. This arises only under
    /// [`OnMaxBlock::Fail`](crate::OnMaxBlock::Fail).
    Throttle(ThrottleError),
    /// The inner service failed.
    Inner(E),
}

impl<S> Layer<S> for Limiter {
    type Service = Throttled<S>;

    fn layer(&self, inner: S) -> Throttled<S> {
        Throttled {
            limiter: self.clone(),
            inner,
        }
    }
}

impl<S, Sent, Received> Service<Request<Sent>> for Throttled<S>
where
    S: Service<Request<Sent>, Response = Response<Received>> + Clone + Send + 'static,
    S::Future: Send,
    Sent: Send + 'static,
    Received: Send,
{
    type Response = Response<Received>;
    type Error = ServiceError<S::Error>;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Self::Error>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.inner.poll_ready(context).map_err(ServiceError::Inner)
    }

    fn call(&mut self, request: Request<Sent>) -> Self::Future {
        // The service that was made ready goes with the request, and a clone stays behind.
        let unready = self.clone();
        let Self { limiter, mut inner } = std::mem::replace(self, unready);
        Box::pin(async move {
            let authority = authority(&request);
            let host = authority.as_ref().map(Authority::host);
            let mut room = ScopeRoom::new();
            let call = head(&request, authority.as_ref().zip(host)).call(&limiter, &mut room);
            let mut permit = call.acquire().await.map_err(ServiceError::Throttle)?;
            let response = inner.call(request).await.map_err(ServiceError::Inner)?;
            let settled = permit.observe(&Answer(&response, host));
            settled.await;
            Ok(response)
        })
    }
}

impl<E: Into<Box<dyn Error + Send + Sync>>> ServiceError<E> {
    /// The cause alone, boxed, so that it downcasts to [`ThrottleError`] or to the inner error.
    ///
    /// `.map_err(ServiceError::boxed)` suits an inner service whose error is tower's `BoxError`,
    /// which does not implement [`Error`].
    pub fn boxed(self) -> Box<dyn Error + Send + Sync> {
        match self {
            Self::Throttle(error) => error.into(),
            Self::Inner(error) => error.into(),
        }
    }
}

impl<E: fmt::Display> fmt::Display for ServiceError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Throttle(error) => error.fmt(f),
            Self::Inner(error) => error.fmt(f),
        }
    }
}

impl<E: Error + 'static> Error for ServiceError<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(match self {
            Self::Throttle(error) => error,
            Self::Inner(error) => error,
        })
    }
}

/// A response with the host that it came from, so that the host's profile applies.
struct Answer<'a, B>(&'a Response<B>, Option<&'a str>);

impl<B> HttpResponse for Answer<'_, B> {
    fn status(&self) -> StatusCode {
        self.0.status()
    }

    fn headers(&self) -> &HeaderMap {
        self.0.headers()
    }

    fn host(&self) -> Option<&str> {
        self.1
    }
}

fn authority<B>(request: &Request<B>) -> Option<Authority> {
    let from_header = || request.headers().get(HOST)?.as_bytes().try_into().ok();
    request.uri().authority().cloned().or_else(from_header)
}

fn head<'a, B>(request: &'a Request<B>, at: Option<(&Authority, &'a str)>) -> Head<'a> {
    let uri = request.uri();
    let default_port = match uri.scheme_str() {
        Some("https" | "wss") => 443,
        _ => 80,
    };
    let origin = at.map(|(authority, host)| {
        // Searching for a port is slow, and most authorities are a host alone.
        let port = (authority.as_str() != host).then(|| authority.port_u16());
        (host, port.flatten().unwrap_or(default_port))
    });
    Head {
        method: request.method(),
        origin,
        path: uri.path(),
        query: uri.query(),
        headers: request.headers(),
        options: request.extensions().get(),
    }
}
