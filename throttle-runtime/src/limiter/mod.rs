//! The limiter: finds each call's account, queues callers, sleeps, and settles replies.

mod builder;
mod call;
mod clock;
mod control;
mod detached;
mod events;
mod limits;
mod papers;
mod patience;
mod pending;
mod permit;
mod queue;
#[cfg(feature = "store")]
mod shared;
mod table;
mod waiter;

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, LazyLock};

pub use self::builder::LimiterBuilder;
pub use self::call::{Amount, Call};
pub(crate) use self::detached::Detached;
pub use self::pending::Pending;
pub use self::permit::{Permit, Settled};
#[cfg(feature = "store")]
pub use self::shared::OnOutage;

use self::table::{Key, Table};
use crate::account::Rules;
use crate::account::time::Span;
use crate::{Detector, Identity, IdentityDigest, ThrottleError};

/// Paces calls by what their responses say, with one account for each scope and identity.
///
/// Clones share their accounts. A limiter runs no task of its own, so one in a `static` serves any
/// number of runtimes and threads. Async callers that wait use Tokio's timer.
///
/// ```
/// use throttle_runtime::{Limiter, http};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let limiter = Limiter::default();
///
/// let mut permit = limiter.acquire("example", "my-api-key").await?;
/// let response = http::Response::builder()
///     .header("x-ratelimit-remaining", "0")
///     .header("x-ratelimit-reset", "30")
///     .body(())?;
/// permit.observe(&response).await;
///
/// let error = limiter.try_acquire("example", "my-api-key").unwrap_err();
/// assert_eq!(error.wait().map(|wait| wait.as_secs_f64().round()), Some(30.0));
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Limiter {
    inner: Arc<Inner>,
}

/// What a call does when its wait passes `max_block`. Neither choice sends it early.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnMaxBlock {
    /// Logs one warning with the expected wait, and keeps waiting.
    #[default]
    Wait,
    /// Returns a [`ThrottleError`], at once if the wait is known to be too long.
    Fail,
}

struct Inner {
    detector: Detector,
    rules: Rules,
    max_block: Span,
    on_max_block: OnMaxBlock,
    retries: Option<u32>,
    table: Arc<Table>,
    /// If set, it has the accounts, and `table` has none.
    #[cfg(feature = "store")]
    shared: Option<shared::Shared>,
}

impl Limiter {
    /// Settings for a new limiter.
    pub fn builder() -> LimiterBuilder {
        LimiterBuilder::default()
    }

    /// A limiter with default settings and the accounts of every `#[throttle]` function that names
    /// no `limiter` or `store`. Use it to see, cap, pause or clear those accounts.
    #[must_use]
    pub fn global() -> &'static Self {
        static GLOBAL: LazyLock<Limiter> = LazyLock::new(Limiter::default);
        &GLOBAL
    }

    /// Waits for leave to make one call, first come, first served.
    ///
    /// Dropping the future gives up its place and costs nothing.
    ///
    /// # Errors
    ///
    /// Only under [`OnMaxBlock::Fail`], if the wait is longer than `max_block`.
    pub fn acquire<'l, 's, I: Identity>(
        &'l self,
        scope: &'s str,
        identity: I,
    ) -> impl Future<Output = Result<Permit<'l>, ThrottleError>> + Send + use<'l, 's, I> {
        let call = self.call(scope, identity);
        async move { call.acquire().await }
    }

    /// Takes leave to make one call, if there is no need to wait. With a store, this blocks the
    /// thread until the store answers; see [`Call::try_acquire`].
    ///
    /// # Errors
    ///
    /// If the call would wait. A new account lets one call go, and others once that has its reply.
    pub fn try_acquire(
        &self,
        scope: &str,
        identity: impl Identity,
    ) -> Result<Permit<'_>, ThrottleError> {
        self.call(scope, identity).try_acquire()
    }

    /// Describes a call, to state its cost or to wait for it without async.
    pub fn call<'s>(
        &self,
        scope: impl Into<Cow<'s, str>>,
        identity: impl Identity,
    ) -> Call<'_, 's> {
        let scope = scope.into();
        Call::new(&self.inner, self.key(&scope, &identity), scope)
    }

    #[cfg_attr(not(feature = "middleware"), allow(dead_code))]
    pub(crate) fn retries(&self) -> Option<u32> {
        self.inner.retries
    }

    /// Whether other processes can see this limiter's accounts.
    #[cfg_attr(not(feature = "store"), expect(clippy::unused_self))]
    pub(crate) fn is_shared(&self) -> bool {
        #[cfg(feature = "store")]
        if self.inner.shared.is_some() {
            return true;
        }
        false
    }

    #[inline]
    fn key(&self, scope: &str, identity: &impl Identity) -> Key {
        #[cfg(feature = "store")]
        if self.is_shared() {
            return shared::key(scope, IdentityDigest::stable(identity));
        }
        self.inner.table.key(scope, IdentityDigest::local(identity))
    }
}

impl Default for Limiter {
    fn default() -> Self {
        Self::builder()
            .build()
            .expect("the default settings are valid")
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limiter").finish_non_exhaustive()
    }
}
