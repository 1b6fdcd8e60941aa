//! The count that one key has in one window.

use std::collections::VecDeque;
use std::time::Duration;

use crate::{Algorithm, ResetMeaning, Window};

/// The count that one key has in one window, as of the last [`Meter::advance`].
#[derive(Debug)]
pub(crate) struct Meter {
    pub(crate) window: Window,
    now: Duration,
    state: State,
}

#[derive(Debug)]
enum State {
    /// `end` is in the past while no window is open.
    Fixed { end: Duration, used: u64 },
    /// Each entry is a time of expiry and a cost.
    Log {
        entries: VecDeque<(Duration, u64)>,
        used: u64,
    },
    /// The level is in units times the period's nanoseconds, so that refills are exact.
    Bucket { level: u128 },
    Counter {
        end: Duration,
        previous: u64,
        current: u64,
    },
}

impl Meter {
    /// A meter with nothing spent.
    pub(crate) fn new(window: Window) -> Self {
        let end = Duration::ZERO;
        let state = match window.algorithm {
            Algorithm::Aligned | Algorithm::FirstCall => State::Fixed { end, used: 0 },
            Algorithm::SlidingLog => State::Log {
                entries: VecDeque::new(),
                used: 0,
            },
            Algorithm::TokenBucket => State::Bucket {
                level: scaled(window.limit, window.period),
            },
            Algorithm::SlidingCounter => State::Counter {
                end,
                previous: 0,
                current: 0,
            },
        };
        Self {
            window,
            now: Duration::ZERO,
            state,
        }
    }

    pub(crate) fn advance(&mut self, now: Duration) {
        let Window { limit, period, .. } = self.window;
        match &mut self.state {
            State::Fixed { end, used } if now >= *end => *used = 0,
            State::Log { entries, used } => {
                while let Some((_, cost)) = entries.pop_front_if(|(expiry, _)| *expiry <= now) {
                    *used -= cost;
                }
            }
            State::Bucket { level } => {
                let refill = scaled(limit, now.saturating_sub(self.now));
                *level = (*level + refill).min(scaled(limit, period));
            }
            State::Counter {
                end,
                previous,
                current,
            } if now >= *end => {
                *previous = if now < *end + period { *current } else { 0 };
                *current = 0;
                *end = next_multiple(now, period);
            }
            State::Fixed { .. } | State::Counter { .. } => {}
        }
        self.now = now;
    }

    pub(crate) fn remaining(&self) -> u64 {
        let Window { limit, period, .. } = self.window;
        let units = |scaled: u128| u64::try_from(scaled).unwrap_or(u64::MAX);
        match self.state {
            State::Fixed { used, .. } | State::Log { used, .. } => limit.saturating_sub(used),
            State::Bucket { level } => units(level / period.as_nanos()),
            State::Counter {
                end,
                previous,
                current,
            } => {
                let fading = scaled(previous, self.until(end)).div_ceil(period.as_nanos());
                limit.saturating_sub(current + units(fading))
            }
        }
    }

    /// Spends `cost`, which must not exceed what remains.
    pub(crate) fn charge(&mut self, cost: u64) {
        if cost == 0 {
            return;
        }
        let window_end = self.window_end();
        match &mut self.state {
            State::Fixed { end, used } => {
                *end = window_end;
                *used += cost;
            }
            State::Log { entries, used } => {
                entries.push_back((self.now + self.window.period, cost));
                *used += cost;
            }
            State::Bucket { level } => *level -= scaled(cost, self.window.period),
            State::Counter { current, .. } => *current += cost,
        }
    }

    /// The wait until `amount` remains, or the whole limit if that is less.
    pub(crate) fn wait_for(&self, amount: u64) -> Duration {
        let Window { limit, period, .. } = self.window;
        let amount = amount.min(limit);
        if self.remaining() >= amount {
            return Duration::ZERO;
        }
        let may_stay = limit - amount;
        match &self.state {
            State::Fixed { end, .. } => self.until(*end),
            State::Log { entries, used } => {
                let mut staying = *used;
                let last_to_go = match may_stay {
                    0 => entries.back(),
                    _ => entries.iter().find(|(_, cost)| {
                        staying -= cost;
                        staying <= may_stay
                    }),
                };
                last_to_go.map_or(Duration::ZERO, |(expiry, _)| self.until(*expiry))
            }
            State::Bucket { level } => {
                Duration::from_nanos_u128((scaled(amount, period) - level).div_ceil(limit.into()))
            }
            &State::Counter {
                end,
                previous,
                current,
            } => {
                let (gone_at, fading, room) = match may_stay.checked_sub(current) {
                    Some(room) => (end, previous, room),
                    None => (end + period, current, may_stay),
                };
                let early = Duration::from_nanos_u128(scaled(room, period) / u128::from(fading));
                self.until(gone_at).saturating_sub(early)
            }
        }
    }

    /// The wait that a reset header with this meaning states.
    pub(crate) fn reset(&self, meaning: ResetMeaning) -> Duration {
        match (meaning, &self.state) {
            (ResetMeaning::WindowOver, State::Fixed { .. } | State::Counter { .. }) => {
                self.until(self.window_end())
            }
            (ResetMeaning::SlotFree, _) | (ResetMeaning::WindowOver, State::Log { .. }) => {
                self.wait_for(self.remaining() + 1)
            }
            (ResetMeaning::Full | ResetMeaning::WindowOver, _) => self.wait_for(self.window.limit),
        }
    }

    /// The end of the fixed window that a call would now fall in.
    fn window_end(&self) -> Duration {
        match self.state {
            State::Fixed { end, .. } if end > self.now => end,
            _ if self.window.algorithm == Algorithm::FirstCall => self.now + self.window.period,
            _ => next_multiple(self.now, self.window.period),
        }
    }

    fn until(&self, time: Duration) -> Duration {
        time.saturating_sub(self.now)
    }
}

fn scaled(units: u64, span: Duration) -> u128 {
    u128::from(units) * span.as_nanos()
}

fn next_multiple(now: Duration, period: Duration) -> Duration {
    Duration::from_nanos_u128((now.as_nanos() + 1).next_multiple_of(period.as_nanos()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_appears_at_the_advertised_time_and_no_sooner() {
        use Algorithm::{Aligned, FirstCall, SlidingCounter, SlidingLog, TokenBucket};
        let mut rng = fastrand::Rng::with_seed(1);
        for algorithm in [Aligned, FirstCall, SlidingLog, TokenBucket, SlidingCounter] {
            let mut meter = Meter::new(Window::new(algorithm, 13, Duration::from_secs(7)));
            let mut now = Duration::ZERO;
            let mut waits = 0;
            for _ in 0..500 {
                now += Duration::from_micros(rng.u64(..900_000));
                meter.advance(now);
                let cost = rng.u64(1..=5);
                if let Some(almost) = meter.wait_for(cost).checked_sub(Duration::from_nanos(1)) {
                    meter.advance(now + almost);
                    assert!(meter.remaining() < cost, "{meter:?}");
                    now += almost + Duration::from_nanos(1);
                    meter.advance(now);
                    waits += 1;
                }
                assert!(meter.remaining() >= cost, "{meter:?}");
                meter.charge(cost);
            }
            assert!(waits > 50, "{algorithm:?} waited only {waits} times");
        }
    }
}
