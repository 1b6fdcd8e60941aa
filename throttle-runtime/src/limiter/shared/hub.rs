//! The threads that serve one store: workers that do its I/O, and a keeper that never does, and so
//! can always tell callers that the time is up.

use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::{Condvar, Mutex};
use tracing::Dispatch;

use super::OnOutage;
use super::ledger::Ledger;
use super::outbox::Outbox;
use super::record::random;
use super::schedule::Schedule;
use crate::ConfigError;
use crate::limiter::table::Key;
use crate::store::Store;

/// The most accounts that are updated at once. Workers are started as they are needed.
const MAX_WORKERS: usize = 8;
/// How long a worker waits for the callers that it has just answered to come back with more.
/// Otherwise the first of them would get the next update to itself.
const GATHER: Duration = Duration::from_micros(300);

#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub(super) timeout: Duration,
    pub(super) on_outage: OnOutage,
}

/// Ends the threads when it is dropped.
pub(super) struct Handle(Arc<Hub>);

pub(super) struct Hub {
    pub(super) policy: Policy,
    /// Tells this hub's writes from every other's.
    process: u64,
    state: Mutex<State>,
    workers: Condvar,
    gathered: Condvar,
    keeper: Condvar,
    drained: Condvar,
}

struct State {
    schedule: Schedule,
    store: Option<Arc<dyn Store>>,
    workers: usize,
    idle_workers: usize,
    /// When the keeper will wake by itself.
    keeper_due: Option<Instant>,
    closing: bool,
}

impl Handle {
    pub(super) fn start(store: Arc<dyn Store>, policy: Policy) -> Result<Self, ConfigError> {
        let state = State {
            schedule: Schedule::new(policy),
            store: Some(store),
            workers: 1,
            idle_workers: 1,
            keeper_due: None,
            closing: false,
        };
        let hub = Self(Arc::new(Hub {
            policy,
            process: random(),
            state: Mutex::new(state),
            workers: Condvar::new(),
            gathered: Condvar::new(),
            keeper: Condvar::new(),
            drained: Condvar::new(),
        }));
        (hub.spawn(Hub::keep).and_then(|()| hub.spawn(Hub::work))).map_err(|error| {
            ConfigError::new(format!("cannot start the store's threads: {error}"))
        })?;
        Ok(hub)
    }
}

impl Deref for Handle {
    type Target = Arc<Hub>;

    fn deref(&self) -> &Arc<Hub> {
        &self.0
    }
}

/// Waits for writes that nobody awaited, so that the next limiter on the store sees them.
impl Drop for Handle {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.closing = true;
        self.signal(&mut state, Instant::now());
        (self.drained).wait_while_for(&mut state, |state| !state.is_over(), self.policy.timeout);
        let over = state.is_over();
        let store = state.store.take_if(|_| over);
        drop(state);
        drop(store);
    }
}

impl Hub {
    /// Visits an account's ledger, which is made if it is new and a `scope` is given.
    pub(super) fn visit<T>(
        self: &Arc<Self>,
        key: Key,
        scope: Option<&str>,
        visit: impl FnOnce(&mut Ledger, Instant) -> T,
    ) -> Option<T> {
        let log = tracing::dispatcher::get_default(Dispatch::clone);
        self.with(|State { schedule, .. }, now, outbox| {
            let ledger = match scope {
                Some(scope) => (schedule.ledgers.entry(key))
                    .or_insert_with(|| Box::new(Ledger::new(key, scope, now))),
                None => schedule.ledgers.get_mut(&key)?,
            };
            ledger.log = log;
            let expected = ledger.returning > 0;
            let result = visit(ledger, now);
            if expected && ledger.returning == 0 {
                self.gathered.notify_all();
            }
            schedule.tend(key, now, outbox);
            Some(result)
        })
    }

    pub(super) fn store(&self) -> Option<Arc<dyn Store>> {
        self.state.lock().store.clone()
    }

    pub(super) fn waiting(&self, key: Key) -> usize {
        let state = self.state.lock();
        (state.schedule.ledgers.get(&key)).map_or(0, |ledger| ledger.lines.len())
    }

    fn with<T>(self: &Arc<Self>, act: impl FnOnce(&mut State, Instant, &mut Outbox) -> T) -> T {
        let mut outbox = Outbox::default();
        let mut state = self.state.lock();
        let now = Instant::now();
        let result = act(&mut state, now, &mut outbox);
        self.signal(&mut state, now);
        drop(state);
        outbox.send();
        result
    }

    /// Wakes or starts the threads that have something to do.
    fn signal(self: &Arc<Self>, state: &mut State, now: Instant) {
        if state.is_over() {
            for threads in [&self.workers, &self.keeper, &self.drained] {
                threads.notify_all();
            }
            return;
        }
        if state.schedule.has_update(now) {
            if state.idle_workers > 0 {
                self.workers.notify_one();
            } else if state.workers < MAX_WORKERS && self.spawn(Self::work).is_ok() {
                state.workers += 1;
                state.idle_workers += 1;
            }
        }
        let due = state.schedule.next_due(now);
        if due.is_some_and(|due| state.keeper_due.is_none_or(|set| due < set)) {
            self.keeper.notify_one();
        }
    }

    fn spawn(self: &Arc<Self>, run: fn(&Arc<Self>)) -> io::Result<()> {
        let hub = Arc::clone(self);
        let thread = thread::Builder::new().name("throttle-store".into());
        thread.spawn(move || run(&hub)).map(drop)
    }

    fn work(self: &Arc<Self>) {
        let mut held = None;
        loop {
            let mut state = self.state.lock();
            if let Some(key) = held {
                let short = |state: &mut State| state.schedule.expects_more(key);
                self.gathered.wait_while_for(&mut state, short, GATHER);
            } else {
                let idle = |s: &mut State| !s.is_over() && !s.schedule.has_update(Instant::now());
                self.workers.wait_while(&mut state, idle);
            }
            if state.is_over() {
                return;
            }
            drop(state);
            let started = self.with(|state, now, outbox| {
                if let Some(key) = held.take() {
                    state.idle_workers += 1;
                    state.schedule.release(key, now, outbox);
                }
                let started = (state.store.clone()?, state.schedule.start(now, outbox)?);
                state.idle_workers -= 1;
                Some(started)
            });
            if let Some((store, update)) = started {
                let result = update.run(&*store, self.process, self.policy.timeout);
                drop(store);
                self.with(|state, now, outbox| {
                    held =
                        (state.schedule.finish(&update, result, now, outbox)).then_some(update.key);
                    state.idle_workers += usize::from(held.is_none());
                });
            }
        }
    }

    fn keep(self: &Arc<Self>) {
        loop {
            self.with(|state, now, outbox| {
                let stuck = state.idle_workers == 0 && state.workers == MAX_WORKERS;
                state.schedule.ring(now, stuck, outbox);
            });
            let mut state = self.state.lock();
            if state.is_over() {
                return;
            }
            let now = Instant::now();
            self.signal(&mut state, now);
            state.keeper_due = state.schedule.next_due(now);
            match state.keeper_due {
                Some(due) => _ = self.keeper.wait_until(&mut state, due),
                None => self.keeper.wait(&mut state),
            }
        }
    }
}

impl State {
    fn is_over(&self) -> bool {
        self.closing && self.schedule.is_drained()
    }
}
