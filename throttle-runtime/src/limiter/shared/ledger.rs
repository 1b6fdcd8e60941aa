//! One shared account in this process: its last known state, and what waits for the store.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant, SystemTime};

use tracing::Dispatch;

use super::OnOutage;
use super::batch::{Answers, Batch, Change, Ended, Request, Verdict};
use super::lines::Lines;
use super::outbox::Outbox;
use super::record::{Record, unix_time};
use super::update::{Clock, Failure, Update, Updated};
use crate::account::time::{SECOND, Time};
use crate::account::{Account, Block, Outcome, Ticket};
use crate::limiter::events::Report;
use crate::limiter::table::{Entry, Key};
use crate::{Reason, Status, StoreError};

/// Another process's reply wakes nobody here, so callers who await one poll: at first this often,
/// and less often the longer the account stays as it is.
const FIRST_POLL: Duration = Duration::from_millis(5);
const SLOWEST_POLL: Duration = Duration::from_millis(100);
/// Any other wait is checked this often, in case the account was cleared or its cap raised.
const CHECK: Duration = Duration::from_millis(500);
/// Finely spaced calls gather for this long, so that one update serves several.
const SHORTEST_WAIT: Duration = Duration::from_micros(500);

pub(super) struct Ledger {
    key: Key,
    /// Mirrors `known`, for the code that describes waits and replies.
    pub(super) entry: Entry,
    known: Arc<Record>,
    clock: Clock,
    /// `known` has been used in an outage, and not yet been joined to the stored account.
    diverged: bool,
    pub(super) outage: Option<Failure>,
    pub(super) lines: Lines,
    changes: Vec<(Change, Option<Done>)>,
    /// The update under way, and who waits for each of its changes.
    flight: Option<(Arc<Update>, Vec<Option<Done>>)>,
    poll_at: Instant,
    /// The latest revision that was seen, and since when.
    seen: (u64, Instant),
    /// The latest caller's subscriber.
    pub(super) log: Dispatch,
    /// Callers whom the last update answered, and who have not been back with more.
    pub(super) returning: usize,
    /// It is in one of the schedule's queues, or a worker is gathering its next batch.
    pub(super) queued: bool,
    pub(super) timer: Option<Instant>,
}

pub(super) type Done = Box<dyn FnOnce(Result<Receipt, StoreError>) + Send>;

/// What a change found.
pub(in crate::limiter) struct Receipt {
    pub(in crate::limiter) existed: bool,
    /// Only for [`Change::Look`].
    pub(in crate::limiter) status: Option<Status>,
}

impl Ledger {
    pub(super) fn new(key: Key, scope: &str, now: Instant) -> Self {
        let time = unix_time(SystemTime::now());
        Self {
            key,
            entry: Entry::new(key, scope.into(), time),
            known: Arc::new(Record::new(scope, super::mix(scope, key.words()), time)),
            clock: Clock(now, time),
            diverged: false,
            outage: None,
            lines: Lines::default(),
            changes: Vec::new(),
            flight: None,
            poll_at: now,
            seen: (0, now),
            log: Dispatch::none(),
            returning: 0,
            queued: false,
            timer: None,
        }
    }

    pub(super) fn submit(&mut self, change: Change, done: Option<Done>) {
        if let Change::Settle(_) = change {
            self.entry.open -= 1;
        }
        self.changes.push((change, done));
        self.returning = self.returning.saturating_sub(1);
    }

    /// Puts a caller in line, and gives its lane.
    pub(super) fn join(&mut self, number: u64, request: &Arc<Request>, waker: &Waker) -> u64 {
        let lane = self.entry.account.lane(&request.ask);
        self.lines.join(number, lane, request, waker);
        self.returning = self.returning.saturating_sub(1);
        lane
    }

    /// Returns a grant that its caller never took.
    pub(super) fn give_back(&mut self, ticket: Ticket, request: &Request) {
        let ended = Ended::new(ticket, request.ask.clone(), Outcome::Unsent, &request.rules);
        self.submit(Change::Settle(ended), None);
    }

    /// Moves `entry` on to `now`, and gives that on the account's clock.
    pub(super) fn advance(&mut self, now: Instant) -> Time {
        self.entry.account.advance(self.clock.time(now))
    }

    pub(super) fn has_work(&self, now: Instant) -> bool {
        let due = |block: Option<Block>| block.is_none() || now >= self.poll_at;
        !self.changes.is_empty()
            || self.lines.blocks().any(due)
            || (self.diverged && self.outage.is_none())
    }

    pub(super) fn update(&self) -> Option<&Arc<Update>> {
        self.flight.as_ref().map(|(update, _)| update)
    }

    /// When there will be work although nobody has called.
    pub(super) fn next_poll(&self) -> Option<Instant> {
        self.lines.blocks().next().map(|_| self.poll_at)
    }

    /// When it can be forgotten; `None` while it is in use.
    pub(super) fn expiry(&self) -> Option<Instant> {
        let used = self.entry.open > 0 || self.lines.len() > 0 || !self.changes.is_empty();
        let expiry = self.known.account.as_ref().map_or(0, Account::expires_at);
        (!used && self.flight.is_none()).then(|| self.clock.instant(expiry))
    }

    /// Gathers the next update. In an outage it is a probe, which only brings the store this
    /// process's copy, and for which nobody waits.
    pub(super) fn start(&mut self, deadline: Instant) -> Arc<Update> {
        let probe = self.outage.is_some();
        let (batch, waiting) = self.gather(!probe, !probe);
        let update = Arc::new(Update {
            key: self.key,
            batch,
            known: Arc::clone(&self.known),
            clock: self.clock,
            diverged: self.diverged,
            deadline,
        });
        self.flight = Some((Arc::clone(&update), waiting));
        update
    }

