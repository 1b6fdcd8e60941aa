//! Cost that was admitted and has not landed yet.

use super::time::{MILLISECOND, Span, Time};

const TICK: Span = 1_500 * MILLISECOND;
const TICKS: usize = 3;

/// A call with no reply is taken to have been counted this long after it was sent, or up to one
/// tick later. Long enough for a TLS handshake and a lost packet; short enough that a hung or
/// cancelled call is hardly missed.
pub(super) const LANDING: Span = TICK * (TICKS as u64 - 1);

/// Cost in flight, by the tick in which it was sent: constant size at any concurrency.
#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Flights([u64; TICKS]);

impl Flights {
    pub(super) fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    pub(super) fn depart(&mut self, cost: u64) {
        self.0[0] += cost;
    }

    /// Takes out a call that was sent `age` ticks ago, and gives how much was still in flight.
    pub(super) fn arrive(&mut self, cost: u64, age: usize) -> u64 {
        let Some(slot) = self.0.get_mut(age) else {
            return 0;
        };
        let cost = cost.min(*slot);
        *slot -= cost;
        cost
    }

    /// Ages everything by one tick, and gives the cost that has now landed by time.
    pub(super) fn tick(&mut self) -> u64 {
        self.0.rotate_right(1);
        std::mem::take(&mut self.0[0])
    }

    /// When the oldest cost in flight lands, if no reply comes.
    pub(super) fn next_landing(&self, now: Time) -> Option<Time> {
        let age = self.0.iter().rposition(|&cost| cost > 0)?;
        Some((now / TICK + (TICKS - age) as u64) * TICK)
    }
}

/// The times of the ticks after `from` and up to `to` at which something can land.
pub(super) fn ticks(from: Time, to: Time) -> impl Iterator<Item = Time> {
    (1..=ticks_between(from, to) as u64).map(move |n| (from / TICK + n) * TICK)
}

pub(super) fn ticks_between(from: Time, to: Time) -> usize {
    if to.saturating_sub(from) <= to % TICK {
        return 0;
    }
    (to / TICK - from / TICK).min(TICKS as u64) as usize
}
