//! All that one process has for one account, applied in one go.

use std::sync::Arc;

use smallvec::SmallVec;

use super::record::Record;
use crate::account::time::Span;
use crate::account::{Ask, Block, Limit, Outcome, Rules, Ticket};
use crate::{Dimension, Reading};

pub(in crate::limiter) enum Change {
    Settle(Ended),
    /// A call's cost in one dimension: as last corrected, and as it is now.
    Correct(Ticket, Dimension, Option<u64>, u64),
    Pause(Span),
    Cap(Vec<Limit>),
    Clear,
    /// Changes nothing, and asks for the status.
    Look,
}

/// A call that has ended.
pub(in crate::limiter) struct Ended {
    ticket: Ticket,
    ask: Ask,
    reading: Option<Box<Reading>>,
    sent: bool,
    rules: Arc<Rules>,
}

/// What a waiting caller wants.
pub(super) struct Request {
    pub(super) ask: Ask,
    pub(super) rules: Arc<Rules>,
    /// A cost above a whole limit is an error.
    pub(super) strict: bool,
}

pub(super) struct Batch {
    pub(super) changes: Vec<Change>,
    /// With the callers' numbers, in that order.
    pub(super) requests: Vec<(u64, Arc<Request>)>,
    /// This process's permits that are not settled.
    pub(super) open: u64,
}

#[derive(Default)]
pub(super) struct Answers {
    /// For each change, whether the account existed before it.
    pub(super) existed: Vec<bool>,
    /// One for each request.
    pub(super) verdicts: Vec<Verdict>,
    /// The record needs writing.
    pub(super) changed: bool,
}

pub(super) enum Verdict {
    Granted(Ticket),
    /// What holds up the first call of this lane.
    Blocked(u64, Block),
    Oversized,
}

impl Ended {
    pub(super) fn new(ticket: Ticket, ask: Ask, outcome: Outcome, rules: &Arc<Rules>) -> Self {
        Self {
            ticket,
            ask,
            reading: match outcome {
                Outcome::Replied(reading) => Some(Box::new(reading.clone())),
                Outcome::Dropped | Outcome::Unsent => None,
            },
            sent: !matches!(outcome, Outcome::Unsent),
            rules: Arc::clone(rules),
        }
    }
}

impl Batch {
    /// Applies the changes, then the requests. Each grant is also charged for `others` processes.
    pub(super) fn apply(&self, record: &mut Record, others: u64) -> Answers {
        let mut answers = Answers::default();
        for change in &self.changes {
            answers.existed.push(record.account.is_some());
            answers.changed |= change.apply(record);
        }
        let mut open = self.open;
        let mut blocked = SmallVec::<[(u64, Block); 2]>::new();
        for (_, request) in &self.requests {
            let Request { ask, rules, strict } = &**request;
            let account = record.account();
            let lane = account.lane(ask);
            let verdict = if *strict && account.oversized(ask, rules).is_some() {
                Verdict::Oversized
            } else if let Some(&(_, block)) = blocked.iter().find(|(other, _)| *other == lane) {
                Verdict::Blocked(lane, block)
            } else {
                let mut ticket = Ticket::default();
                match account
                    .admit(ask, rules, open, &mut ticket)
                    .map(|()| ticket)
                {
                    Ok(ticket) => {
                        account.charge_others(&ticket, others);
                        open += 1;
                        Verdict::Granted(ticket)
                    }
                    Err(block) => {
                        blocked.push((lane, block));
                        Verdict::Blocked(lane, block)
                    }
                }
            };
            answers.verdicts.push(verdict);
        }
        answers.changed |= open > self.open;
        answers
    }
}

impl Change {
    /// Whether it may be made to a process's own copy, and reach the store later.
    pub(super) fn survives_outage(&self) -> bool {
        matches!(self, Self::Settle(_) | Self::Correct(..) | Self::Pause(_))
    }

    pub(super) fn reading(&self) -> Option<&Reading> {
        match self {
            Self::Settle(ended) => ended.reading.as_deref(),
            _ => None,
        }
    }

    /// Says whether anything changed.
    pub(super) fn apply(&self, record: &mut Record) -> bool {
        if self.reading().is_some() {
            record.heard = record.now;
            record.account();
        }
        match (self, &mut record.account) {
            (Self::Look, _) | (Self::Settle(_) | Self::Correct(..) | Self::Clear, None) => {
                return false;
            }
            (Self::Settle(ended), Some(account)) => {
                let outcome = match &ended.reading {
                    Some(reading) => Outcome::Replied(reading),
                    None if ended.sent => Outcome::Dropped,
                    None => Outcome::Unsent,
                };
                let ticket = account.inherit(record.fork, ended.ticket.clone());
                account.settle(&ticket, &ended.ask, outcome, &ended.rules);
            }
            (Self::Correct(ticket, dimension, from, to), Some(account)) => {
                let ticket = account.inherit(record.fork, ticket.clone());
                account.correct(&ticket, *dimension, *from, *to);
            }
            (Self::Pause(wait), _) => record.account().pause(*wait),
            (Self::Cap(caps), _) => {
                record.account().set_caps(caps);
                record.note_setting();
            }
            (Self::Clear, Some(_)) => {
                record.account = None;
                record.note_setting();
            }
        }
        true
    }
}
