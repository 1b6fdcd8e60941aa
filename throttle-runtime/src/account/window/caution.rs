//! Pacing a window whose count cannot be kept locally: someone else spends it, the server is
//! stricter than it says, or the costs are guesses.
//!
//! The ceiling then follows the newest reply, and calls leave a reserve under it.

use super::costs::Costs;
use super::follow::Sign;
use super::{PeriodFrom, Resets, Turn, Window};
use crate::Dimension;
use crate::account::ask::Basis;
use crate::account::flights::LANDING;
use crate::account::time::{MINUTE, SECOND, Time};

/// Caution ends once this many whole limits are spent with no new cause; twice as many each time.
const CLEAN_REFILLS: u64 = 4;
/// With no reply for this long, the count may be far off.
const STALE: u64 = 5 * SECOND;
/// After this many early gains, they are relied on. A refusal or a loss undoes as many.
const PROVEN: i8 = 8;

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
    misses: u8,
    /// Room is expected back before the reset, as in a sliding-window counter.
    pub(super) gains_early: bool,
    /// How often that has come true, less how often it has not.
    record: i8,
    pub(super) costs: Costs,
}

impl Caution {
    pub(super) fn note(&mut self, sign: Sign, remaining: u64) {
        let change = match sign {
            Sign::Gain => 1,
            Sign::Hint if self.record < 0 => 1,
            Sign::NoGain if self.gains_early => -1 - i8::from(remaining == 0),
            Sign::Refusal if self.gains_early => -PROVEN,
            Sign::Loss => -PROVEN,
            _ => 0,
        };
        self.record = (self.record + change).clamp(-2 * PROVEN, 2 * PROVEN);
        let gains_early = match sign {
            Sign::Gain | Sign::Hint => self.record >= 0,
            // With nothing left, the next try would be refused, so it takes a better record.
            Sign::NoGain => {
                self.gains_early && self.record >= if remaining > 0 { 0 } else { PROVEN / 2 }
            }
            Sign::Loss | Sign::Refusal => false,
        };
        if gains_early && !self.gains_early {
            self.misses = 0;
        }
        self.gains_early = gains_early;
    }

    pub(super) fn note_probe(&mut self, reserve_short: bool) {
        self.misses = if reserve_short {
            (self.misses + 1).min(6)
        } else {
            self.misses.saturating_sub(1)
        };
    }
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

    /// Ends caution if it has run its course, and says whether it did.
    pub(super) fn relax_if_clean(&mut self) -> bool {
        let caution = self.rare.as_mut().map(|rare| &mut rare.caution);
        caution.is_some_and(|caution| {
            caution
                .take_if(|caution| self.spent > caution.until)
                .is_some()
        })
    }

    /// What is kept back even when every call has had its reply.
    pub(super) fn base_reserve(&self, caution: &Caution, cost: u64) -> u64 {
        let calls = if self.dimension == Dimension::REQUESTS {
            // Two of a small limit are too many to spare, once no one else is thought to spend it.
            let counter = caution.gains_early && caution.record >= PROVEN / 2;
            if counter && self.limit < 30 { 1 } else { 2 }
        } else {
            1 + u64::from(caution.costs.averaged() || caution.contested)
        };
        // Others spend little of a long window between two replies, and its end is far off.
        let share = if self.period <= 10 * MINUTE {
            self.limit / 32
        } else {
            0
        };
        (calls * cost).max(share).min(self.limit / 4)
    }

    /// What is kept back for calls not yet heard of: as much again in case they cost more, or
    /// enough for three more consumers that act on the same news.
    pub(super) fn unheard_reserve(&self, caution: &Caution) -> u64 {
        let unheard = self.spent.saturating_sub(caution.heard);
        let reserve = unheard * if caution.contested { 3 } else { 1 };
        match self.refill {
            // A bucket that is kept near full would waste its refill.
            Some(_) => reserve.clamp(self.limit / 5, self.limit / 2),
            None => reserve,
        }
    }

    #[inline(never)]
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
        // Lost replies are not waited for beyond the end of a short window.
        let over = self.reset().filter(|_| {
            self.resets != Resets::Partial && self.period <= LANDING && !caution.gains_early
        });
        if let Some(landing) = landing
            && over.is_none_or(|over| over > now)
        {
            return Turn::Reply(over.map_or(landing, |over| over.min(landing)));
        }
        Turn::at(self.cautious_probe_time(caution, wanted), now, Basis::Probe)
    }

    /// When the ceiling has likely reached `wanted`.
    fn cautious_probe_time(&self, caution: &Caution, wanted: u64) -> Time {
        // Long enough for the reserve to build up again, where quota comes back little by little.
        let refill = self
            .even_rate()
            .span_of(wanted - self.ceiling + u64::from(caution.gains_early && caution.record <= 0));
        let longest = match self.period_from {
            PeriodFrom::Assumption => MINUTE / 2,
            // The longest reset of a token bucket may be the time for one token.
            PeriodFrom::Resets => (self.period / 4).max(MINUTE / 2),
            _ => self.period / 4,
        };
        let gap = match caution.misses {
            _ if caution.gains_early => (refill + refill / 8) << caution.misses.saturating_sub(1),
            0 => 0,
            misses => refill.max(self.period.min(SECOND / 2)) << misses,
        }
        .min(longest);
        let from = match self.reset() {
            _ if caution.gains_early => 0,
            Some(reset) => reset,
            None if self.period_from == PeriodFrom::Assumption => self.steps.last + SECOND,
            // Whatever others spent has expired one period after the last reply.
            None => {
                let (last, landed) = (self.steps.last, self.landed());
                let amount = self.steps.freed_by(last, landed, self.period) + wanted - self.ceiling;
                self.steps
                    .due(amount, last, landed, self.period)
                    .unwrap_or(last + self.period)
            }
        };
        from.max(self.steps.last + gap)
    }
}
