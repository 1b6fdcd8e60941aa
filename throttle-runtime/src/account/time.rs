//! Time as plain numbers, so that an account can be stored anywhere.

use std::time::Duration;

use crate::reading::MAX_WAIT;

/// Nanoseconds since the Unix epoch or, inside an account, since its origin.
pub(crate) type Time = u64;
/// A length of time in nanoseconds.
pub(crate) type Span = u64;

pub(crate) const MILLISECOND: Span = 1_000_000;
pub(crate) const SECOND: Span = 1_000 * MILLISECOND;
pub(crate) const MINUTE: Span = 60 * SECOND;
pub(crate) const HOUR: Span = 60 * MINUTE;
/// The longest span. Adding a few of them to a time cannot overflow.
pub(crate) const LONGEST: Span = MAX_WAIT.as_secs() * SECOND;

/// `duration` as a span of at most [`LONGEST`].
pub(crate) fn span(duration: Duration) -> Span {
    duration.as_secs().min(LONGEST / SECOND) * SECOND + u64::from(duration.subsec_nanos())
}

/// How long it is from `now` until `time`; zero if that has passed.
pub(crate) fn until(time: Time, now: Time) -> Duration {
    Duration::from_nanos(time.saturating_sub(now))
}

/// The latest that the server's clock is known to read.
///
/// `Date` drops the fraction of its second, so a reset measured against it is up to a second
/// late. Each reply shows that the server's clock had reached `Date`, and the best of those bounds
/// wins most of that second back.
#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct ServerClock(Time);

impl ServerClock {
    /// Runs the clock on, 122 parts in a million slow so that drift cannot put it ahead.
    pub(super) fn advance(&mut self, elapsed: Span) {
        self.0 = self.0.saturating_add(elapsed - elapsed / 8192);
    }

    /// How far the server's clock has run past the `Date` of a reply that just arrived.
    pub(super) fn past(&mut self, date_seconds: u64, round_trip: Span) -> Span {
        let date = date_seconds.saturating_mul(SECOND);
        // Any further ahead, and the bound came from another machine or a clock since set back.
        if !(date..date.saturating_add(SECOND + round_trip)).contains(&self.0) {
            self.0 = date;
        }
        (self.0 - date).min(SECOND)
    }
}
