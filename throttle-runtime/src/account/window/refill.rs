//! Recognising a token bucket by its replies.
//!
//! A bucket's reset is the time to refill what is used, so `used / reset` is the same in every
//! reply. In a window that ratio climbs with each call. Each reply bounds the ratio, given
//! rounding, and the server is a bucket for as long as one rate fits all the bounds.

use super::{Reply, Window};
use crate::account::pacer::{Rate, real};
use crate::account::time::{MILLISECOND, MINUTE, SECOND, Span};
use crate::reading::Refill;

/// Replies that must agree before a server that gives no other sign counts as a bucket.
const AGREEMENT: u8 = 4;
/// The same, once a reply has disagreed.
const RENEWED_AGREEMENT: u8 = 24;
/// A server that gives no other sign is no longer tested once this many replies have disagreed.
const MAX_REFUTATIONS: u8 = 3;
/// Bounds this close are tight. A window cannot fit them again with this much more used.
const TIGHT: f32 = 1.5;

#[derive(Clone, Copy)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct RefillBounds {
    low: f32,
    high: f32,
    /// The least used in a reply with tight bounds.
    least_used: f32,
    agreed: u8,
    refutations: u8,
}

impl Window {
    #[inline]
    pub(super) fn may_be_bucket(&self, reply: &Reply) -> bool {
        self.bounds.refutations <= MAX_REFUTATIONS
            || self.refill.is_some()
            || reply.window.refill != Refill::Unknown
    }

    /// Starts, adjusts or stops pacing the window as a token bucket. What was spent carries over.
    #[inline(never)]
    pub(super) fn learn_refill(&mut self, reply: &Reply, remaining: u64) {
        let Some(used) = self
            .limit
            .checked_sub(remaining)
            .filter(|_| self.limit_stated)
        else {
            return;
        };
        let rate = match (reply.window.refill, reply.stated_reset()) {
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
                    error += SECOND + reply.round_trip();
                }
                self.bounds.observe(used, remaining == 0, reset, error);
                (self.bounds).rate(used, hint == Refill::Continuous || self.refill.is_some())
            }
        };
        // A slightly better bound is not worth recounting the bucket for.
        let close = |(new, old): (Rate, Rate)| (old.0..old.0 * 1.002).contains(&new.0);
        if rate != self.refill && !rate.zip(self.refill).is_some_and(close) {
            let ceiling = self.ceiling(reply.now);
            self.refill = rate;
            self.set_ceiling(ceiling, reply.now);
        }
    }
}

impl Default for RefillBounds {
    fn default() -> Self {
        Self {
            low: 0.0,
            high: f32::MAX,
            least_used: f32::MAX,
            agreed: 0,
            refutations: 0,
        }
    }
}

impl RefillBounds {
    /// Takes in one reply, whose `reset` may be off by `error` either way. An `empty` bucket may
    /// be overdrawn, so that more is used than the reply shows.
    fn observe(&mut self, used: u64, empty: bool, reset: Span, error: Span) {
        let used = real(used) as f32;
        let low = (used - 1.0) / real(reset + error) as f32;
        let high = match reset.checked_sub(error) {
            Some(least @ 1..) if !empty => used / real(least) as f32,
            _ => f32::MAX,
        };
        if low > self.high || high < self.low {
            *self = Self {
                refutations: self.refutations.saturating_add(1),
                ..Self::default()
            };
        }
        self.low = self.low.max(low);
        self.high = self.high.min(high);
        if high <= TIGHT * low {
            self.least_used = self.least_used.min(used);
        }
        self.agreed = self.agreed.saturating_add(1);
    }

    /// A rate that the server surely refills at, if it is a bucket. `expected` says that it is
    /// already taken for one, or that its header names suggest so.
    fn rate(&self, used: u64, expected: bool) -> Option<Rate> {
        let needed = if self.refutations > 0 {
            RENEWED_AGREEMENT
        } else {
            AGREEMENT
        };
        let shown = self.agreed >= needed
            && self.high <= 1.25 * self.low
            && real(used) as f32 > TIGHT * self.least_used + 1.0;
        let believed = expected && (self.refutations == 0 || self.agreed >= needed);
        (self.low > 0.0 && self.high < f32::MAX && (shown || believed)).then_some(Rate(self.low))
    }
}
