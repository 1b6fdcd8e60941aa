//! What the limiter needs from a response.

use http::{HeaderMap, StatusCode};

/// A response whose status and headers can be read. Implement it for your own type, and functions
/// that return that type can be throttled.
///
/// ```
/// use throttle_runtime::HttpResponse;
/// use throttle_runtime::http::{HeaderMap, StatusCode};
///
/// struct Page {
///     status: StatusCode,
///     headers: HeaderMap,
///     items: Vec<String>,
/// }
///
/// impl HttpResponse for Page {
///     fn status(&self) -> StatusCode {
///         self.status
///     }
///
///     fn headers(&self) -> &HeaderMap {
///         &self.headers
///     }
/// }
/// ```
pub trait HttpResponse {
    /// The status code.
    fn status(&self) -> StatusCode;

    /// The headers.
    fn headers(&self) -> &HeaderMap;

    /// The host that answered, which selects a [`Profile`](crate::Profile). `None` by default.
    fn host(&self) -> Option<&str> {
        None
    }
}

impl<B> HttpResponse for http::Response<B> {
    fn status(&self) -> StatusCode {
        self.status()
    }

    fn headers(&self) -> &HeaderMap {
        self.headers()
    }
}

/// Implements the trait by the methods of what `$response` gives.
macro_rules! forward {
    ([$($generics:tt)*] $type:ty, |$this:ident| $response:expr, $host:expr) => {
        impl<$($generics)*> HttpResponse for $type {
            fn status(&self) -> StatusCode {
                let $this = self;
                $response.status()
            }

            fn headers(&self) -> &HeaderMap {
                let $this = self;
                $response.headers()
            }

            fn host(&self) -> Option<&str> {
                let $this = self;
                $host
            }
        }
    };
}

forward!([T: HttpResponse + ?Sized] &T, |this| **this, (**this).host());
forward!([T: HttpResponse + ?Sized] Box<T>, |this| **this, (**this).host());
#[cfg(feature = "reqwest")]
forward!([] reqwest::Response, |this| this, this.url().host_str());
#[cfg(feature = "blocking")]
forward!([] reqwest::blocking::Response, |this| this, this.url().host_str());
