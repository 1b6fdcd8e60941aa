//! One update of the store, as a worker thread runs it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::batch::{Answers, Batch};
use super::record::{Record, random, unix_time};
use crate::account::time::{Time, span, until};
use crate::limiter::table::Key;
use crate::store::format::{self, Unreadable};
use crate::store::{Put, Store};
use crate::{IdentityDigest, StoreError};

pub(super) struct Update {
    pub(super) key: Key,
    pub(super) batch: Batch,
    /// The process's copy, with its clock, and whether it has been used in an outage.
    pub(super) known: Arc<Record>,
    pub(super) clock: Clock,
    pub(super) diverged: bool,
    pub(super) deadline: Instant,
}

pub(super) struct Updated {
    pub(super) record: Record,
    pub(super) clock: Clock,
    pub(super) answers: Answers,
    pub(super) was_corrupt: bool,
}

#[derive(Clone)]
pub(super) struct Failure {
    pub(super) error: StoreError,
    /// The store works, but this account has a newer format.
    pub(super) newer: bool,
}

/// One moment, on the local clock and on an account's.
#[derive(Clone, Copy)]
pub(super) struct Clock(pub(super) Instant, pub(super) Time);

impl Update {
    pub(super) fn run(
        &self,
        store: &dyn Store,
        process: u64,
        timeout: Duration,
    ) -> Result<Updated, Failure> {
        let mut attempts: Vec<(u64, Updated)> = Vec::new();
        let mut taken = Err(Failure::from(StoreError::new("the store made no update")));
        let mut change = |bytes: Option<&[u8]>, time| {
            let stored = bytes.map(format::decode::<Record>).transpose();
            if let Err(newer @ Unreadable::Newer(_)) = stored {
                let error = StoreError::new(newer);
                taken = Err(Failure { error, newer: true });
                return None;
            }
            let was_corrupt = stored.is_err();
            let stored = stored.ok().flatten();
            // An attempt that arrived, although the store did not hear so, must not be made again.
            let last = stored.as_ref().and_then(|record| record.stamp_of(process));
            if let Some(index) = attempts.iter().position(|(stamp, _)| Some(*stamp) == last) {
                taken = Ok(index);
                return None;
            }
            let now = Instant::now();
            if now >= self.deadline {
                taken = Err(timed_out(timeout).into());
                return None;
            }
            let (mut record, joined) =
                (self.known).join(self.clock.time(now), self.diverged, stored, unix_time(time));
            let answers = self.batch.apply(&mut record, 0);
            // A process that only waits must still be counted by the others.
            let unlisted = !answers.verdicts.is_empty() && record.stamp_of(process).is_none();
            // A probe always writes, or a store that can only be read would seem to be back.
            let mending = joined || was_corrupt || self.diverged;
            let stamp = random();
            let put = (answers.changed || mending || unlisted).then(|| {
                let time_to_live = Duration::from_nanos(record.sign(process, stamp));
                Put {
                    bytes: format::encode(&record),
                    time_to_live,
                }
            });
            taken = Ok(attempts.len());
            let updated = Updated {
                clock: Clock(now, record.now),
                record,
                answers,
                was_corrupt,
            };
            attempts.push((stamp, updated));
            put
        };
        let key = IdentityDigest(self.key.words()).to_string();
        catch_unwind(AssertUnwindSafe(|| {
            store.update(&key, timeout, &mut change)
        }))
        .unwrap_or_else(|_| Err(StoreError::new("an update of the store panicked")))?;
        Ok(attempts.swap_remove(taken?).1)
    }
}

pub(super) fn timed_out(timeout: Duration) -> StoreError {
    let timeout = humantime::format_duration(timeout);
    StoreError::new(format_args!(
        "the store did not answer within {timeout}; it may be frozen, locked or out of reach"
    ))
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self {
            error,
            newer: false,
        }
    }
}

impl Clock {
    pub(super) fn time(self, instant: Instant) -> Time {
        self.1 + span(instant.saturating_duration_since(self.0))
    }

    pub(super) fn instant(self, time: Time) -> Instant {
        self.0 + until(time, self.1)
    }
}
