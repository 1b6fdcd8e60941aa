//! When a window lets a call go.

use super::caution::Caution;
use super::{PeriodFrom, Resets, Source, Window};
use crate::Dimension;
use crate::account::ask::{Basis, Mark, Rules};
use crate::account::pacer::Rate;
use crate::account::time::{LONGEST, MINUTE, SECOND, Span, Time};

/// How long after a call has landed its reply is waited for, where nothing else tells of room.
const PATIENCE: Span = 10 * SECOND;

/// A window's answer to one call. Every time in it is later than now.
#[derive(Clone, Copy)]
pub(in crate::account) enum Turn {
    Go(Basis),
    /// No room until this time.
    Exhausted(Time),
    /// There is room, but calls are being spaced.
    Spaced(Time),
    /// Only a reply can tell; ask again by this time.
    Reply(Time),
}

impl Turn {
    pub(super) fn at(time: Time, now: Time, basis: Basis) -> Self {
        if time <= now {
            Self::Go(basis)
        } else {
            Self::Exhausted(time)
        }
    }
}

impl Window {
    /// What this window charges a call. A cost above the limit waits for a full window.
    #[inline]
    pub(in crate::account) fn cost(&self, stated: Option<u64>) -> u64 {
        let cost = match self.caution() {
            Some(caution) => caution.costs.charge(stated, self.limit),
            None if stated.is_none() && self.source == Source::Announced => self.limit / 16,
            None => stated.unwrap_or(0),
        };
        if self.limit_stated {
            cost.min(self.limit.max(self.ceiling.saturating_sub(self.spent)))
        } else {
            cost
        }
    }

    /// The answer to a call that would be charged `cost`, having `stated` a cost or not.
    #[inline]
    pub(in crate::account) fn turn(
        &self,
        cost: u64,
        stated: bool,
        now: Time,
        rules: &Rules,
    ) -> Turn {
        if self.held_until() > now && (cost > 0 || self.bucket.is_some()) {
            return Turn::Exhausted(self.held_until());
        }
        if cost == 0 {
            return Turn::Go(Basis::Credit);
        }
        if (1..self.spent + cost).contains(&self.trial)
            && let Some(landing) = self.flights.next_landing(now)
        {
            return Turn::Reply(landing);
        }
        // Mere doubt does not hold back a stated cost that fits, when all is quiet.
        let quiet = self.flights.total() == 0 && !self.round.is_open();
        let trusted =
            |caution: &&Caution| stated && quiet && !caution.contested && !caution.costs.exceeded;
        let caution = self.caution().filter(|caution| !trusted(caution));
        let turn = match (self.refill, caution) {
            (Some(rate), caution) => self.bucket_turn(rate, caution, cost, now),
            (None, Some(caution)) => self.cautious_turn(caution, cost, now),
            (None, None) if self.spent + cost <= self.ceiling => Turn::Go(Basis::Credit),
            (None, None) => self.refill_turn(self.spent + cost, now, rules),
        };
        match turn {
            Turn::Go(_) => self.spacing(cost, now, rules).map_or(turn, Turn::Spaced),
            Turn::Exhausted(_) if !stated && self.may_be_unspent() => Turn::Go(Basis::Probe),
            _ => turn,
        }
    }

    /// Charges a call that every window has let go, and completes its `mark`.
    #[inline]
    pub(in crate::account) fn charge(&mut self, mark: &mut Mark, now: Time, rules: &Rules) {
        let charged = mark.charged;
        let needed = self.spent + charged;
        if !mark.stated && self.source == Source::Announced {
            let guess = self.caution().is_none();
            let caution = self.doubt(false);
            if guess {
                caution.costs.guess(charged, true);
            }
        }
        if charged > 0 && needed > self.ceiling && self.refill.is_none() {
            let mut ceiling = needed;
            if self.counts_by_steps() {
                self.steps.free(now, self.landed(), self.period);
                ceiling = ceiling.max(self.limit + self.steps.freed);
            }
            self.raise(ceiling, now);
        }
        if needed > self.trial {
            self.trial = 0;
        }
        if let Some((rate, _)) = self.spacing_rule(charged, rules) {
            let rare = self.rare.get_or_insert_default();
            rare.spacer.spend(now, rate, charged.min(self.limit));
        }
        let landed = self.landed();
        self.round.depart(landed == self.spent);
        self.carry(charged);
        (mark.round, mark.landed, mark.spent) = (self.round.number, landed, self.spent);
    }

    /// The soonest that `calls` more calls can all have gone, if this window will hold them up
    /// for a time that is known.
    pub(in crate::account) fn time_for(&self, calls: u64, now: Time) -> Option<Time> {
        let room = self.room(now);
        let excess = calls.checked_sub(room + 1)?;
        if self.dimension != Dimension::REQUESTS || self.period_from == PeriodFrom::Assumption {
            return None;
        }
        if let Some(rate) = self.refill {
            return Some(now + rate.span_of(excess));
        }
        let step = self
            .period_known()
            .then(|| self.step_time(self.spent + room + 1, now));
        let first = self.reset().into_iter().chain(step).min()?;
        let periods = (excess / self.limit.max(1)).saturating_mul(self.period);
        Some(first.max(now) + periods.min(LONGEST))
    }

