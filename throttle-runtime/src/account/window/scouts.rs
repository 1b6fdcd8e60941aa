//! What a window learns from how its scouts fare, and from refusals.

use super::follow::Sign;
use super::{PeriodFrom, Reply, Resets, Window};
use crate::Dimension;
use crate::account::ask::{Basis, Mark};
use crate::account::time::{SECOND, Span};

impl Window {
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

    /// Takes in a scout's reply, or a refusal.
    #[cold]
    pub(super) fn judge(&mut self, reply: &Reply, mark: Mark, remaining: u64) {
        let refused = reply.explains_refusal();
        let at_reset = mark.basis == Basis::Reset;
        self.failed_scouts = match (refused, mark.basis) {
            (true, Basis::Credit) => self.failed_scouts.max(1),
            (true, _) => self.failed_scouts.saturating_add(1),
            (false, Basis::Probe)
                if remaining == 0
                    && self.period_from == PeriodFrom::Assumption
                    && self.caution().is_none() =>
            {
                self.failed_scouts.saturating_add(1)
            }
            (false, _) => 0,
        };
        let nearly = reply.stated_reset().is_some_and(|reset| reset <= SECOND);
        if refused && at_reset && nearly && !self.resets_late {
            self.resets_late = true;
            return;
        }
        if refused && mark.basis != Basis::Probe && mark.charged > 0 {
            self.doubt(true);
        }
        // A window that used to end wholly gave next to nothing and has a whole period to run again,
        // yet its calls are not new: the server still counts the last one.
        if at_reset
            && self.resets == Resets::Whole
            && self.resets_vary
            && remaining < self.limit / 4
            && reply.just_begun(self.period) == Some(true)
            && self.limit.saturating_sub(remaining)
                > self.spent_within(self.period / 8 + 2 * SECOND, reply.sent) + self.limit / 4
        {
            self.doubt(true).note(Sign::Hint, remaining);
        }

        let reserve = self
            .caution()
            .map(|caution| self.base_reserve(caution, mark.charged));
        let probed = reserve.filter(|_| mark.basis == Basis::Probe);
        if at_reset || probed.is_some() {
            let whole = remaining + mark.charged > self.limit / 2;
            self.resets = if whole {
                Resets::Whole
            } else {
                Resets::Partial
            };
        }
        if let (Some(reserve), Some(caution)) = (probed, self.caution_mut()) {
            caution.note_probe(refused || remaining < reserve);
        }
    }
}
