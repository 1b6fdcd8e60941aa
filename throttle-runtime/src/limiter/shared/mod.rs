//! Accounts that live in a store.
//!
//! Callers leave their requests and replies in the account's [`Ledger`](ledger::Ledger). A worker
//! thread takes all that has gathered there and applies it in one update of the store. While the
//! store cannot be used, the same batches are applied to the ledger's own copy of the account,
//! which is joined to the stored one afterwards.
//!
//! A store keeps real time, so every wait here is timed by a thread and none by Tokio: a paused
//! clock would skip them.

mod batch;
mod brake;
mod hub;
mod ledger;
mod lines;
mod listing;
mod outbox;
mod record;
mod schedule;
mod update;
mod waiter;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

pub(super) use self::batch::Change;
pub(super) use self::waiter::Waiter;

use self::batch::Ended;
use self::brake::Brake;
use self::hub::{Handle, Hub, Policy};
use self::ledger::Receipt;
use super::Pending;
use super::table::Key;
use crate::account::{Ask, Outcome, Rules, Ticket};
use crate::store::{self, Store};
use crate::{ConfigError, IdentityDigest, Status, StoreError};

/// What calls do while their shared store is down, frozen or locked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnOutage {
    /// Each process paces itself from the last known state, and takes only its share.
    #[default]
    PaceLocally,
    /// No call goes until the store is back. `max_block` applies as to any other wait.
    FailClosed,
}

/// The builder's settings for a store.
pub(super) struct Settings {
    pub(super) custom: Option<Box<dyn Store>>,
    pub(super) timeout: Duration,
    pub(super) on_outage: OnOutage,
}

/// One limiter's use of a store.
pub(super) struct Shared {
    hub: Arc<Handle>,
    rules: Arc<Rules>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            custom: None,
            timeout: Duration::from_secs(1),
            on_outage: OnOutage::default(),
        }
    }
}

impl Settings {
    /// Opens the store, if there is one. `global` limiters with the same URL open it only once.
    pub(super) fn open(
        self,
        url: Option<String>,
        global: bool,
        rules: &Rules,
    ) -> Result<Option<Shared>, ConfigError> {
        static GLOBAL: Mutex<BTreeMap<String, Arc<Handle>>> = Mutex::new(BTreeMap::new());
        if self.timeout.is_zero() || self.timeout > Duration::from_hours(1) {
            return Err(ConfigError::new(
                "`store_timeout` must be above zero and at most an hour",
            ));
        }
        let policy = Policy {
            timeout: self.timeout,
            on_outage: self.on_outage,
        };
        let start = |store: Box<dyn Store>| Handle::start(store.into(), policy).map(Arc::new);
        let hub = match (url, self.custom) {
            (None, None) => return Ok(None),
            (None, Some(store)) => start(store)?,
            (Some(url), _) if global => {
                let mut hubs = GLOBAL.lock();
                let known = hubs.get(&url).cloned();
                let hub = known.map_or_else(|| start(store::open(&url)?), Ok)?;
                Arc::clone(hubs.entry(url).or_insert(hub))
            }
            (Some(url), _) => start(store::open(&url)?)?,
        };
        let rules = Arc::new(rules.clone());
        Ok(Some(Shared { hub, rules }))
    }
}

impl Shared {
    /// Ends a call. The answer is ready once the store has it, or cannot be reached.
    pub(super) fn settle(
        &self,
        key: Key,
        ticket: &Ticket,
        ask: &Ask,
        outcome: Outcome,
    ) -> Pending<()> {
        let (keep, pending) = promise(&self.hub);
        let ended = Ended::new(ticket.clone(), ask.clone(), outcome, &self.rules);
        let done = Box::new(|_| keep(()));
        let found = self.hub.visit(key, None, |ledger, _| {
            ledger.submit(Change::Settle(ended), Some(done));
        });
        found.map_or(Pending::ready(()), |()| pending)
    }

    /// Makes a change that nobody waits for, if the account is known.
    pub(super) fn post(&self, key: Key, change: Change) {
        (self.hub).visit(key, None, |ledger, _| ledger.submit(change, None));
    }

    /// Makes a change, and gives what `answer` makes of the result.
    pub(super) fn request<T: Send + 'static>(
        &self,
        key: Key,
        scope: &str,
        change: Change,
        answer: fn(Result<Receipt, StoreError>) -> T,
    ) -> Pending<T> {
        let (keep, pending) = promise(&self.hub);
        let done = Box::new(move |result| keep(answer(result)));
        self.hub.visit(key, Some(scope), |ledger, _| {
            ledger.submit(change, Some(done));
        });
        pending
    }

    pub(super) fn accounts(&self) -> Pending<Result<Vec<Status>, StoreError>> {
        listing::start(&self.hub)
    }
}

/// An account's key, which is the same in every process and release.
pub(super) fn key(scope: &str, identity: IdentityDigest) -> Key {
    Key::new(mix(scope, identity.0))
}

/// An answer that the store has yet to give, and the way to give it.
fn promise<T: Send>(hub: &Hub) -> (impl FnOnce(T) + Send + use<T>, Pending<T>) {
    let (promise, pending) = Pending::promised();
    let brake = Brake::apply(hub.policy.timeout);
    let keep = move |answer| {
        promise.keep(answer);
        drop(brake);
    };
    (keep, pending)
}

/// Turns a digest into a key, and a key back into its digest.
fn mix(scope: &str, [a, b]: [u64; 2]) -> [u64; 2] {
    let [c, d] = IdentityDigest::cut(Sha256::new_with_prefix(scope)).0;
    [a ^ c, b ^ d]
}
