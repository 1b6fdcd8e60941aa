//! Learning a window's limit and period, and taking in a change of either.

use super::refill::RefillBounds;
use super::{PeriodFrom, Reply, Source, Window};
use crate::Dimension;
use crate::account::ask::{Limit, MAX_COUNT, Mark};
use crate::account::time::{MILLISECOND, SECOND, Span, span};

/// The most that one call is feared to count for.
const DEAREST: u64 = 10;
/// The fewest calls that a window's first round allows.
const TRIAL: u64 = 16;

impl Window {
    /// A window on first sight. `others` is the number of other calls that may not be counted yet.
    #[cold]
    pub(in crate::account) fn announced(
        id: u32,
        reply: &Reply,
        others: u64,
        default_window: Span,
    ) -> Self {
        let cost = reply.stated.unwrap_or(0);
        let fresh = || reply.limit().unwrap_or(0).saturating_sub(cost);
        let remaining = reply.remaining().unwrap_or_else(fresh);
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
            if used > cost && used <= DEAREST {
                window.trial = used + (remaining / used).max(TRIAL);
            }
        } else if reply.stated.is_none() {
            // Tokens may have been refilled or rounded away. Other units are often not spent at all.
            let tokens = limit.dimension.as_str().ends_with("tokens");
            let untouched = used == 0 && window.limit_stated && !tokens;
            let guess = used.clamp(limit.amount / 16, limit.amount / 4);
            window
                .doubt(false)
                .costs
                .guess(if untouched { 0 } else { guess }, tokens);
        } else if used.abs_diff(cost) > cost / 16 || !window.limit_stated {
            window.doubt(false);
        }

        window.carry(
            others
                .saturating_mul(window.cost(reply.stated))
                .min(MAX_COUNT),
        );
        let mark = Mark {
            landed: used,
            spent: used,
            ..Mark::default()
        };
        window.observe(reply, mark);
        window
    }

    #[cold]
    pub(super) fn change_limit(
        &mut self,
        limit: u64,
        reply: &Reply,
        mark: Mark,
        reset_in: Option<Span>,
    ) {
        let cut = limit < self.limit;
        let shifted = (self.ceiling(reply.now) + limit).saturating_sub(self.limit);
        (self.limit, self.refill, self.bounds) = (limit, None, RefillBounds::default());
        self.rare.get_or_insert_default().changed_at = reply.calls;
        self.round
            .answer(mark.round, reply.remaining().unwrap_or(0));
        // After a cut, "none left" may hide a debt that one reset does not clear.
        let in_debt =
            cut && reply.remaining() == Some(0) && self.period_from > PeriodFrom::Assumption;
        let mut ceiling = match reply.remaining() {
            _ if in_debt => shifted.min(self.spent),
            Some(remaining) => remaining + mark.landed + mark.charged,
            None => shifted,
        };
        // A bucket does not fill because its limit rose. What is missing counts as spent now.
        if !cut {
            self.steps.merge();
            let missing = (limit + self.steps.freed).saturating_sub(ceiling);
            self.surcharge(missing, reply.now);
            ceiling += missing;
        }
        self.raise(ceiling, reply.now);
        if let Some(reset) = reset_in.filter(|_| !in_debt) {
            self.reset = reply.now + reset;
        }
    }

    pub(super) fn learn_period(&mut self, reply: &Reply, reset_in: Option<Span>) {
        if let Some(period) = reply.window.period {
            self.period = span(period).max(1);
            self.period_from = if reply.window.period_configured {
                PeriodFrom::User
            } else {
                PeriodFrom::Server
            };
            return;
        }
        let form = reply.window.reset_form;
        let error = if form.from_date {
            2 * SECOND
        } else {
            reply.round_trip().clamp(MILLISECOND, SECOND / 2)
        };
        let assumed = self.period_from == PeriodFrom::Assumption;
        let telling = !reply.refused && reply.remaining() != reply.limit();
        self.resets_vary |=
            telling && reset_in.is_none_or(|reset| !assumed && reset.abs_diff(self.period) > error);
        let longest = match self.period_from {
            PeriodFrom::Assumption => 0,
            PeriodFrom::Resets => self.period,
            PeriodFrom::SlidingResets if self.resets_vary => self.period,
            _ => return,
        };
        let seen = match reply.retry_after.or(reset_in) {
            // A server that tells of its reset only in a refusal has let part of the period go by.
            Some(wait) if assumed && reply.explains_refusal() => {
                wait + reply.now.saturating_sub(self.steps.first())
            }
            _ => reset_in.unwrap_or(0),
        };
        if let period @ 1.. = seen.max(longest) {
            (self.period, self.period_from) = (period, PeriodFrom::Resets);
        }
    }

    /// Notices resets that never shorten although the window holds older calls, and none older
    /// than that one length.
    #[inline(never)]
    pub(super) fn learn_sliding(&mut self, reply: &Reply, remaining: u64, reset_in: Span) {
        // The reset is from now, and the call was counted some time after it was sent.
        let period = (reset_in + reply.round_trip())
            .min(reply.stated_reset().unwrap_or(reset_in))
            .max(1);
        let used = self.limit.saturating_sub(remaining);
        match self.period_from {
            PeriodFrom::SlidingResets => self.period = self.period.min(period),
            PeriodFrom::Resets
                if used > self.spent_within(3 * SECOND, reply.sent)
                    && used <= self.spent_within(self.period + SECOND, reply.sent) =>
            {
                (self.period, self.period_from) = (period, PeriodFrom::SlidingResets);
            }
            _ => {}
        }
    }
}
