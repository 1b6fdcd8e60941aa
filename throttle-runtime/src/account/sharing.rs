//! What a store needs in order to keep a copy of an account, and to join two copies again.

use super::time::Span;
use super::window::Source;
use super::{Account, MAX_WINDOWS, Ticket};

/// The point at which an account was copied.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) struct Fork {
    epoch: u64,
    calls: u64,
}

impl Account {
    /// Makes this copy an account of its own, whose next call goes alone.
    pub(crate) fn fork(&mut self, epoch: u64) -> Fork {
        self.must_scout = true;
        Fork {
            epoch: std::mem::replace(&mut self.epoch, epoch),
            calls: self.calls,
        }
    }

    /// Holds calls until those that are on their way have arrived, `span` from now. Their replies
    /// may have gone to a copy that is lost, so they are landed as of then.
    pub(crate) fn await_arrivals(&mut self, span: Span) {
        self.pause(span);
        while self.flights.total() > 0 {
            self.tick(self.now + span);
        }
    }

    /// The ticket as this account's own, if it was issued before the fork.
    pub(crate) fn inherit(&self, fork: Option<Fork>, mut ticket: Ticket) -> Ticket {
        if fork.is_some_and(|fork| fork.epoch == ticket.epoch && ticket.serial <= fork.calls) {
            ticket.epoch = self.epoch;
        }
        ticket
    }

    /// Charges for a like call by each of `others` processes, as far as there is room.
    pub(crate) fn charge_others(&mut self, ticket: &Ticket, others: u64) {
        for window in &mut self.windows {
            let cost = ticket.mark(window.id).map_or(0, |mark| mark.charged);
            // Each reply hands this back, though it does not show all that the others have sent.
            let others = match window.source {
                Source::Announced if others > 0 => 2 * others + 1,
                _ => others,
            };
            match (cost * others).min(window.room(self.now)) {
                0 => {}
                cost => window.surcharge(cost, self.now),
            }
        }
    }

    /// Takes from `other` what no reply will tell again: the holds on its buckets, and the user's
    /// limits, which stay at least as tight.
    pub(crate) fn tighten(&mut self, other: &Self) {
        for theirs in other.windows.iter().filter(|w| w.held_until() > other.now) {
            let name = (theirs.bucket, theirs.dimension, theirs.limit);
            let windows = self.windows.iter_mut();
            for ours in windows.filter(|w| (w.bucket, w.dimension, w.limit) == name) {
                ours.hold(self.now + (theirs.held_until() - other.now));
            }
        }
        let users = other.windows.iter();
        for theirs in users.filter(|window| window.source != Source::Announced) {
            let name = (theirs.source, theirs.dimension, theirs.period);
            let mut windows = self.windows.iter_mut();
            if let Some(ours) = windows.find(|w| (w.source, w.dimension, w.period) == name) {
                match ours.room(self.now).saturating_sub(theirs.room(other.now)) {
                    0 => {}
                    cost => ours.surcharge(cost, self.now),
                }
            } else if self.windows.len() < MAX_WINDOWS {
                let limit = super::Limit {
                    dimension: theirs.dimension,
                    amount: theirs.limit,
                    period: theirs.period,
                };
                self.add_limit(theirs.source, limit);
                return self.tighten(other);
            }
        }
    }
}
