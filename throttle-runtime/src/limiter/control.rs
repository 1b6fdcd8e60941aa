//! Seeing and setting accounts.

use std::time::Duration;

use super::{Limiter, Pending, limits};
use crate::account::Account;
use crate::account::time::span;
use crate::{Identity, SetLimitError, Status, StoreError};

/// Each of these spends no quota, and fails only if a shared store does.
///
/// ```
/// use throttle_runtime::{Duration, Limiter};
///
/// let limiter = Limiter::default();
/// limiter.set_limit("github", "my-token", "30/1m").wait()?;
///
/// let status = limiter.status("github", "my-token").wait()?.unwrap();
/// assert_eq!(status.windows[0].remaining, 30);
/// assert_eq!(status.windows[0].period, Duration::from_secs(60));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl Limiter {
    /// What is known of one account, or `None` if it does not exist.
    pub fn status(
        &self,
        scope: &str,
        identity: impl Identity,
    ) -> Pending<Result<Option<Status>, StoreError>> {
        let table = &self.inner.table;
        let status = table.find(self.key(scope, &identity), |visit| {
            table.status(visit.entry)
        });
        Pending::ready(Ok(status))
    }

    /// Every account, by scope.
    pub fn accounts(&self) -> Pending<Result<Vec<Status>, StoreError>> {
        let mut all = self.inner.table.statuses();
        all.sort_unstable_by(|a, b| (&a.scope, a.identity).cmp(&(&b.scope, b.identity)));
        Pending::ready(Ok(all))
    }

    /// Forgets an account, with its caps and any pause, and says whether it existed. Its next call
    /// goes alone, as its first did.
    pub fn clear(&self, scope: &str, identity: impl Identity) -> Pending<Result<bool, StoreError>> {
        Pending::ready(Ok(self.inner.table.clear(self.key(scope, &identity))))
    }

    /// Caps an account at `limits`, such as `"60/1m, 5000/1h"`, whatever the server allows. No span
    /// of a cap's period holds more than its count, of the calls from now on.
    ///
    /// This replaces the account's earlier caps, so `""` lifts them. A cap also gives its period to
    /// a window whose own is only estimated, if the two have the same limit, or the window is the
    /// only one and has never told of a reset.
    pub fn set_limit(
        &self,
        scope: &str,
        identity: impl Identity,
        limits: &str,
    ) -> Pending<Result<(), SetLimitError>> {
        let caps = limits::parse(limits).map_err(SetLimitError::Config);
        Pending::ready(
            caps.map(|caps| self.change(scope, &identity, |account| account.set_caps(&caps))),
        )
    }

    /// Holds every call of an account for `wait`: for a refusal that shows only in a body. It never
    /// shortens a pause.
    pub fn pause(
        &self,
        scope: &str,
        identity: impl Identity,
        wait: Duration,
    ) -> Pending<Result<(), StoreError>> {
        self.change(scope, &identity, |account| account.pause(span(wait)));
        Pending::ready(Ok(()))
    }

    fn change(&self, scope: &str, identity: &impl Identity, change: impl FnOnce(&mut Account)) {
        self.inner
            .table
            .enter(self.key(scope, identity), scope, |mut visit| {
                change(&mut visit.entry.account);
                visit.changed();
            });
    }
}
