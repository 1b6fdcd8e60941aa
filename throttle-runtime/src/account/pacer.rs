//! A governor limiter whose one number lives in the account.

use std::cell::Cell;
use std::num::NonZeroU32;
use std::time::Duration;

use governor::clock::Clock;
use governor::middleware::NoOpMiddleware;
use governor::nanos::Nanos;
use governor::state::{NotKeyed, StateStore};
use governor::{Quota, RateLimiter};

use super::time::{LONGEST, MILLISECOND, Span, Time};

/// An amount per nanosecond. Always above zero.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Rate(pub(super) f32);

impl Rate {
    pub(super) fn new(amount: u64, span: Span) -> Self {
        Self((real(amount.max(1)) / real(span.max(1))) as f32)
    }

    pub(super) fn span_of(self, amount: u64) -> Span {
        whole(real(amount) / f64::from(self.0)).min(LONGEST)
    }

    /// What accrues in `span`, rounded up.
    pub(super) fn amount_in(self, span: Span) -> u64 {
        whole(real(span) * f64::from(self.0) + 0.999)
    }

    /// The smallest burst that keeps this rate although timers fire a few milliseconds late.
    pub(super) fn timer_slack(self) -> u64 {
        self.amount_in(5 * MILLISECOND).saturating_sub(1)
    }
}

/// Counts and spans are far below 2^63, and processors convert signed numbers in one step.
pub(super) fn real(number: u64) -> f64 {
    number.cast_signed() as f64
}

pub(super) fn whole(number: f64) -> u64 {
    (number as i64).max(0).cast_unsigned()
}

/// The time at which a token bucket is full again: governor's theoretical arrival time.
#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Pacer {
    full_at: Time,
}

impl Pacer {
    /// When a bucket of size `burst` holds `amount`, or is full. Spends nothing.
    pub(super) fn earliest(self, now: Time, rate: Rate, burst: u64, amount: u64) -> Time {
        // A cell is a slice of refill time, so that any quota fits governor's 32-bit counts.
        let capacity = rate.span_of(burst);
        let shift = (Span::BITS - capacity.leading_zeros()).saturating_sub(u32::BITS);
        let cells = |span: Span| NonZeroU32::new((span >> shift) as u32);
        let (Some(quota), Some(capacity), Some(wanted)) = (
            Quota::with_period(Duration::from_nanos(1 << shift)),
            cells(capacity),
            cells(rate.span_of(amount.min(burst))),
        ) else {
            return now;
        };
        let limiter = RateLimiter::<_, _, _, NoOpMiddleware<Nanos>>::new(
            quota.allow_burst(capacity),
            self,
            Stopped(Cell::new(0)),
        );
        // The limiter counts from the time at which it was built.
        limiter.clock().0.set(now);
        match limiter.check_n(wanted) {
            Ok(Err(not_until)) => not_until.earliest_possible().as_u64(),
            _ => now,
        }
    }

    /// Takes `amount` out, even if that overdraws the bucket.
    pub(super) fn spend(&mut self, now: Time, rate: Rate, amount: u64) {
        self.full_at = (self.full_at.max(now) + rate.span_of(amount)).min(now + LONGEST);
    }

    /// How far the bucket is from full.
    pub(super) fn debt(self, now: Time, rate: Rate) -> u64 {
        rate.amount_in(self.full_at.saturating_sub(now))
    }

    pub(super) fn owing(now: Time, rate: Rate, debt: u64) -> Self {
        Self {
            full_at: now + rate.span_of(debt),
        }
    }

    pub(super) fn full_at(self) -> Time {
        self.full_at
    }
}

/// The new state is dropped: a call is charged only once every window has agreed to it.
impl StateStore for Pacer {
    type Key = NotKeyed;

    fn measure_and_replace<T, F, E>(&self, _: &NotKeyed, decide: F) -> Result<T, E>
    where
        F: Fn(Option<Nanos>) -> Result<(T, Nanos), E>,
    {
        decide(Some(Nanos::new(self.full_at))).map(|(outcome, _)| outcome)
    }
}

struct Stopped(Cell<Time>);

impl Clock for Stopped {
    type Instant = Nanos;

    fn now(&self) -> Nanos {
        Nanos::new(self.0.get())
    }
}
