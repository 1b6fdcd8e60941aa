//! The limiter's clock: Tokio's, so that paused time works, counted like Unix time.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::account::time::{SECOND, Time};

/// One moment on both scales. A paused runtime's clock may be on either side of it.
static ORIGIN: LazyLock<(Instant, Time)> = LazyLock::new(|| {
    let unix = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    (std::time::Instant::now().into(), nanos(unix))
});

#[inline]
pub(super) fn now() -> Time {
    let (instant, time) = *ORIGIN;
    let now = Instant::now();
    match now.checked_duration_since(instant) {
        Some(elapsed) => time + nanos(elapsed),
        None => time.saturating_sub(nanos(instant - now)),
    }
}

pub(super) fn instant(at: Time) -> Instant {
    let (instant, time) = *ORIGIN;
    match at.checked_sub(time) {
        Some(elapsed) => instant + Duration::from_nanos(elapsed),
        None => instant - Duration::from_nanos(time - at),
    }
}

fn nanos(duration: Duration) -> u64 {
    duration.as_secs() * SECOND + u64::from(duration.subsec_nanos())
}
