//! What the limiter tells the outside: log events and metrics, by scope and never by identity.

use std::sync::Arc;
use std::time::Duration;

use super::table::Entry;
use crate::error::Wait;
use crate::{Reading, ThrottleError};

/// Shorter waits are routine, and logged at debug level.
const NOTABLE: Duration = Duration::from_secs(1);

/// Logs at one of two levels. Each needs a call site of its own.
macro_rules! log_either {
    ($loud:expr, $level:ident, $($event:tt)*) => {
        if $loud {
            tracing::$level!(target: "throttle", $($event)*);
        } else {
            tracing::debug!(target: "throttle", $($event)*);
        }
    };
}

/// A call has its permit, after `waited`.
#[inline]
#[cfg_attr(not(feature = "metrics"), expect(unused_variables))]
pub(super) fn admitted(scope: &str, waited: Duration) {
    #[cfg(feature = "metrics")]
    crate::telemetry::admitted(scope, waited);
}

/// A call is about to sleep.
pub(super) fn waiting(wait: &Wait) {
    log_either!(
        wait.length >= NOTABLE && wait.reason != crate::Reason::AwaitingReply,
        info,
        scope = wait.scope,
        wait = ?wait.length,
        reason = %wait.reason,
        dimension = wait.window.as_ref().map(|window| window.dimension.as_str()),
        "waiting for the rate limit"
    );
}

/// A call will wait, or has waited, longer than `max_block`.
pub(super) fn overlong(wait: &Wait) {
    let wait = ThrottleError(Box::new(wait.clone()));
    tracing::warn!(target: "throttle", "waiting longer than max_block: {wait}");
}

/// What there is to tell of one reply. It is gathered under the lock and emitted after.
pub(super) struct Report {
    scope: Arc<str>,
    refused: bool,
    pause: Option<Duration>,
    problem: Option<&'static str>,
    first_problem: bool,
    #[cfg(feature = "metrics")]
    remaining: crate::telemetry::Remaining,
}

impl Report {
    #[inline]
    pub(super) fn of(entry: &mut Entry, reading: &Reading) -> Option<Self> {
        let missing = reading.windows.is_empty()
            && reading.is_fresh_success()
            && entry.account.expects_headers();
        let problem = (reading.problem).or(missing.then_some("the rate-limit headers are missing"));
        let notable = problem.is_some() || reading.asks_for_pause();
        (notable || cfg!(feature = "metrics")).then(|| Self {
            scope: Arc::clone(&entry.scope),
            refused: reading.refused,
            pause: (entry.account.paused_for()).filter(|_| notable && !reading.success),
            problem,
            first_problem: problem.is_some() && !std::mem::replace(&mut entry.warned, true),
            #[cfg(feature = "metrics")]
            remaining: crate::telemetry::Remaining::of(reading),
        })
    }

    #[cfg_attr(not(feature = "metrics"), cold)]
    pub(super) fn emit(self) {
        #[cfg(feature = "metrics")]
        crate::telemetry::replied(&self.scope, self.refused, &self.remaining);
        let scope = &*self.scope;
        if let Some(problem) = self.problem {
            log_either!(
                self.first_problem,
                warn,
                scope,
                problem,
                "keeping the limits known so far"
            );
        }
        if self.refused || self.pause.is_some() {
            tracing::info!(target: "throttle", scope, refused = self.refused, pause = ?self.pause, "the server asked for a pause");
        }
    }
}
