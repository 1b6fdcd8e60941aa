//! Seeing and setting accounts.

use std::cmp::Ordering;
use std::time::Duration;

#[cfg(feature = "store")]
use super::shared::Change;
use super::table::Key;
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
        let (table, key) = (&self.inner.table, self.key(scope, &identity));
        #[cfg(feature = "store")]
        if let Some(shared) = &self.inner.shared {
            return shared.request(key, scope, Change::Look, |found| Ok(found?.status));
        }
        let status = table.find(key, |visit| table.status(visit.entry, &visit.entry.account));
        Pending::ready(Ok(status))
    }

    /// Every account, by scope.
    pub fn accounts(&self) -> Pending<Result<Vec<Status>, StoreError>> {
        #[cfg(feature = "store")]
        if let Some(shared) = &self.inner.shared {
            return shared.accounts();
        }
        let mut all = self.inner.table.statuses();
        all.sort_unstable_by(by_name);
        Pending::ready(Ok(all))
    }

    /// Forgets an account, with its caps and any pause, and says whether it existed. Its next call
    /// goes alone, as its first did.
    pub fn clear(&self, scope: &str, identity: impl Identity) -> Pending<Result<bool, StoreError>> {
        let key = self.key(scope, &identity);
        #[cfg(feature = "store")]
        if let Some(shared) = &self.inner.shared {
            return shared.request(key, scope, Change::Clear, |found| Ok(found?.existed));
        }
        Pending::ready(Ok(self.inner.table.clear(key)))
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
        let key = self.key(scope, &identity);
        let caps = match limits::parse(limits) {
            Ok(caps) => caps,
            Err(error) => return Pending::ready(Err(SetLimitError::Config(error))),
        };
        #[cfg(feature = "store")]
        if let Some(shared) = &self.inner.shared {
            return shared.request(key, scope, Change::Cap(caps), |done| {
                done.map(drop).map_err(SetLimitError::Store)
            });
        }
        self.change(key, scope, |account| account.set_caps(&caps));
        Pending::ready(Ok(()))
    }

    /// Holds every call of an account for `wait`: for a refusal that shows only in a body. It never
    /// shortens a pause. If a store fails, the pause still holds in this process, and is shared
    /// once the store is back.
    pub fn pause(
        &self,
        scope: &str,
        identity: impl Identity,
        wait: Duration,
    ) -> Pending<Result<(), StoreError>> {
        let key = self.key(scope, &identity);
        #[cfg(feature = "store")]
        if let Some(shared) = &self.inner.shared {
            return shared.request(key, scope, Change::Pause(span(wait)), |done| done.map(drop));
        }
        self.change(key, scope, |account| account.pause(span(wait)));
        Pending::ready(Ok(()))
    }

    fn change(&self, key: Key, scope: &str, change: impl FnOnce(&mut Account)) {
        self.inner.table.enter(key, scope, |mut visit| {
            change(&mut visit.entry.account);
            visit.changed();
        });
    }
}

pub(super) fn by_name(a: &Status, b: &Status) -> Ordering {
    (&a.scope, a.identity).cmp(&(&b.scope, b.identity))
}
