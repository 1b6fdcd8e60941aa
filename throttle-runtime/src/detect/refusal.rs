//! Whether a response is a refusal, and how long it asks callers to wait.

use std::time::Duration;

use http::{HeaderMap, StatusCode};

use super::name::Role;
use super::pass::Pass;
use super::problem;
use crate::WindowReading;

impl Pass<'_> {
    /// Sets `refused` and `retry_after`, once the windows are read.
    #[inline]
    pub(super) fn read_refusal(&mut self, status: StatusCode, headers: &HeaderMap) {
        let test = self.settings.refusal_test.as_ref();
        let certain = status == StatusCode::TOO_MANY_REQUESTS
            || test.is_some_and(|test| test(status, headers));
        // These have other uses too: 418 and 420 are bans only where a header says so.
        let possible = matches!(status.as_u16(), 403 | 418 | 420)
            || self
                .profile
                .is_some_and(|p| p.refusal_statuses.contains(&status));
        if !certain && !possible && status != StatusCode::SERVICE_UNAVAILABLE {
            return;
        }
        let stated = self.retry_after().map(|wait| self.in_its_unit(wait));
        let refused =
            certain || possible && (stated.is_some() || self.reading.windows.iter().any(exhausted));
        self.reading.refused = refused;
        self.reading.success &= !refused;
        self.reading.retry_after = stated.or_else(|| self.implied_wait().filter(|_| refused));
    }

    /// The finest wait that is above zero, since obeying a zero beside another would spin.
    fn retry_after(&mut self) -> Option<Duration> {
        let roles = [Role::RetryAfterMs, Role::RetryAfter, Role::OtherRetryAfter];
        let waits = roles.map(|role| self.longest_wait(role));
        let mut waits = waits.into_iter().flatten();
        waits.clone().find(|wait| !wait.is_zero()).or(waits.next())
    }

    /// Discord's older API gives `Retry-After` in milliseconds, which shows as the very digits of
    /// an exhausted window's fractional reset.
    fn in_its_unit(&self, wait: Duration) -> Duration {
        let windows = self.reading.windows.iter();
        let mut fractional = windows.filter(|w| exhausted(w) && !w.reset_form.whole_seconds);
        let as_millis = wait / 1000;
        if wait.as_secs() > 1000 && fractional.any(|w| w.reset_in == Some(as_millis)) {
            as_millis
        } else {
            wait
        }
    }

    fn longest_wait(&mut self, role: Role) -> Option<Duration> {
        let general = &self.gathered.general;
        let mut longest = None;
        for line in self.lines(general, role) {
            self.clock.list(line, general.millis(role), |wait| {
                longest = longest.max(wait.map(|wait| wait.length));
            });
        }
        if general.has(role) && longest.is_none() {
            self.note(problem::RETRY_AFTER);
        }
        longest
    }

    /// Where no window explains a refusal, a reset with no limit beside it is the only hint.
    fn implied_wait(&self) -> Option<Duration> {
        let windows = &self.reading.windows;
        if windows.iter().any(|w| exhausted(w) && w.reset_in.is_some()) {
            return None;
        }
        let unbounded = windows.iter().filter(|window| window.limit.is_none());
        let resets = unbounded.filter_map(|window| window.reset_in);
        resets
            .chain(self.stray_reset)
            .filter(|r| !r.is_zero())
            .min()
    }
}

fn exhausted(window: &WindowReading) -> bool {
    window.remaining == Some(0)
}
