//! Learning what calls cost from how `remaining` falls.

use crate::account::ask::MAX_COUNT;
use crate::account::pacer::{Rate, real, whole};
use crate::account::time::Time;

/// About how many calls the averages remember.
const MEMORY: f64 = 24.0;

#[derive(Clone, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Costs {
    /// Spent per call, of the calls that state no cost.
    typical: Ratio,
    /// Spent per unit stated, of the others.
    scale: Ratio,
    /// `remaining` has been seen to fall, so calls do spend this dimension.
    fell: bool,
    /// `remaining` has fallen by clearly more than was charged.
    pub(super) exceeded: bool,
    pub(super) last: Option<Sample>,
}

/// One reply, placed by when its call was sent.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Sample {
    pub(super) serial: u64,
    pub(super) sent: Time,
    pub(super) spent: u64,
    pub(super) remaining: u64,
    /// Every earlier call had landed, so `remaining` counts them all.
    pub(super) alone: bool,
    pub(super) reset: Option<Time>,
}

#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
struct Ratio {
    spent: f64,
    per: f64,
}

impl Ratio {
    fn add(&mut self, spent: f64, per: f64, calls: f64) {
        let kept = MEMORY / (MEMORY + calls);
        self.spent = self.spent * kept + spent;
        self.per = self.per * kept + per;
    }

    fn value(self) -> f64 {
        if self.per > 0.0 {
            (self.spent / self.per).max(0.0)
        } else {
            0.0
        }
    }
}

impl Costs {
    /// Starts from a guess at the cost of a call that states none, worth two calls.
    pub(super) fn guess(&mut self, typical: u64, surely_spent: bool) {
        self.fell |= surely_spent;
        self.typical.add(2.0 * real(typical), 2.0, 0.0);
    }

    /// What to charge a call. A stated cost is only ever scaled up: replies hand back any excess.
    pub(super) fn charge(&self, stated: Option<u64>, limit: u64) -> u64 {
        match stated {
            Some(stated) => {
                let scaled = whole(real(stated) * self.scale.value() + 0.5);
                scaled.min(limit / 4).max(stated)
            }
            None => whole(self.typical.value() + 0.5).min(limit).min(MAX_COUNT),
        }
    }

    /// Whether the server charges clearly more than calls state.
    pub(super) fn understated(&self) -> bool {
        self.scale.value() > 1.25
    }

    /// Whether calls have stated no cost, so that each may be far from the average.
    pub(super) fn averaged(&self) -> bool {
        self.typical.per > 0.0
    }

    pub(super) fn seen_to_fall(&self) -> bool {
        self.fell
    }

    /// Takes in the reply to a call that was sent after those of all earlier samples.
    pub(super) fn observe(
        &mut self,
        sample: Sample,
        stated: Option<u64>,
        charged: u64,
        limit: u64,
        refill: Option<Rate>,
    ) {
        let Some(last) = self.last.replace(sample) else {
            return;
        };
        let calls = real(sample.serial.saturating_sub(last.serial).max(1));
        let charged_since = sample.spent.saturating_sub(last.spent).max(charged);
        let before = match refill {
            Some(rate) => {
                let refilled = rate.amount_in(sample.sent.saturating_sub(last.sent));
                (last.remaining.saturating_add(refilled)).min(limit + charged_since - charged)
            }
            // Across a refill of unknown size, the fall says nothing.
            None if sample.remaining > last.remaining => return,
            None if last.reset.is_some_and(|reset| reset <= sample.sent) => {
                self.fell |= sample.remaining < last.remaining;
                return;
            }
            None => last.remaining,
        };
        // Negative where calls overtook each other; the next sample makes up for it.
        let spent = real(before) - real(sample.remaining);
        self.fell |= spent.abs() > 1.0 || sample.remaining < last.remaining;
        match stated {
            Some(0) => {}
            Some(stated) => {
                self.exceeded |= spent > 1.125 * real(charged_since);
                // One jump is more likely another consumer than a price.
                let spent = spent.min(8.0 * real(charged_since));
                let per = real(charged_since) * real(stated) / real(charged.max(1));
                if self.scale.per == 0.0 {
                    self.scale.add(2.0 * real(stated), 2.0 * real(stated), 0.0);
                }
                self.scale.add(spent, per, calls);
            }
            None if self.fell => self.typical.add(spent, calls, calls),
            None => self.typical = Ratio::default(),
        }
    }
}
