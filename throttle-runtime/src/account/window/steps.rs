//! When cost landed, so that it can be freed one period later.

use std::collections::VecDeque;

use crate::account::time::{Span, Time};

/// Landings within this share of the period are merged, which bounds the list.
const SLICES: u64 = 64;

/// The newest step is implicit: everything that has landed, as of `last`. A window that is used
/// once therefore allocates nothing.
#[derive(Clone, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Steps {
    /// Cost that landed over a period ago, or was given back.
    pub(super) freed: u64,
    /// The time of the latest landing.
    pub(super) last: Time,
    #[expect(clippy::box_collection, reason = "a quarter of the size while empty")]
    older: Option<Box<VecDeque<Step>>>,
}

#[derive(Clone, Copy)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
struct Step {
    at: Time,
    landed: u64,
}

impl Steps {
    /// Records a landing at `at`, before which `landed` had landed.
    #[inline]
    pub(super) fn land(&mut self, at: Time, landed: u64, period: Span) {
        // A power of two near the slice makes the test a shift.
        let slice = (period / SLICES).max(1).ilog2();
        if at >> slice > self.last >> slice {
            self.close_slice(at, landed, period);
        }
        self.last = self.last.max(at);
    }

    #[cold]
    fn close_slice(&mut self, now: Time, landed: u64, period: Span) {
        self.free(now, landed, period);
        if landed > self.freed {
            let older = self
                .older
                .get_or_insert_with(|| VecDeque::with_capacity(1).into());
            older.push_back(Step {
                at: self.last,
                landed,
            });
        }
    }

    /// Drops the steps that are a period old.
    pub(super) fn free(&mut self, now: Time, landed: u64, period: Span) {
        self.freed = self.freed_by(now, landed, period);
        if let Some(older) = &mut self.older {
            while older.pop_front_if(|step| step.at + period <= now).is_some() {}
        }
    }

    pub(super) fn freed_by(&self, now: Time, landed: u64, period: Span) -> u64 {
        self.all(landed)
            .take_while(|step| step.at + period <= now)
            .fold(self.freed, |freed, step| freed.max(step.landed))
    }

    /// The time of the first step that frees `amount`, of those that fall due after `after`.
    pub(super) fn due(&self, amount: u64, after: Time, landed: u64, period: Span) -> Option<Time> {
        self.all(landed)
            .find(|step| step.landed >= amount && step.at + period > after)
            .map(|step| step.at + period)
    }

    /// Frees now some of the cost of a call that was sent at `sent` and has not been freed.
    pub(super) fn refund(&mut self, amount: u64, sent: Time) {
        self.freed += amount;
        // Later steps may hold the call already, and must not free it twice.
        let older = self.older.iter_mut().flat_map(|older| older.iter_mut());
        for step in older.take_while(|step| step.at < sent) {
            step.landed += amount;
        }
    }

    /// The time of the oldest landing that is not yet freed.
    pub(super) fn first(&self) -> Time {
        self.all(0).next().map_or(self.last, |step| step.at)
    }

    /// Merges all steps into the newest, which only delays them.
    pub(super) fn merge(&mut self) {
        if let Some(older) = &mut self.older {
            older.clear();
        }
    }

    fn all(&self, landed: u64) -> impl Iterator<Item = Step> {
        let older = self.older.iter().flat_map(|older| older.iter().copied());
        older.chain([Step {
            at: self.last,
            landed,
        }])
    }
}