    /// Takes in an update's result. The copy has moved on during a probe, so one more update
    /// follows that.
    pub(super) fn finish(&mut self, updated: Updated, now: Instant, outbox: &mut Outbox) {
        let Some((update, waiting)) = self.flight.take() else {
            return;
        };
        if updated.was_corrupt {
            let scope = Arc::clone(&self.entry.scope);
            outbox.log(&self.log, move || {
                tracing::warn!(target: "throttle", scope = &*scope, "a stored account was corrupt, and has been rebuilt");
            });
        }
        if self.outage.take().is_none() {
            (self.known, self.clock) = (Arc::new(updated.record), updated.clock);
            self.diverged = false;
            let verdicts = updated.answers.verdicts.iter();
            let granted = verdicts.filter(|verdict| matches!(verdict, Verdict::Granted(_)));
            self.returning = granted.count() + waiting.iter().flatten().count();
            self.deliver(&update.batch, waiting, updated.answers, now, outbox);
        }
    }

    /// Goes on without the store. An update that was under way may or may not have arrived, so
    /// its changes are made to the copy alone, and never sent again.
    pub(super) fn fail(&mut self, failure: Failure, now: Instant, outbox: &mut Outbox) {
        if !std::mem::replace(&mut self.diverged, true) {
            Arc::make_mut(&mut self.known).branch();
        }
        (self.outage, self.poll_at) = (Some(failure), now);
        if let Some((update, waiting)) = self.flight.take() {
            let known = self.copy_at(now);
            let changes = update.batch.changes.iter();
            for change in changes.filter(|change| change.survives_outage()) {
                change.apply(known);
            }
            self.deliver(&update.batch, waiting, Answers::default(), now, outbox);
            self.poll_at = now;
        }
    }

    /// Serves what waits from the copy.
    pub(super) fn serve_locally(&mut self, policy: OnOutage, now: Instant, outbox: &mut Outbox) {
        let refused = (self.changes).extract_if(.., |(change, _)| !change.survives_outage());
        for (done, failure) in refused.filter_map(|(_, done)| done.zip(self.outage.clone())) {
            outbox.run(|| done(Err(failure.error)));
        }
        let (mut batch, waiting) = self.gather(true, policy == OnOutage::PaceLocally);
        let known = self.copy_at(now);
        let mut answers = batch.apply(known, known.others());
        if policy == OnOutage::FailClosed {
            let block = Block {
                reason: Reason::StoreUnavailable,
                ..Block::reply(known.now + SECOND)
            };
            batch.requests = self.lines.requests();
            let lanes = (batch.requests.iter()).map(|(_, r)| self.entry.account.lane(&r.ask));
            answers.verdicts = lanes.map(|lane| Verdict::Blocked(lane, block)).collect();
        }
        self.deliver(&batch, waiting, answers, now, outbox);
    }

    fn copy_at(&mut self, now: Instant) -> &mut Record {
        let known = Arc::make_mut(&mut self.known);
        known.advance(self.clock.time(now));
        known
    }

    fn gather(&mut self, changes: bool, requests: bool) -> (Batch, Vec<Option<Done>>) {
        let taken = if changes { self.changes.len() } else { 0 };
        let (changes, waiting) = self.changes.drain(..taken).unzip();
        let batch = Batch {
            changes,
            requests: if requests {
                self.lines.requests()
            } else {
                Vec::new()
            },
            open: self.entry.open.into(),
        };
        (batch, waiting)
    }

    /// Tells everyone what came of a batch, and sets the next poll.
    fn deliver(
        &mut self,
        batch: &Batch,
        waiting: Vec<Option<Done>>,
        answers: Answers,
        now: Instant,
        outbox: &mut Outbox,
    ) {
        let known = &self.known;
        self.entry.account = (known.account.clone()).unwrap_or_else(|| Account::new(0, known.now));
        for (index, (change, done)) in batch.changes.iter().zip(waiting).enumerate() {
            if let Some(report) = (change.reading()).and_then(|r| Report::of(&mut self.entry, r)) {
                outbox.log(&self.log, || report.emit());
            }
            let result = match &self.outage {
                Some(failure) => Err(failure.error.clone()),
                None => Ok(Receipt {
                    existed: answers.existed[index],
                    status: (matches!(change, Change::Look))
                        .then(|| known.status(self.lines.len()))
                        .flatten(),
                }),
            };
            if let Some(done) = done {
                outbox.run(|| done(result));
            }
        }
        for ((number, request), verdict) in batch.requests.iter().zip(answers.verdicts) {
            self.entry.open += u32::from(matches!(verdict, Verdict::Granted(_)));
            if let Some(ticket) = self.lines.answer(*number, verdict, now, outbox) {
                self.give_back(ticket, request);
            }
        }
        if self.seen.0 != self.known.revision {
            self.seen = (self.known.revision, now);
        }
        let poll = ((now - self.seen.1) / 4).clamp(FIRST_POLL, SLOWEST_POLL);
        let polls = self.lines.blocks().flatten().map(|block| {
            (self.clock.instant(block.until)).min(now + if block.firm { CHECK } else { poll })
        });
        self.poll_at = polls.min().unwrap_or(now).max(now + SHORTEST_WAIT);
    }
}
