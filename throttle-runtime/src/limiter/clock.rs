//! The limiter's clock: Tokio's, so that paused time works, counted like Unix time.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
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
    time(Instant::now())
}

/// The time on the machine's clock, which differs from [`now`] only where Tokio's is paused.
pub(super) fn real_now() -> Time {
    time(std::time::Instant::now().into())
}

/// Tells this thread's clock from others that may be paused: a paused runtime has one thread.
pub(super) fn id() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    thread_local!(static ID: u16 = NEXT.fetch_add(1, Relaxed));
    ID.with(|id| *id)
}

#[inline]
fn time(now: Instant) -> Time {
    let (instant, time) = *ORIGIN;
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
