//! What one response says about its quota.

use std::fmt;
use std::num::NonZeroU64;
use std::time::Duration;

use arrayvec::ArrayVec;

use crate::Dimension;

/// The most windows read from one response.
pub(crate) const MAX_WINDOWS: usize = 16;

/// Waits and periods beyond this are ignored, so that no header can lock an account for good.
pub(crate) const MAX_WAIT: Duration = Duration::from_hours(400 * 24);

/// What one response says: its windows, a pause, and whether it is a refusal.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub(crate) windows: ArrayVec<WindowReading, MAX_WINDOWS>,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) refused: bool,
    /// The status was below 400 and the response is no refusal.
    pub(crate) success: bool,
    /// The response came from a cache, so its limit headers were not read.
    pub(crate) cached: bool,
    /// Why some limit header was left unread. Never holds text from the server.
    pub(crate) problem: Option<&'static str>,
    /// The `Date` header in Unix seconds, if a reset was measured against it.
    pub(crate) date: Option<u64>,
}

impl Reading {
    /// Every window that the headers describe.
    #[must_use]
    pub fn windows(&self) -> &[WindowReading] {
        &self.windows
    }

    /// How long the server asks every caller to wait. `None` on a success.
    #[must_use]
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// Whether the server turned the call down for exceeding a limit. A 503 is not a refusal,
    /// though its `Retry-After` is obeyed.
    #[must_use]
    pub fn is_refusal(&self) -> bool {
        self.refused
    }

    /// Why a rate-limit header was left unread, if one was.
    #[must_use]
    pub fn problem(&self) -> Option<&'static str> {
        self.problem
    }

    /// Whether the server itself served the call, so that what the headers leave out is telling.
    #[inline]
    pub(crate) fn is_fresh_success(&self) -> bool {
        self.success && !self.cached
    }

    /// Whether it is a refusal, or a 503 that names a wait.
    #[inline]
    pub(crate) fn asks_for_pause(&self) -> bool {
        self.refused || self.retry_after.is_some()
    }
}

/// One window, as one response describes it. It has a limit, a remaining count or both.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct WindowReading {
    /// What the window counts.
    pub dimension: Dimension,
    /// How much the window allows in one period. Never 0.
    pub limit: Option<u64>,
    /// How much is left. May exceed `limit`.
    pub remaining: Option<u64>,
    /// The length of the window, if the headers or the user gave it. Never zero.
    pub period: Option<Duration>,
    /// The stated wait until the window resets, before any safety margin.
    pub reset_in: Option<Duration>,
    /// The bucket or policy that the server says this window belongs to.
    pub(crate) bucket: Option<Bucket>,
    /// Tells apart windows that come in differently named headers. 0 for the plain triple.
    pub(crate) family: u32,
    /// The period is the user's or a profile's, not the server's.
    pub(crate) period_configured: bool,
    /// The period that the host's profile expects, for when `period` is unknown.
    pub(crate) assumed_period: Option<Duration>,
    /// The reset was a time, not a delay, so it depends on a clock.
    pub(crate) reset_absolute: bool,
    pub(crate) reset_form: ResetForm,
    pub(crate) refill: Refill,
    /// How far `remaining` may be from the truth, either way, because the server rounds it.
    pub(crate) rounding: u16,
}

impl WindowReading {
    /// A window of which nothing is known yet.
    pub(crate) const fn new(dimension: Dimension) -> Self {
        Self {
            dimension,
            limit: None,
            remaining: None,
            period: None,
            reset_in: None,
            bucket: None,
            family: 0,
            period_configured: false,
            assumed_period: None,
            reset_absolute: false,
            reset_form: ResetForm {
                whole_seconds: false,
                from_date: false,
                rounded_down: false,
            },
            refill: Refill::Unknown,
            rounding: 0,
        }
    }
}

/// How a window's period is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Confidence {
    /// The server stated it.
    Confirmed,
    /// The user stated it.
    Configured,
    /// It is assumed.
    Estimated,
}

impl fmt::Display for Confidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Confirmed => "confirmed",
            Self::Configured => "configured",
            Self::Estimated => "estimated",
        })
    }
}

/// A digest of the server's name for a bucket, the same in every process and release.
pub(crate) type Bucket = NonZeroU64;

/// How a reset was written, which bounds its error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ResetForm {
    /// It had no fraction of a second.
    pub(crate) whole_seconds: bool,
    /// It was an absolute time, measured against [`Reading::date`].
    pub(crate) from_date: bool,
    /// A profile says that this server rounds resets down.
    pub(crate) rounded_down: bool,
}

/// What the header names or a profile say about how quota comes back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Refill {
    Unknown,
    /// A token bucket, whose reset is the time until it is full.
    Continuous,
    /// A token bucket that refills its whole limit in a minute.
    EachMinute,
}

/// Whether a window of this length can be kept to.
#[inline]
pub(crate) fn is_period(length: Duration) -> bool {
    !length.is_zero() && length <= MAX_WAIT
}
