//! What a reply does to a window's ceiling.

use super::{PeriodFrom, Reply, Resets, Window};
use crate::account::ask::{Basis, MAX_COUNT, Mark};
use crate::account::time::{SECOND, Span, Time};

impl Window {
    /// Takes in a reply to a call that has been landed.
    pub(in crate::account) fn observe(&mut self, reply: &Reply, mark: Mark) {
        if (self.rare.as_ref()).is_some_and(|rare| reply.serial <= rare.changed_at) {
            let remaining = reply
                .remaining()
                .filter(|_| reply.limit() == Some(self.limit));
            return self.answer(mark, remaining.unwrap_or(0), reply.now);
        }
        let reset_in = reply.reset_in(self.resets_late);
        self.learn_period(reply, reset_in);
        if let Some(limit) = reply.limit() {
            if self.limit_stated && limit != self.limit {
                return self.change_limit(limit, reply, mark, reset_in);
            }
            (self.limit, self.limit_stated) = (limit, true);
        }
        let Some(remaining) = reply.remaining() else {
            return self.observe_uncounted(reply, mark, reset_in);
        };
        self.reports = true;
        if !self.limit_stated {
            self.limit = self.limit.max(remaining + reply.stated.unwrap_or(0));
        }
        self.period_fits = remaining + self.spent + self.limit / 4 >= self.limit + self.steps.freed;
        if self.may_be_bucket(reply) {
            self.learn_refill(reply, remaining);
        }
        // A token bucket's wait for its next token never shortens either, but frees just one.
        let may_slide = !self.resets_vary
            && (self.resets == Resets::Whole || self.period_from == PeriodFrom::SlidingResets);
        if may_slide
            && !reply.refused
            && remaining < self.limit
            && let Some(reset_in) = reset_in
        {
            self.learn_sliding(reply, remaining, reset_in);
        }
        if mark.basis != Basis::Credit || reply.refused {
            self.judge(reply, mark, remaining);
        }

        let wait = match reply.retry_after.filter(|_| reply.explains_refusal()) {
            // A refusal's own wait is the better word on when there is room, until it proves wrong.
            Some(wait) if self.failed_scouts <= 1 => Some(wait),
            Some(wait) => reset_in.max(Some(wait)),
            // A full window has nothing to gain at its reset, and one that has room may say "now".
            None => reset_in
                .filter(|_| remaining < self.limit || !self.limit_stated)
                .filter(|_| remaining == 0 || !reply.resets_now()),
        };
        self.bound(reply, mark, remaining, wait.map(|wait| reply.now + wait));
        // The server's word stands against a period that was given wrong. Beside other windows, a
        // long reset is more likely one of theirs.
        if let Some(wait) = wait.filter(|&wait| remaining == 0 && wait > self.period + 2 * SECOND)
            && self.period_known()
            && reply.alone
        {
            self.hold(reply.now + wait);
        }
    }

    /// A mark for a call that was sent without one. If the window `existed`, the call was
    /// not known to draw on it, and is charged now. Otherwise it was counted on first sight.
    #[cold]
    pub(in crate::account) fn mark_late(&mut self, reply: &Reply, existed: bool) -> Mark {
        if !existed {
            return Mark::default();
        }
        self.surcharge(self.cost(reply.stated), reply.now);
        // With nothing in flight, the call is taken to be the last that was counted.
        let alone = self.flights.total() == 0;
        Mark {
            spent: if alone { self.spent } else { 0 },
            ..Mark::default()
        }
    }

    /// Notes that a call has ended with no count for this window.
    pub(in crate::account) fn unanswered(&mut self, mark: Mark) {
        self.round.answer(mark.round, 0);
    }

    /// The most that a bucket can have gained since the call was counted.
    pub(super) fn refilled_during(&self, reply: &Reply) -> u64 {
        (self.refill).map_or(0, |rate| rate.amount_in(reply.round_trip()).min(MAX_COUNT))
    }

    /// The server had counted at least the calls that landed before this one was sent, and at most
    /// all that have been sent by now. That bounds the ceiling in whatever order replies arrive.
    fn bound(&mut self, reply: &Reply, mark: Mark, remaining: u64, reset: Option<Time>) {
        let now = reply.now;
        let rounding = u64::from(reply.window.rounding);
        let surely = remaining.saturating_sub(rounding);
        let low = surely + mark.landed + mark.charged;
        let fraction = u64::from(self.refill.is_some());
        let high = remaining + rounding + fraction + self.spent + self.refilled_during(reply);

        let ceiling = self.ceiling(now);
        // In caution the ceiling is the newest call's, which may have overtaken this one.
        let overtaken = self.caution().is_some() && mark.round == self.round.number;
        if high < ceiling && (mark.spent > self.raised_at || overtaken) {
            if mark.spent > self.raised_at {
                self.doubt(true);
            }
            self.set_ceiling(high, now);
        }
        if self.caution().is_some() {
            return self.follow(reply, mark, remaining, low, reset);
        }
        if low > ceiling {
            self.raise(low, now);
            if self.period_from == PeriodFrom::Assumption {
                self.steps.merge();
            }
        }
        self.answer(mark, surely, now);

        // A reply from before the last raise may speak of a reset that has been and gone.
        let current = mark.spent > self.raised_at || low >= self.ceiling(now);
        if let Some(reset) = reset.filter(|_| current) {
            // Resets that may count from the newest call are first tried at the last of them.
            let latest = self.period_from == PeriodFrom::Resets
                && self.resets == Resets::Untried
                && !self.resets_vary;
            self.reset = match self.reset() {
                Some(known) if latest => known.max(reset),
                known => known.map_or(reset, |known| known.min(reset)),
            };
        }
    }

    fn answer(&mut self, mark: Mark, remaining: u64, now: Time) {
        if let Some(least @ 1..) = self.round.answer(mark.round, remaining)
            && self.spent + least > self.ceiling(now)
        {
            self.raise(self.spent + least, now);
        }
    }

    /// With no `remaining`, the local count stands, and an accepted scout shows a fresh window.
    fn observe_uncounted(&mut self, reply: &Reply, mark: Mark, reset_in: Option<Span>) {
        self.unanswered(mark);
        let fresh = self.limit + mark.landed;
        let scouted = matches!(mark.basis, Basis::Reset | Basis::Probe);
        if scouted && !reply.refused && !self.reports && fresh > self.ceiling {
            self.raise(fresh, reply.now);
        }
        if let Some(reset) = reset_in.filter(|_| self.reset <= reply.now) {
            self.reset = reply.now + reset;
        }
    }
}
