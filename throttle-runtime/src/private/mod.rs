//! What the expansions of `#[throttle]` call. None of it is public API.

mod failure;
mod observed;
mod read;
mod site;
pub(crate) mod units;

// Expansions name everything through this module, so that nothing a user declares can shadow it.
pub use std::borrow::Cow;
pub use std::boxed::Box;
pub use std::clone::Clone;
pub use std::convert::identity;
pub use std::future::Future;
pub use std::option::Option::{None, Some};
pub use std::option_env;
pub use std::result::Result::{Err, Ok};
pub use std::time::Duration;

pub use self::observed::Observed;
pub use self::read::{require_response, require_response_or_result, require_value};
pub use self::site::{Entry, Settings, Site, constant_scope, cost, owned_limiter, owned_scope};
pub use self::units::DurationUnits;
#[cfg(not(feature = "redis"))]
pub use crate::__throttle_keep as unless_redis;
#[cfg(not(feature = "sqlite"))]
pub use crate::__throttle_keep as unless_sqlite;
#[cfg(feature = "redis")]
pub use crate::__throttle_omit as unless_redis;
#[cfg(feature = "sqlite")]
pub use crate::__throttle_omit as unless_sqlite;
pub use crate::{__throttle_read as read, __throttle_settle as settle, Dimension, Limiter};

use crate::{Permit, ThrottleError};

/// Traits that choose by a value's type, for the macros of this module to import.
///
/// Each set has one method, implemented behind more `&`s the better the match. A call through
/// enough references then picks the best implementation whose bounds the type is known to meet.
pub mod dispatch {
    pub use super::failure::{
        BoxedFailure, ErrorFailure, KnownFailure, OpaqueFailure, ResponseFailure,
    };
    pub use super::observed::{HoldAll, HoldNothing, HoldOk};
    pub use super::read::{
        FutureLeaf, NoTwin, OpenOption, OpenResult, OpenValue, Peek, ResponseLeaf, Seen, Twin,
        TwinLeaf, ValueLeaf,
    };
}

/// The marker alone, for a glob import.
pub mod marker {
    pub use crate::throttled;
}

/// Marks the expression that sends a request, in a [`#[throttle]`](crate::throttle) function that
/// does not return the response.
///
/// Each time it is reached, it waits for a permit, evaluates the expression, reads the response and
/// yields it unchanged. A function with a marker takes no permit on entry, so a cache hit is free.
///
/// ```
/// use throttle_runtime::{throttle, throttled};
///
/// #[throttle(scope = "github", identity = token)]
/// async fn readme(client: &reqwest::Client, token: &str, url: &str) -> reqwest::Result<String> {
///     let response = throttled!(client.get(url).bearer_auth(token).send().await)?;
///     response.error_for_status()?.text().await
/// }
/// ```
#[macro_export]
macro_rules! throttled {
    (@paced $paced:expr) => {
        $paced
    };
    ($($send:tt)*) => {
        ::core::compile_error!(
            "`throttled!` works only when written in the body of a `#[throttle]` function: add the attribute"
        )
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __throttle_keep {
    ($($tokens:tt)*) => { $($tokens)* };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __throttle_omit {
    ($($tokens:tt)*) => {};
}

/// A return type that can carry a [`ThrottleError`].
#[diagnostic::on_unimplemented(
    message = "`on_max_block = fail` cannot return a `ThrottleError` as `{Self}`",
    label = "needs a `Result` whose error implements `From<ThrottleError>`",
    note = "or choose the value with a closure: `on_max_block = |error| ...`"
)]
pub trait Fails {
    fn failed(error: ThrottleError) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T, E> Fails for Result<T, E>
where
    ThrottleError: Into<E>,
{
    fn failed(error: ThrottleError) -> Self {
        Err(error.into())
    }
}

#[must_use]
pub fn fail<R: Fails>(error: ThrottleError) -> R {
    R::failed(error)
}

/// Gives the user's closure its parameter's type.
pub fn apply<R>(error: ThrottleError, handler: impl FnOnce(ThrottleError) -> R) -> R {
    handler(error)
}

/// The permit of a call that waits for as long as it takes.
#[inline]
pub fn admitted(acquired: Result<Permit<'_>, ThrottleError>) -> Permit<'_> {
    acquired.unwrap_or_else(|error| unreachable!("a call that waits gave up: {error}"))
}

/// Calls a body as `FnOnce`, so that it can return what it borrows mutably.
#[inline]
pub fn run<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Stands for a value in a branch that is never taken, to state a type.
#[must_use]
pub fn never<T>() -> T {
    unreachable!("only called behind a constant condition")
}
