//! Pacing a window whose count cannot be kept locally: someone else spends it, the server is
//! stricter than it says, or the costs are guesses.
//!
//! The ceiling then follows the newest reply, and calls leave a reserve under it.

use super::costs::Costs;
use super::{Turn, Window};
use crate::account::ask::Basis;
use crate::account::time::{MINUTE, SECOND, Time};

/// Caution ends once this many whole limits are spent with no new cause; twice as many each time.
const CLEAN_REFILLS: u64 = 4;
/// With no reply for this long, the count may be far off.
const STALE: u64 = 5 * SECOND;

#[derive(Clone, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Caution {
    /// The count was proved wrong, not only doubted.
    pub(super) contested: bool,
    /// The total spent at which caution ends.
    pub(super) until: u64,
    /// The total spent when the newest call that has had a reply was sent.
    pub(super) heard: u64,
    /// The serial number of that call.
    pub(super) newest: u64,
    /// Grows when a scout finds the reserve short, and stretches the wait for the next.
    pub(super) misses: u8,
    /// Room has come back before the stated reset, as in a sliding-window counter.
    pub(super) gains_early: bool,
    pub(super) costs: Costs,
}

impl Window {
    pub(super) fn caution(&self) -> Option<&Caution> {
        self.rare.as_ref()?.caution.as_ref()
    }

    pub(super) fn caution_mut(&mut self) -> Option<&mut Caution> {
        self.rare.as_mut()?.caution.as_mut()
    }

    /// Turns cautious, or stays so for longer.
    pub(super) fn doubt(&mut self, contested: bool) -> &mut Caution {
        let (spent, limit) = (self.spent, self.limit);
        let rare = self.rare.get_or_insert_default();
        let caution = rare.caution.get_or_insert_with(|| Caution {
            heard: spent,
            ..Caution::default()
        });
        if contested && !caution.contested {
            caution.contested = true;
            rare.contests = rare.contests.saturating_add(1);
        }
        caution.until = spent + limit * (CLEAN_REFILLS << rare.contests.min(6));
        caution
    }

    pub(super) fn relax_if_clean(&mut self) {
        if let Some(rare) = &mut self.rare {
            rare.caution
                .take_if(|caution| self.spent > caution.until && !caution.costs.understated());
        }
    }

    /// What is kept back even when every call has had its reply.
    pub(super) fn base_reserve(&self, caution: &Caution, cost: u64) -> u64 {
        let calls = match (caution.contested, caution.gains_early) {
            _ if self.dimension != crate::Dimension::REQUESTS => 3,
            (true, false) => 2,
            _ => 1,
        };
        (calls * cost).max(self.limit / 32).min(self.limit / 4)
    }

    /// What is kept back for calls not yet heard of: as much again in case they cost more, or
    /// enough for three more consumers that act on the same news.
    pub(super) fn unheard_reserve(&self, caution: &Caution) -> u64 {
        let unheard = self.spent.saturating_sub(caution.heard);
        let reserve = unheard * if caution.contested { 3 } else { 1 };
        match self.refill {
            // A bucket that is kept near full would waste its refill.
            Some(_) => reserve.min(self.limit / 2),
            None => reserve,
        }
    }

    pub(super) fn cautious_turn(&self, caution: &Caution, cost: u64, now: Time) -> Turn {
        let wanted = self.spent + cost + self.base_reserve(caution, cost);
        let landing = self.flights.next_landing(now);
        if wanted <= self.ceiling {
            let covered = wanted + self.unheard_reserve(caution) <= self.ceiling;
            return match landing {
                Some(_) if covered => Turn::Go(Basis::Credit),
                Some(landing) => Turn::Reply(landing),
                None if covered && now < self.steps.last + STALE => Turn::Go(Basis::Credit),
                None => Turn::Go(Basis::Stale),
            };
        }
        if let Some(landing) = landing {
            return Turn::Reply(landing);
        }
        // Long enough for the reserve to build up again, where quota comes back little by little.
        let refill = self.even_rate().span_of(wanted - self.ceiling);
        let gap = match caution.misses {
            0 if !caution.gains_early => 0,
            0 => refill,
            misses => (refill.max(self.period.min(SECOND / 2)) << misses.min(6)).min(
                if self.period < 2 * SECOND {
                    MINUTE / 4
                } else {
                    self.period / 4
                },
            ),
        };
        let from = match self.reset() {
            _ if caution.gains_early => self.steps.last,
            Some(reset) => reset.max(self.steps.last),
            None => self.probe_time(wanted, now),
        };
        Turn::at(from + gap, now, Basis::Probe)
    }
}
