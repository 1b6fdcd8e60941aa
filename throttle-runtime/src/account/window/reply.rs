//! One window of one reply, with what is known of its call.

use crate::WindowReading;
use crate::account::ask::MAX_COUNT;
use crate::account::time::{MILLISECOND, SECOND, Span, Time, span};

pub(in crate::account) struct Reply<'a> {
    pub(in crate::account) window: &'a WindowReading,
    /// The reply tells of no other window.
    pub(in crate::account) alone: bool,
    /// The call's cost in the window's dimension, if it stated one.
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
    /// Whether the call was refused and this window had no room for it.
    pub(in crate::account) fn explains_refusal(&self) -> bool {
        let cost = self.stated.unwrap_or(1).max(1);
        self.refused && self.window.remaining.is_some_and(|left| left < cost)
    }

    pub(super) fn limit(&self) -> Option<u64> {
        self.window.limit.map(|limit| limit.min(MAX_COUNT))
    }

    pub(super) fn remaining(&self) -> Option<u64> {
        self.window.remaining.map(|left| left.min(MAX_COUNT))
    }

    pub(super) fn round_trip(&self) -> Span {
        self.now.saturating_sub(self.sent)
    }

    pub(super) fn stated_reset(&self) -> Option<Span> {
        self.window.reset_in.map(span)
    }

    /// The wait until the reset, with what margin it needs. A server that is `late` rounds down.
    pub(super) fn reset_in(&self, late: bool) -> Option<Span> {
        let form = self.window.reset_form;
        let mut reset = self.stated_reset()?;
        // Nothing is left and the reset is now: it is within its own rounding.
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

    /// Whether the reset may be no more than the time of the reply, rounded up.
    pub(super) fn resets_now(&self) -> bool {
        let rounding = if self.window.reset_form.from_date {
            SECOND
        } else {
            0
        };
        self.stated_reset().is_some_and(|reset| reset <= rounding)
    }

    /// Whether the reset says that a window of this period has only just begun.
    pub(super) fn just_begun(&self, period: Span) -> Option<bool> {
        self.stated_reset().map(|reset| reset > period - period / 8)
    }
}
