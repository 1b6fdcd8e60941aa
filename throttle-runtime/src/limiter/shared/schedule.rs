//! Which account goes to the store next, and whether the store counts as down.
//!
//! Each account falls back and rejoins by itself, since one node of a Cluster may fail alone. But
//! while the store counts as down, accounts fall back without waiting for a failure of their own.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::OnOutage;
use super::hub::Policy;
use super::ledger::Ledger;
use super::outbox::Outbox;
use super::update::{Failure, Update, Updated, timed_out};
use crate::limiter::table::Key;

/// The rest after a probe that failed.
const PROBE_GAP: Duration = Duration::from_millis(200);

pub(super) struct Schedule {
    policy: Policy,
    pub(super) ledgers: HashMap<Key, Box<Ledger>>,
    /// Accounts with work for the store.
    ready: VecDeque<Key>,
    /// Accounts in an outage, which take turns to probe.
    fallen: VecDeque<Key>,
    next_probe: Instant,
    timers: BTreeSet<(Instant, Key)>,
    /// The failure since which nothing has succeeded. Its account is kept, so that one probes.
    down: Option<(Key, Failure)>,
    /// Updates that callers wait for, under way or being gathered.
    awaited: usize,
}

impl Schedule {
    pub(super) fn new(policy: Policy) -> Self {
        Self {
            policy,
            ledgers: HashMap::new(),
            ready: VecDeque::new(),
            fallen: VecDeque::new(),
            next_probe: Instant::now(),
            timers: BTreeSet::new(),
            down: None,
            awaited: 0,
        }
    }

    /// Does what is due for one account. This follows every change to its ledger.
    pub(super) fn tend(&mut self, key: Key, now: Instant, outbox: &mut Outbox) {
        let Some(ledger) = self.ledgers.get_mut(&key) else {
            return;
        };
        let idle = ledger.update().is_none() && !ledger.queued;
        if idle && ledger.outage.is_none() && ledger.has_work(now) {
            ledger.queued = true;
            match &self.down {
                None => self.ready.push_back(key),
                Some((_, failure)) => {
                    ledger.fail(failure.clone(), now, outbox);
                    self.fallen.push_front(key);
                }
            }
        }
        while ledger.outage.is_some() && ledger.has_work(now) {
            ledger.serve_locally(self.policy.on_outage, now, outbox);
        }

        let witness = self.down.as_ref().is_some_and(|(down, _)| *down == key);
        let asking = ledger.outage.is_none() && (ledger.queued || ledger.update().is_some());
        let expiry = ledger.expiry().filter(|_| !witness && !asking);
        let due = [
            ledger.lines.ring(now, outbox),
            ledger.update().map(|update| update.deadline),
            ledger.next_poll().filter(|_| !asking),
            expiry,
        ];
        let due = due.into_iter().flatten().min();
        let expired = expiry.is_some_and(|expiry| expiry <= now);
        // A timer that is too early does no harm, and most would be moved again at once.
        if let Some(due) = due.filter(|&due| ledger.timer.is_none_or(|timer| due < timer)) {
            if let Some(old) = ledger.timer.replace(due) {
                self.timers.remove(&(old, key));
            }
            self.timers.insert((due, key));
        }
        if expired {
            self.forget(key);
        }
    }

    /// Tends the accounts whose timers are due. If `stuck`, no worker is left to try the store.
    pub(super) fn ring(&mut self, now: Instant, stuck: bool, outbox: &mut Outbox) {
        while let Some(&(_, key)) = self.timers.first().filter(|(due, _)| *due <= now) {
            self.timers.pop_first();
            let Some(ledger) = self.ledgers.get_mut(&key) else {
                continue;
            };
            ledger.timer = None;
            if ledger.update().is_some_and(|update| update.deadline <= now) {
                let failure = timed_out(self.policy.timeout).into();
                self.fail(key, failure, stuck, now, outbox);
            }
            self.tend(key, now, outbox);
        }
    }

    /// When to call [`ring`](Self::ring), or to look for an update, at the latest.
    pub(super) fn next_due(&self, now: Instant) -> Option<Instant> {
        let probe = (!self.fallen.is_empty() && self.next_probe > now).then_some(self.next_probe);
        let timer = self.timers.first().map(|&(due, _)| due);
        timer.into_iter().chain(probe).min()
    }

    pub(super) fn has_update(&self, now: Instant) -> bool {
        !self.ready.is_empty() || self.may_probe(now)
    }

    /// Whether the store has everything that it can be given.
    pub(super) fn is_drained(&self) -> bool {
        self.ready.is_empty() && self.awaited == 0
    }