    /// Whether replies that are still due could change this window's answer.
    pub(in crate::account) fn awaits_replies(&self) -> bool {
        self.reports && self.flights.total() > 0
    }

    #[inline(never)]
    fn bucket_turn(&self, rate: Rate, caution: Option<&Caution>, cost: u64, now: Time) -> Turn {
        let reserve = caution.map_or(0, |caution| {
            self.base_reserve(caution, cost) + self.unheard_reserve(caution)
        });
        let wanted = self.flights.total() + cost + reserve;
        if wanted > self.limit
            && let Some(landing) = self.flights.next_landing(now)
        {
            return Turn::Reply(landing);
        }
        Turn::at(
            self.pacer.earliest(now, rate, self.limit, wanted),
            now,
            Basis::Credit,
        )
    }

    /// When a total `needed` that is above the ceiling can go.
    #[cold]
    fn refill_turn(&self, needed: u64, now: Time, rules: &Rules) -> Turn {
        // A reset may free a single slot, which is no promise of room for a larger cost.
        let reset = self.reset().filter(|_| {
            needed == self.ceiling + 1
                || self.resets == Resets::Whole
                || (self.resets == Resets::Untried && !self.period_known())
        });
        // What a scout finds long after a reset says nothing about what the reset meant.
        let at_reset = |reset| {
            let prompt = now < reset + 2 * SECOND;
            Turn::at(reset, now, if prompt { Basis::Reset } else { Basis::Stale })
        };
        if self.period_known() {
            let step = self.step_time(needed, now);
            return match reset {
                Some(reset) if reset < step && step > now => at_reset(reset),
                // A server that is stricter than it says would refuse a whole burst.
                _ if self.reports && step <= now && self.step_is_bold(now) => {
                    Turn::at(step, now, Basis::Stale)
                }
                _ => Turn::at(step, now, Basis::Credit),
            };
        }
        match (reset, self.flights.next_landing(now)) {
            (Some(reset), _) => at_reset(reset),
            (None, Some(landing)) => Turn::Reply(landing),
            // A slow reply will still say more than a guess.
            (None, None) if self.round.is_open() && now < self.steps.last + PATIENCE => {
                Turn::Reply(self.steps.last + PATIENCE)
            }
            (None, None) => {
                let gap = (SECOND << self.failed_scouts.min(16)).min(rules.max_gap.max(SECOND));
                let time = self.probe_time(needed, now).max(self.steps.last + gap);
                Turn::at(time.max(self.reset), now, Basis::Probe)
            }
        }
    }

    /// Whether the steps that are due free much at once, or follow a long silence.
    fn step_is_bold(&self, now: Time) -> bool {
        self.room(now) > (self.limit / 8).max(2) || self.steps.last + self.period / 4 <= now
    }

    /// When enough has been freed, by the passing of periods, to allow the total `needed`.
    pub(super) fn step_time(&self, needed: u64, now: Time) -> Time {
        let amount = needed.saturating_sub(self.limit).min(self.spent);
        if amount <= self.steps.freed {
            return now;
        }
        // Calls still in flight land now at the soonest, and the answer is asked for again.
        self.steps
            .due(amount, 0, self.landed(), self.period)
            .unwrap_or(now + self.period)
    }

    /// The best guess at when there is room, for want of a reset. Only calls that expire after
    /// the last reply count: that reply has had its say on the others.
    fn probe_time(&self, needed: u64, now: Time) -> Time {
        if self.period_from == PeriodFrom::Assumption {
            return now;
        }
        if !self.period_fits {
            return self.steps.last + self.period;
        }
        let amount = needed.saturating_sub(self.limit).min(self.landed());
        self.steps
            .due(amount, self.steps.last, self.landed(), self.period)
            .unwrap_or(now)
    }

    /// A dimension such as audio seconds may be used up by other calls and not spent by this one.
    fn may_be_unspent(&self) -> bool {
        self.failed_scouts == 0
            && self.flights.total() == 0
            && self
                .caution()
                .is_some_and(|c| !c.costs.seen_to_fall() && !c.contested)
    }

    /// The rate and burst at which calls are to be spaced, if they are.
    fn spacing_rule(&self, cost: u64, rules: &Rules) -> Option<(Rate, u64)> {
        if rules.even_spacing && self.period_from > PeriodFrom::Assumption {
            let rate = self.even_rate();
            return Some((rate, cost + rate.timer_slack()));
        }
        let caution = self
            .caution()
            .filter(|c| c.contested && self.refill.is_none())?;
        let rate = if self.resets == Resets::Partial || caution.gains_early {
            // A burst into a sliding window comes back as a burst, every period.
            self.even_rate()
        } else {
            // Slow enough that others get their turn, and are seen to take it.
            Rate::new(self.limit, (self.period / 2).min(MINUTE / 2))
        };
        Some((rate, cost.max(self.limit / 8) + rate.timer_slack()))
    }

    fn spacing(&self, cost: u64, now: Time, rules: &Rules) -> Option<Time> {
        let spacer = self.rare.as_ref()?.spacer;
        let (rate, burst) = self.spacing_rule(cost, rules)?;
        Some(spacer.earliest(now, rate, burst, cost)).filter(|&time| time > now)
    }
}
