//! The calls sent since nothing was last in flight.
//!
//! Once each has had its reply, one of those replies was the last that the server counted, so the
//! least that they showed remaining is really left. That hands back calls that were free, or
//! cheaper than stated. A round with a lost reply never ends, and the next one takes its place.

#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Round {
    pub(super) number: u16,
    unanswered: u32,
    least_remaining: u64,
}

impl Round {
    pub(super) fn depart(&mut self, all_landed: bool) {
        if all_landed {
            *self = Self {
                number: self.number.checked_add(1).unwrap_or(1),
                unanswered: 0,
                least_remaining: u64::MAX,
            };
        }
        self.unanswered = self.unanswered.saturating_add(1);
    }

    /// Takes in the reply to a call of round `number`. The last one gives what is surely left.
    pub(super) fn answer(&mut self, number: u16, remaining: u64) -> Option<u64> {
        if number != self.number {
            return None;
        }
        self.unanswered = self.unanswered.checked_sub(1)?;
        self.least_remaining = self.least_remaining.min(remaining);
        (self.unanswered == 0).then_some(self.least_remaining)
    }

    pub(super) fn is_open(&self) -> bool {
        self.unanswered > 0
    }

    /// Keeps the round from ending, because something was spent that no reply will show.
    pub(super) fn spoil(&mut self) {
        self.least_remaining = 0;
    }
}
