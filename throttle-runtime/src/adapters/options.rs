//! What a caller can say about one request.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crate::{Amount, Dimension, Identity};

/// A request extension that sets the request's scope, identity or cost, for the middleware and the
/// tower layer. Whatever it leaves out is taken from the request as usual.
///
/// ```
/// use throttle_runtime::{RequestOptions, http};
///
/// let options = RequestOptions::new()
///     .identity(("my-api-key", "large-model"))
///     .cost("tokens", 1_200);
/// assert!(!format!("{options:?}").contains("my-api-key"));
///
/// // With reqwest-middleware: `client.post(url).with_extension(options)`.
/// let request = http::Request::post("https://api.example.com/chat")
///     .extension(options)
///     .body(())?;
/// # Ok::<(), http::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct RequestOptions {
    pub(super) scope: Option<Cow<'static, str>>,
    /// Kept whole, since how it is digested depends on the limiter.
    pub(super) identity: Option<Arc<dyn Identity + Send + Sync>>,
    pub(super) costs: Vec<(Dimension, u64)>,
}

impl RequestOptions {
    /// Options that change nothing.
    pub const fn new() -> Self {
        Self {
            scope: None,
            identity: None,
            costs: Vec::new(),
        }
    }

    /// Names the quota, in place of the host and port. Scopes appear in logs and metrics.
    pub fn scope(mut self, scope: impl Into<Cow<'static, str>>) -> Self {
        self.scope = Some(scope.into());
        self
    }

    /// Says whose quota it is, in place of the request's credentials.
    pub fn identity(mut self, identity: impl Identity + Send + Sync + 'static) -> Self {
        self.identity = Some(Arc::new(identity));
        self
    }

    /// States what the request spends in one dimension, as [`Call::cost`](crate::Call::cost) does.
    pub fn cost(mut self, dimension: impl Into<Dimension>, amount: impl Amount) -> Self {
        self.costs.push((dimension.into(), amount.get()));
        self
    }
}

/// Leaves out the identity.
impl fmt::Debug for RequestOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RequestOptions")
            .field("scope", &self.scope)
            .field("costs", &self.costs)
            .finish_non_exhaustive()
    }
}
