//! What a reply does to a window.

use super::costs::Sample;
use super::refill::RefillBounds;
use super::{PeriodFrom, Resets, Source, Window};
use crate::account::ask::{Basis, Limit, MAX_COUNT, Mark};
use crate::account::pacer::Rate;
use crate::account::time::{MILLISECOND, MINUTE, SECOND, Span, Time, span};
use crate::reading::Refill;
use crate::{Dimension, WindowReading};

/// The fewest calls that a window's first round allows, and the most that one call is feared to
/// cost in it.
const TRIAL: u64 = 8;

/// One window of one reply, with what is known of its call.
pub(in crate::account) struct Reply<'a> {
    pub(in crate::account) window: &'a WindowReading,
    pub(in crate::account) stated: Option<u64>,
    pub(in crate::account) serial: u64,
    /// The serial number of the account's latest call.
    pub(in crate::account) calls: u64,
    pub(in crate::account) sent: Time,
    pub(in crate::account) now: Time,
    /// How far the server's clock is known to have run past `Date`.
    pub(in crate::account) past_date: Span,
    pub(in crate::account) refused: bool,
    pub(in crate::account) retry_after: Option<Span>,
}

impl Reply<'_> {
    fn limit(&self) -> Option<u64> {
        self.window.limit.map(|limit| limit.min(MAX_COUNT))
    }

    fn remaining(&self) -> Option<u64> {
        self.window.remaining.map(|left| left.min(MAX_COUNT))
    }

    /// The wait until the reset, with what margin it needs.
    fn reset_in(&self, late: bool) -> Option<Span> {
        let form = self.window.reset_form;
        let mut reset = span(self.window.reset_in?);
        if reset == 0 && self.window.remaining == Some(0) {
            return Some(if form.whole_seconds {
                SECOND
            } else {
                100 * MILLISECOND
            });
        }
        if late || form.rounded_down {
            reset += SECOND;
        }
        Some(reset.saturating_sub(if form.from_date { self.past_date } else { 0 }))
    }

    /// Whether this window had no room for the call, which was refused.
    pub(in crate::account) fn explains_refusal(&self) -> bool {
        let cost = self.stated.unwrap_or(1).max(1);
        self.refused && self.window.remaining.is_some_and(|left| left < cost)
    }
}

impl Window {
    /// A window on first sight. `others` is the number of other calls that may not be counted yet.
    pub(in crate::account) fn announced(
        id: u32,
        reply: &Reply,
        others: u64,
        default_window: Span,
    ) -> Self {
        let cost = reply.stated.unwrap_or(0);
        let remaining = reply
            .remaining()
            .unwrap_or_else(|| reply.limit().unwrap_or(0).saturating_sub(cost));
        let limit = Limit {
            dimension: reply.window.dimension,
            amount: reply.limit().unwrap_or(remaining + cost).max(1),
            period: reply.window.assumed_period.map_or(default_window, span),
        };
        let used = limit.amount.saturating_sub(remaining);
        let mut window = Self {
            bucket: reply.window.bucket,
            family: reply.window.family,
            limit_stated: reply.window.limit.is_some(),
            period_from: PeriodFrom::Assumption,
            // What others used counts as landed now, so it is surely free one period from now.
            spent: used,
            ceiling: used + remaining,
            ..Self::new(id, Source::Announced, limit)
        };
        window.steps.last = reply.now;

        // More used than this call explains is an earlier user's, or a sign of what calls cost.
        if limit.dimension == Dimension::REQUESTS {
            if used > cost {
                window.trial = used + (remaining / used.min(TRIAL)).max(TRIAL);
            }
        } else if reply.stated.is_none() {
            let guess = if used == 0 && reply.window.limit.is_some() {
                0
            } else {
                used.clamp(limit.amount / 16, limit.amount / 4)
            };
            window.doubt(false).costs.guess(guess);
        } else if used.abs_diff(cost) > cost / 16 || reply.window.limit.is_none() {
            window.doubt(false);
        }

        let mark = Mark {
            window: id,
            basis: Basis::Credit,
            charged: 0,
            landed: used,
            spent: used,
        };
        window.carry(
            others
                .saturating_mul(window.cost(reply.stated))
                .min(MAX_COUNT),
        );
        window.observe(reply, mark);
        window
    }

