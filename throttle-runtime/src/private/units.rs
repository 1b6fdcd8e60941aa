//! `Duration::MINUTE` and its kin.

use std::time::Duration;

/// `Duration::MINUTE` and its kin. They need no import inside `#[throttle(...)]`; import this trait
/// to use them elsewhere.
///
/// ```
/// use throttle_runtime::{Duration, DurationUnits};
///
/// assert_eq!(Duration::MINUTE * 15, Duration::from_secs(900));
/// ```
pub trait DurationUnits {
    /// One second.
    const SECOND: Duration = Duration::from_secs(1);
    /// 60 seconds.
    const MINUTE: Duration = Duration::from_mins(1);
    /// 60 minutes.
    const HOUR: Duration = Duration::from_hours(1);
    /// 24 hours.
    const DAY: Duration = Duration::from_hours(24);
    /// 7 days.
    const WEEK: Duration = Duration::from_hours(7 * 24);
}

/// For every type, so that it does not matter which crate's `Duration` a file imports.
impl<T: ?Sized> DurationUnits for T {}
