//! What a reply does to a window in caution: the newest replaces the count.

use super::costs::Sample;
use super::{Reply, Window};
use crate::Dimension;
use crate::account::ask::{Basis, Mark};
use crate::account::time::{SECOND, Time};

/// What a reply suggests about whether room comes back before the reset.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    Gain,
    Hint,
    NoGain,
    /// More was spent than this account sent.
    Loss,
    Refusal,
}

impl Window {
    /// `low` is the ceiling that the reply proves.
    #[inline(never)]
    pub(super) fn follow(
        &mut self,
        reply: &Reply,
        mark: Mark,
        remaining: u64,
        low: u64,
        reset: Option<Time>,
    ) {
        self.unanswered(mark);
        let (limit, refill) = (self.limit, self.refill);
        let last = self.caution().and_then(|caution| caution.costs.last);
        let sign = self.sign(reply, mark, remaining, last);
        let Some(caution) = self.caution_mut().filter(|c| reply.serial > c.newest) else {
            return;
        };
        caution.newest = reply.serial;
        // A bucket's calls are many and large, so those that this one overtook matter.
        caution.heard = refill.map_or(mark.spent, |_| mark.landed + mark.charged);
        if let Some(sign) = sign {
            caution.note(sign, remaining);
        }
        let sample = Sample {
            serial: reply.serial,
            sent: reply.sent,
            spent: mark.spent,
            remaining,
            alone: mark.landed + mark.charged == mark.spent,
            reset,
        };
        if reply.refused {
            caution.costs.last = None;
        } else {
            (caution.costs).observe(sample, reply.stated, mark.charged, limit, refill);
        }
        let still_strict = matches!(sign, Some(Sign::Gain | Sign::Hint)) && refill.is_none();
        if still_strict || sign == Some(Sign::Loss) || caution.costs.understated() {
            self.doubt(false);
        }
        // A slow reply is far behind a bucket. The reserve covers the guess at what has refilled.
        let refilled = if self.relax_if_clean() {
            0
        } else {
            self.refilled_during(reply)
        };
        self.raise(low + refilled, reply.now);
        self.reset = reset.unwrap_or(0);
    }

    fn sign(
        &self,
        reply: &Reply,
        mark: Mark,
        remaining: u64,
        last: Option<Sample>,
    ) -> Option<Sign> {
        // Only a reply that cannot have overtaken the last is compared with it.
        let last = last.filter(|last| last.spent <= mark.landed);
        // A window that has just begun is far from empty, unless someone else filled it.
        let begun = reply.just_begun(self.period) != Some(false) && self.period > 4 * SECOND;
        let begun_full = mark.basis != Basis::Credit
            && begun
            && remaining
                < reply
                    .stated_reset()
                    .map_or(self.limit / 4 + 1, |_| self.limit - self.limit / 3)
            && (remaining > 0 || self.resets_vary);
        if let Some(last) =
            last.filter(|last| last.alone && last.spent + mark.charged == mark.spent)
        {
            let reset_passed = last.reset.is_some_and(|reset| reset <= reply.sent);
            let expected =
                last.remaining + u64::from(reset_passed && !begun_full && self.refill.is_none());
            let cost = if reply.refused { 0 } else { mark.charged };
            if self.dimension == Dimension::REQUESTS && remaining + cost < expected {
                return Some(Sign::Loss);
            }
        }
        if reply.refused {
            let reset = reply.stated_reset().unwrap_or(self.period / 4);
            let sooner = reply
                .retry_after
                .is_some_and(|wait| wait + 2 * SECOND < reset);
            return Some(if sooner { Sign::Hint } else { Sign::Refusal });
        }
        // Well before the reset, so that rounding does not explain a gain.
        let due = |last: &Sample| last.reset.unwrap_or(self.steps.first() + self.period);
        if let Some(last) = last.filter(|last| reply.now + 2 * SECOND < due(last)) {
            let gained = remaining + mark.charged > last.remaining
                && remaining < last.remaining + self.limit / 2;
            return (gained.then_some(Sign::Gain))
                .or((mark.basis == Basis::Probe).then_some(Sign::NoGain));
        }
        begun_full.then_some(Sign::Hint)
    }
}
