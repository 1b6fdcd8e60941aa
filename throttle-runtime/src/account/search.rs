//! Finding a rate from refusals that no header explains.
//!
//! A cycle runs from the first accepted call after one pause to the first after the next. The
//! server is at its limit at both ends, so the calls accepted over a cycle give its rate. The first
//! cycle only widens slowly, to be measured. Later ones are spaced just under the measured rate,
//! and probe upwards along a cubic curve: flat at first, steep if nothing stops it.

use super::ask::Block;
use super::flights::{Flights, LANDING};
use super::pacer::{Pacer, Rate};
use super::time::{SECOND, Span, Time};
use crate::Reason;

/// The share of the measured rate at which a cycle starts.
const START: f32 = 0.96;
/// The curve passes the measured rate after about three units of calls, and doubles it after eight.
const GROWTH: f32 = 0.002;
/// At this many times the measured rate with no refusal, the limit is taken to be gone.
const GONE: f32 = 1024.0;
/// Fewer calls than this between refusals may be chance, until it has happened a few times.
const SAMPLE: u64 = 8;
const CHANCES: u8 = 3;

#[derive(Clone)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Search {
    start: Time,
    accepted: u64,
    /// How many cycles `accepted` covers.
    cycles: u8,
    curve: Option<Curve>,
    pacer: Pacer,
}

#[derive(Clone, Copy)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
struct Curve {
    measured: Rate,
    /// The number of calls that the curve is drawn in: more for a better measurement.
    unit: f32,
    /// The server kept up with this rate for a while.
    held: bool,
    /// The calls and the time that a short cycle is pooled with.
    calls: f32,
    span: f32,
}

impl Search {
    pub(super) fn new(start: Time) -> Self {
        Self {
            start,
            accepted: 0,
            cycles: 1,
            curve: None,
            pacer: Pacer::default(),
        }
    }

    pub(super) fn rate(&self) -> Option<Rate> {
        Some(self.curve?.rate_after(self.accepted as f32))
    }

    /// Counts an accepted call, and says whether there still seems to be a limit.
    pub(super) fn accept(&mut self) -> bool {
        self.accepted += 1;
        (self.curve.zip(self.rate())).is_none_or(|(curve, rate)| rate.0 < GONE * curve.measured.0)
    }

    pub(super) fn block(&self, flights: &Flights, now: Time) -> Option<Block> {
        let Some(rate) = self.rate() else {
            let wide = flights.total() > self.accepted / 8;
            return flights.next_landing(now).filter(|_| wide).map(Block::reply);
        };
        let time = self.pacer.earliest(now, rate, 1 + rate.timer_slack(), 1);
        (time > now).then(|| Block::firm(time, Reason::Spacing))
    }

    /// Counts a call that goes now and that only the spacing held back after `free_since`.
    pub(super) fn charge(&mut self, free_since: Time, now: Time) {
        // Time in which nobody called says nothing about the server.
        let idle = now.saturating_sub(free_since.max(self.pacer.full_at()));
        if idle > 4 * LANDING {
            match self.curve {
                Some(_) => self.start += idle,
                None => *self = Self::new(now),
            }
        }
        if let Some(rate) = self.rate() {
            self.pacer.spend(now, rate, 1);
        }
    }

    /// Ends a cycle whose last pause lasted `paused`, and starts the next.
    pub(super) fn resume(&mut self, now: Time, paused: Span) {
        if self.curve.is_none() && self.accepted < SAMPLE && self.cycles < CHANCES {
            self.cycles += 1;
            return;
        }
        let calls = self.accepted.max(1) as f32;
        let span = now.saturating_sub(self.start).max(1) as f32;
        let curve = match self.curve {
            Some(old) => old.next(calls, span, paused as f32),
            None => Curve::first(calls, span, self.cycles),
        };
        *self = Self {
            curve: Some(curve),
            pacer: Pacer::owing(now, curve.measured, 1),
            ..Self::new(now)
        };
    }
}

impl Curve {
    /// Pauses are whole seconds, so a measure over a few seconds, or over several tiny `cycles`,
    /// is low. The curve then leaves it sooner.
    fn first(calls: f32, span: f32, cycles: u8) -> Self {
        let haste = cycles * cycles + u8::from(span < 5.0 * SECOND as f32);
        Self {
            measured: Rate(calls / span),
            unit: calls / f32::from(haste),
            held: false,
            calls,
            span,
        }
    }

    fn rate_after(self, calls: f32) -> Rate {
        Rate(self.measured.0 * (START + GROWTH * (calls / self.unit).powi(3)))
    }

    /// The curve that follows a cycle of `calls` in `span`, of which `paused` was the pause.
    fn next(self, calls: f32, span: f32, paused: f32) -> Self {
        let reached = self.rate_after(calls).0;
        if calls < 2.0 * self.unit {
            // The rate was too high. A short cycle is a rough measure, so it is pooled.
            let (calls, span) = (calls + self.calls / 2.0, span + self.span / 2.0);
            // The pause may have been longer than needed, so one cycle lowers it only so far.
            let least = self.measured.0 * if self.held { 0.88 } else { 0.0 };
            let measured = (calls / span).max(least).min(reached);

            return Self {
                measured: Rate(measured),
                held: false,
                calls,
                span,
                ..self
            };
        }
        // The curve has found the limit. Go back to a rate that held, and leave it more slowly:
        // slowly enough that refusals are rare and the time in pauses is small.
        let measured = self.rate_after((calls - self.unit.max(2.0)).max(0.0)).0;
        let patient = (2.0 * measured * paused).max(64.0).max(self.unit);
        let unit = (16.0 * self.unit).min(patient);
        let average = (calls / span).max(0.7 * measured);
        let calls = calls.min(2.0 * unit);
        Self {
            measured: Rate(measured),
            unit,
            held: true,
            calls,
            span: calls / average,
        }
    }
}
