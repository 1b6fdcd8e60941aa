//! Learning what calls cost from how `remaining` falls.

use crate::account::ask::MAX_COUNT;
use crate::account::pacer::Rate;
use crate::account::time::Time;

/// About how many calls the averages remember.
const MEMORY: f32 = 24.0;

#[derive(Clone, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Costs {
    /// Spent per call, of the calls that state no cost.
    typical: Ratio,
    /// Spent per unit stated, of the others.
    scale: Ratio,
    /// `remaining` has been seen to fall, so calls do spend this dimension.
    fell: bool,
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
    spent: f32,
    per: f32,
}

impl Ratio {
    fn add(&mut self, spent: f32, per: f32, calls: f32) {
        let kept = MEMORY / (MEMORY + calls);
        self.spent = self.spent * kept + spent;
        self.per = self.per * kept + per;
    }

    fn value(self) -> f32 {
        if self.per > 0.0 {
            (self.spent / self.per).max(0.0)
        } else {
            0.0
        }
    }
}

impl Costs {
    /// Starts from a guess at the cost of a call that states none, worth two calls.
    pub(super) fn guess(&mut self, typical: u64) {
        self.typical.add(2.0 * typical as f32, 2.0, 0.0);
    }

    /// What to charge a call. A stated cost is only ever scaled up: replies hand back any excess.
    pub(super) fn charge(&self, stated: Option<u64>, limit: u64) -> u64 {
        match stated {
            Some(stated) => {
                let scaled = (stated as f32 * self.scale.value()).round() as u64;
                scaled.min(limit / 4).max(stated)
            }
            None => (self.typical.value().round() as u64)
                .min(limit)
                .min(MAX_COUNT),
        }
    }

    /// Whether the server charges clearly more than calls state.
    pub(super) fn understated(&self) -> bool {
        self.scale.value() > 1.25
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
        let calls = sample.serial.saturating_sub(last.serial).max(1) as f32;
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
        let spent = before as f32 - sample.remaining as f32;
        self.fell |= spent.abs() > 1.0 || sample.remaining < last.remaining;
        match stated {
            Some(0) => {}
            Some(stated) => {
                // One jump is more likely another consumer than a price.
                let spent = spent.min(8.0 * charged_since as f32);
                let per = charged_since as f32 * stated as f32 / charged.max(1) as f32;
                if self.scale.per == 0.0 {
                    self.scale
                        .add(2.0 * stated as f32, 2.0 * stated as f32, 0.0);
                }
                self.scale.add(spent, per, calls);
            }
            None if self.fell => self.typical.add(spent, calls, calls),
            None => self.typical = Ratio::default(),
        }
    }
}
