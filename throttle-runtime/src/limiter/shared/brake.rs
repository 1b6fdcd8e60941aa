//! Keeps Tokio's paused clock still while the store answers.
//!
//! A paused runtime with nothing to do jumps to its next timer, so any timeout around a call would
//! end it at once. It does not jump while a blocking task runs.

use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

/// Lets the clock go when it is dropped.
pub(super) struct Brake {
    _held: Sender<()>,
}

impl Brake {
    /// `None` unless this thread's clock is paused. It outlasts a store's `timeout`, but gives way
    /// in the end, in case it belongs to a future that nobody polls.
    pub(super) fn apply(timeout: Duration) -> Option<Self> {
        let runtime = Handle::try_current().ok()?;
        let (before, clock) = (Instant::now(), tokio::time::Instant::now().into_std());
        if (before..=Instant::now()).contains(&clock) {
            return None;
        }
        let (held, released) = mpsc::channel();
        runtime.spawn_blocking(move || _ = released.recv_timeout(2 * timeout));
        Some(Self { _held: held })
    }
}