    pub(super) fn start(&mut self, now: Instant, outbox: &mut Outbox) -> Option<Arc<Update>> {
        let deadline = now + self.policy.timeout;
        let probe = self.may_probe(now);
        let queue = if probe {
            &mut self.fallen
        } else {
            &mut self.ready
        };
        let key = queue.pop_front()?;
        // The account may have been forgotten, and even made anew, since it was queued.
        let queued = |ledger: &&mut Box<Ledger>| ledger.queued && ledger.outage.is_some() == probe;
        let ledger = self.ledgers.get_mut(&key).filter(queued)?;
        if probe {
            self.next_probe = deadline + PROBE_GAP;
        } else {
            self.awaited += 1;
        }
        ledger.queued = false;
        let update = ledger.start(deadline);
        self.tend(key, now, outbox);
        Some(update)
    }

    /// Takes in a worker's result, unless the update was given up on. If it answered several
    /// callers, the account is held back for them until [`release`](Self::release), and this says so.
    pub(super) fn finish(
        &mut self,
        update: &Arc<Update>,
        result: Result<Updated, Failure>,
        now: Instant,
        outbox: &mut Outbox,
    ) -> bool {
        let key = update.key;
        let current =
            |ledger: &&mut Box<Ledger>| ledger.update().is_some_and(|u| Arc::ptr_eq(u, update));
        let Some(ledger) = self.ledgers.get_mut(&key).filter(current) else {
            return false;
        };
        let answered = result.as_ref().err().is_none_or(|failure| failure.newer);
        if answered && self.down.take().is_some() {
            outbox.log(&ledger.log, || {
                tracing::info!(target: "throttle", "the store is back, and quotas are shared again");
            });
        }
        let mut held = false;
        match result {
            Ok(updated) if ledger.outage.is_some() => {
                ledger.finish(updated, now, outbox);
                self.next_probe = now;
            }
            Ok(updated) => {
                ledger.finish(updated, now, outbox);
                held = ledger.returning > 1;
                ledger.queued = held;
                self.awaited -= usize::from(!held);
            }
            Err(failure) => self.fail(key, failure, false, now, outbox),
        }
        self.tend(key, now, outbox);
        held
    }

    /// Whether some of the callers whom an account's last update answered have yet to come back.
    pub(super) fn expects_more(&self, key: Key) -> bool {
        (self.ledgers.get(&key)).is_some_and(|ledger| ledger.returning > 0)
    }

    pub(super) fn release(&mut self, key: Key, now: Instant, outbox: &mut Outbox) {
        self.awaited -= 1;
        self.requeue(key, now, outbox);
    }

    fn requeue(&mut self, key: Key, now: Instant, outbox: &mut Outbox) {
        (self.ledgers.entry(key)).and_modify(|ledger| ledger.queued = false);
        self.tend(key, now, outbox);
    }

    /// Ends an account's update in failure. A failed probe is no news of the store as a whole.
    fn fail(&mut self, key: Key, failure: Failure, stuck: bool, now: Instant, outbox: &mut Outbox) {
        let Some(ledger) = self.ledgers.get_mut(&key) else {
            return;
        };
        let probe = ledger.outage.is_some();
        let goes_down = !failure.newer && self.down.is_none() && (!probe || stuck);
        if goes_down || (failure.newer && !ledger.outage.as_ref().is_some_and(|old| old.newer)) {
            let (error, scope) = (failure.error.clone(), Arc::clone(&ledger.entry.scope));
            let action = match self.policy.on_outage {
                OnOutage::PaceLocally => "pacing calls locally",
                OnOutage::FailClosed => "holding calls",
            };
            outbox.log(&ledger.log, move || {
                tracing::warn!(target: "throttle", scope = &*scope, %error, "{action} until the store can be used");
            });
        }
        ledger.fail(failure.clone(), now, outbox);
        if probe {
            self.next_probe = now + PROBE_GAP;
        } else {
            self.awaited -= 1;
        }
        ledger.queued = true;
        self.fallen.push_back(key);
        if goes_down {
            self.down = Some((key, failure));
            for key in std::mem::take(&mut self.ready) {
                self.requeue(key, now, outbox);
            }
        }
    }

    fn may_probe(&self, now: Instant) -> bool {
        !self.fallen.is_empty() && self.next_probe <= now
    }

    fn forget(&mut self, key: Key) {
        if let Some(timer) = self.ledgers.remove(&key).and_then(|ledger| ledger.timer) {
            self.timers.remove(&(timer, key));
        }
        if self.fallen.len() > 2 * self.ledgers.len() {
            self.fallen.retain(|key| self.ledgers.contains_key(key));
        }
        if self.ledgers.len() <= self.ledgers.capacity() / 8 {
            self.ledgers.shrink_to(2 * self.ledgers.len());
        }
    }
}