    /// Takes in a reply to a call that has been landed.
    pub(in crate::account) fn observe(&mut self, reply: &Reply, mark: Mark) {
        let now = reply.now;
        let before_change = self
            .rare
            .as_ref()
            .is_some_and(|r| reply.serial <= r.changed_at);
        if before_change {
            let same_limit = reply.limit() == Some(self.limit);
            self.note_remaining(reply.remaining().filter(|_| same_limit).unwrap_or(0), now);
            return;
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
        self.learn_refill(reply, remaining);
        if mark.basis != Basis::Credit || reply.refused {
            self.judge(reply, mark, remaining, reset_in);
        }

        // The server had counted at least the calls that landed before this one was sent, and at
        // most all that have been sent by now.
        let rounding = u64::from(reply.window.rounding);
        let refilled = self
            .refill
            .map_or(0, |rate| rate.amount_in(now.saturating_sub(reply.sent)));
        let low = remaining.saturating_sub(rounding) + mark.landed + mark.charged;
        let high = (remaining + rounding + self.spent).saturating_add(refilled)
            + u64::from(self.refill.is_some());
        let ceiling = self.ceiling(now);
        let after_raise = mark.spent > self.raised_at;
        if after_raise && high < ceiling {
            self.doubt(true);
            self.set_ceiling(high, now);
        }
        // The wait that a refusal asks for is the better word on when there is room, the first time.
        let wait = match reply.retry_after {
            Some(wait) if reply.explains_refusal() && self.failed_scouts <= 1 => Some(wait),
            Some(wait) if reply.explains_refusal() => reset_in.max(Some(wait)),
            // A full window has nothing to gain at its reset.
            _ => reset_in.filter(|_| remaining < self.limit || !self.limit_stated),
        };
        let reset = wait.map(|wait| now + wait);
        if self.caution().is_some() {
            self.follow(reply, mark, remaining, low, refilled, reset);
        } else {
            if low > ceiling {
                self.raise(low, now);
                if self.period_from == PeriodFrom::Assumption {
                    self.steps.merge();
                }
            }
            self.note_remaining(remaining.saturating_sub(rounding), now);
            // A reply from before the last raise may speak of a reset that has been and gone.
            let current = after_raise || low >= ceiling;
            if let Some(reset) = reset.filter(|_| current) {
                self.reset = self.reset().map_or(reset, |known| known.min(reset));
            }
        }
        if let Some(wait) = wait.filter(|_| remaining == 0 && self.period_known())
            && wait > self.period + 2 * SECOND
        {
            self.hold(now + wait);
        }
    }

    /// A mark for a call that was sent without one. If the window `existed`, the call's route was
    /// not known to draw on it, and is charged now. Otherwise it was counted on first sight.
    pub(in crate::account) fn mark_late(&mut self, reply: &Reply, existed: bool) -> Mark {
        if !existed {
            return Mark::default();
        }
        self.surcharge(self.cost(reply.stated), reply.now);
        // With nothing in flight, the call is taken to be the last that was counted.
        let alone = self.flights.total() == 0 && self.raised_at < self.spent;
        Mark {
            spent: if alone { self.spent } else { 0 },
            ..Mark::default()
        }
    }

    pub(in crate::account) fn is_named_like(&self, reading: &WindowReading) -> bool {
        (self.source, self.bucket, self.family)
            == (Source::Announced, reading.bucket, reading.family)
            && self.dimension == reading.dimension
    }

    /// Whether a refusal could be this window's doing although it shows room: the call's true
    /// cost is unknown, and most of the window is used.
    pub(in crate::account) fn may_lack_room(&self, reply: &Reply) -> bool {
        let low = |left| !self.limit_stated || left < self.limit / 4;
        self.dimension != Dimension::REQUESTS && reply.remaining().is_some_and(low)
    }

    /// How long a refusal by this window should pause. A bucket has room long before its reset.
    pub(in crate::account) fn wait_after_refusal(&self, reply: &Reply) -> Option<Span> {
        match self.refill {
            Some(rate) => Some(rate.span_of(self.cost(reply.stated))),
            None => reply.reset_in(self.resets_late),
        }
        .filter(|&wait| wait > 0)
    }

    /// Notes that this window's own scout heard nothing of it, and says how often in a row.
    pub(in crate::account) fn omitted(&mut self) -> u8 {
        self.failed_scouts = self.failed_scouts.saturating_add(1);
        self.failed_scouts
    }

    /// Notes a reply that gave no count, so that the least count seen is no longer the last.
    pub(in crate::account) fn unreported(&mut self) {
        self.least_remaining = if self.flights.total() == 0 {
            u64::MAX
        } else {
            0
        };
    }

    /// Once every call has had its reply, one of those replies was the last counted, so the least
    /// that they left is really left. This hands back calls that were free or cheaper than stated.
    fn note_remaining(&mut self, remaining: u64, now: Time) {
        self.least_remaining = self.least_remaining.min(remaining);
        if self.flights.total() == 0 {
            let least = std::mem::replace(&mut self.least_remaining, u64::MAX);
            if least > 0 && self.spent + least > self.ceiling(now) {
                self.raise(self.spent + least, now);
            }
        }
    }

    /// In caution, the reply to the newest call replaces the count.
    fn follow(
        &mut self,
        reply: &Reply,
        mark: Mark,
        remaining: u64,
        low: u64,
        refilled: u64,
        reset: Option<Time>,
    ) {
        let (limit, refill) = (self.limit, self.refill);
        let Some(caution) = self.caution_mut().filter(|c| reply.serial > c.newest) else {
            return;
        };
        (caution.newest, caution.heard) = (reply.serial, mark.spent);
        let sample = Sample {
            serial: reply.serial,
            sent: reply.sent,
            spent: mark.spent,
            remaining,
            reset,
        };
        let gained_early = caution.costs.last.is_some_and(|last| {
            // Alone, and well before the reset: neither overtaking nor rounding explains it.
            last.spent <= mark.landed
                && remaining > last.remaining
                && last
                    .reset
                    .is_some_and(|reset| reply.now + 2 * SECOND < reset)
        });
        caution.gains_early = (caution.gains_early || gained_early) && !reply.refused;
        if reply.refused {
            caution.costs.last = None;
        } else {
            caution
                .costs
                .observe(sample, reply.stated, mark.charged, limit, refill);
        }
        if gained_early && refill.is_none() {
            let contested = caution.contested;
            self.doubt(contested);
        }
        // A slow reply from a bucket is far out of date, so the bucket takes the likely count.
        let ceiling = match refill {
            Some(_) => (remaining + mark.spent).saturating_add(refilled),
            None => low,
        };
        self.raise(ceiling, reply.now);
        self.reset = reset.unwrap_or(0);
        self.least_remaining = 0;
        self.relax_if_clean();
    }

    /// Learns from how a scout fared, or from a refusal.
    fn judge(&mut self, reply: &Reply, mark: Mark, remaining: u64, reset_in: Option<Span>) {
        let refused = reply.explains_refusal();
        let stated_reset = reply.window.reset_in.map(span);
        self.failed_scouts = match (refused, mark.basis) {
            (true, Basis::Credit) => self.failed_scouts.max(1),
            (true, _) => self.failed_scouts.saturating_add(1),
            (false, _) => 0,
        };
        let only_early = mark.basis == Basis::Reset
            && !self.resets_late
            && stated_reset.is_some_and(|reset| reset <= SECOND);
        if refused && only_early {
            self.resets_late = true;
            return;
        }
        let had_room = mark.basis != Basis::Probe && mark.charged > 0;
        let mut contested = refused && had_room;
        if mark.basis != Basis::Credit {
            let whole = remaining + mark.charged > self.limit / 2;
            // The window was over, gave next to nothing, and has a whole period to run again.
            contested |= self.resets == Resets::Whole
                && mark.basis == Basis::Reset
                && remaining < self.limit / 4
                && reset_in.is_some_and(|reset| reset > self.period - self.period / 8);
            if mark.basis != Basis::Stale || whole {
                self.resets = if whole {
                    Resets::Whole
                } else {
                    Resets::Partial
                };
            }
        }
        if contested {
            self.doubt(true);
        }
        if mark.basis == Basis::Probe
            && let Some(caution) = self.caution()
        {
            let short = remaining < self.base_reserve(caution, mark.charged);
            let misses = caution.misses;
            if let Some(caution) = self.caution_mut() {
                caution.misses = if short || refused {
                    (misses + 1).min(6)
                } else {
                    misses.saturating_sub(1)
                };
            }
        }
    }

    /// With no `remaining`, the local count stands, and an accepted scout shows a fresh window.
    fn observe_uncounted(&mut self, reply: &Reply, mark: Mark, reset_in: Option<Span>) {
        self.unreported();
        let fresh = self.limit + mark.landed;
        let scouted = matches!(mark.basis, Basis::Reset | Basis::Probe);
        if scouted && !reply.refused && !self.reports && fresh > self.ceiling {
            self.raise(fresh, reply.now);
        }
        if let Some(reset) = reset_in.filter(|_| self.reset <= reply.now) {
            self.reset = reply.now + reset;
        }
    }

    fn change_limit(&mut self, limit: u64, reply: &Reply, mark: Mark, reset_in: Option<Span>) {
        let cut = limit < self.limit;
        let kept = (self.ceiling(reply.now) + limit).saturating_sub(self.limit);
        (self.limit, self.refill, self.bounds) = (limit, None, RefillBounds::default());
        self.rare.get_or_insert_default().changed_at = reply.calls;
        self.least_remaining = 0;
        // After a cut, "none left" may hide a debt that one reset does not clear.
        let in_debt =
            cut && reply.remaining() == Some(0) && self.period_from > PeriodFrom::Assumption;
        let ceiling = match reply.remaining() {
            Some(remaining) if !in_debt => remaining + mark.landed + mark.charged,
            _ => kept.min(self.spent.max(if in_debt { 0 } else { kept })),
        };
        self.raise(ceiling, reply.now);
        if let Some(reset) = reset_in.filter(|_| !in_debt) {
            self.reset = reply.now + reset;
        }
    }

    fn learn_period(&mut self, reply: &Reply, reset_in: Option<Span>) {
        if let Some(period) = reply.window.period {
            self.period = span(period).max(1);
            self.period_from = if reply.window.period_configured {
                PeriodFrom::User
            } else {
                PeriodFrom::Server
            };
            return;
        }
        if self.period_known() {
            return;
        }
        // A server that tells of its reset only in a refusal has let part of the period go by.
        let elapsed = || reply.now.saturating_sub(self.steps.first());
        let seen = match reply.retry_after.or(reset_in) {
            Some(wait)
                if reply.explains_refusal() && self.period_from == PeriodFrom::Assumption =>
            {
                Some(wait + elapsed())
            }
            _ => reset_in.filter(|&reset| reset > 0),
        };
        if let Some(seen) = seen {
            let known = if self.period_from == PeriodFrom::Resets {
                self.period
            } else {
                0
            };
            (self.period, self.period_from) = (seen.max(known), PeriodFrom::Resets);
        }
    }

    fn learn_refill(&mut self, reply: &Reply, remaining: u64) {
        let Some(used) = self
            .limit
            .checked_sub(remaining)
            .filter(|_| self.limit_stated)
        else {
            return;
        };
        let rate = match (reply.window.refill, reply.window.reset_in.map(span)) {
            // A little slow, in case the server's clock is.
            (Refill::EachMinute, _) => Some(Rate::new(self.limit, MINUTE + MINUTE / 1024)),
            (_, None) => return,
            (hint, Some(reset)) => {
                let form = reply.window.reset_form;
                let mut error = if form.whole_seconds {
                    SECOND
                } else {
                    MILLISECOND + reset / 256
                };
                if form.from_date {
                    error += SECOND + reply.now.saturating_sub(reply.sent);
                }
                self.bounds.observe(used, remaining == 0, reset, error);
                self.bounds
                    .rate(used, hint == Refill::Continuous || self.refill.is_some())
            }
        };
        if rate != self.refill {
            let ceiling = self.ceiling(reply.now);
            self.refill = rate;
            self.set_ceiling(ceiling, reply.now);
        }
    }
}
