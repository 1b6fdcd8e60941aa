//! Why a call was not sent.

use std::fmt;
use std::time::Duration;

use crate::{ConfigError, WindowStatus};

/// A call that was not sent, because it would have had to wait too long. It spent no quota.
#[derive(Clone, Debug)]
pub struct ThrottleError(pub(crate) Box<Wait>);

/// Why a call has to wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// A window has no room.
    Exhausted,
    /// The account is paused after a refusal, or by [`Limiter::pause`](crate::Limiter::pause).
    Paused,
    /// Calls are being spaced out.
    Spacing,
    /// Only the reply to an earlier call can tell whether there is room.
    AwaitingReply,
    /// The shared store cannot be used, and the limiter is set to hold calls until it can.
    StoreUnavailable,
    /// The call costs more than a window ever holds.
    TooLarge {
        /// The call's cost.
        cost: u64,
        /// The window's whole limit.
        limit: u64,
    },
}

/// A store could not be read or written.
#[derive(Clone, Debug)]
pub struct StoreError {
    message: String,
}

/// Why [`Limiter::set_limit`](crate::Limiter::set_limit) changed nothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum SetLimitError {
    /// The limits could not be read.
    Config(ConfigError),
    /// The store failed.
    Store(StoreError),
}

/// One wait, as errors and log events tell of it.
#[derive(Clone, Debug)]
pub(crate) struct Wait {
    pub(crate) scope: String,
    pub(crate) reason: Reason,
    pub(crate) length: Duration,
    pub(crate) window: Option<WindowStatus>,
}

impl ThrottleError {
    /// How long the call would have waited. While a reply is awaited this is an upper bound on the
    /// wait for that reply. `None` for a cost that can never fit.
    #[must_use]
    pub fn wait(&self) -> Option<Duration> {
        (!matches!(self.0.reason, Reason::TooLarge { .. })).then_some(self.0.length)
    }

    /// The window that binds, unless the whole account is held up.
    #[must_use]
    pub fn window(&self) -> Option<&WindowStatus> {
        self.0.window.as_ref()
    }

    /// The scope of the call.
    #[must_use]
    pub fn scope(&self) -> &str {
        &self.0.scope
    }

    /// Why the call would have waited.
    #[must_use]
    pub fn reason(&self) -> Reason {
        self.0.reason
    }
}

impl StoreError {
    /// An error with this message, which must hold no password or identity.
    pub fn new(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
        }
    }
}

impl fmt::Display for ThrottleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rate limit for {:?}: {}", self.0.scope, self.0.reason)?;
        if let Some(window) = &self.0.window {
            let limit = window
                .limit
                .map_or(String::new(), |limit| format!("{limit} "));
            write!(
                f,
                " ({limit}{} per {})",
                window.dimension,
                rounded(window.period)
            )?;
        }
        match self.wait() {
            Some(wait) => write!(f, "; the wait is {}", rounded(wait)),
            None => Ok(()),
        }
    }
}

fn rounded(duration: Duration) -> humantime::FormattedDuration {
    let fraction = Duration::from_millis(duration.subsec_millis().into());
    humantime::format_duration(Duration::from_secs(duration.as_secs()) + fraction)
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exhausted => f.write_str("the quota is used up"),
            Self::Paused => f.write_str("calls are paused"),
            Self::Spacing => f.write_str("calls are being spaced"),
            Self::AwaitingReply => f.write_str("an earlier call's reply is awaited"),
            Self::StoreUnavailable => f.write_str("the store is unavailable"),
            Self::TooLarge { cost, limit } => {
                write!(f, "a cost of {cost} is above the whole limit of {limit}")
            }
        }
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Display for SetLimitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Config(error) => error.fmt(f),
            Self::Store(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for ThrottleError {}
impl std::error::Error for StoreError {}
impl std::error::Error for SetLimitError {}

/// So that `on_max_block = fail` works in a function that returns [`std::io::Result`].
impl From<ThrottleError> for std::io::Error {
    fn from(error: ThrottleError) -> Self {
        Self::new(std::io::ErrorKind::QuotaExceeded, error)
    }
}
