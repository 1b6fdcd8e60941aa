//! Pauses after refusals, and the rate learned from refusals that no header explains.
//!
//! A cycle runs from the first accepted call after one pause to the first after the next. The
//! server is at its limit at both ends, so the calls accepted over a cycle give its rate. The first
//! cycle only widens slowly, to be measured. Later ones are spaced just under the measured rate,
//! and probe upwards along a cubic curve: flat at first, steep if nothing stops it.

use super::ask::Block;
use super::flights::{Flights, LANDING};
use super::pacer::{Pacer, Rate};
use super::time::{MINUTE, SECOND, Span, Time};
use crate::Reason;

/// The share of the measured rate at which a cycle starts.
const START: f32 = 0.96;
/// The curve passes the measured rate after about three units of calls, and doubles it after eight.
const GROWTH: f32 = 0.002;
/// At this many times the measured rate with no refusal, the limit is taken to be gone.
const GONE: f32 = 64.0;

#[derive(Clone, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Backoff {
    pub(super) until: Time,
    /// The account's number of calls when the pause began. Their replies are old news.
    pub(super) paused_at: u64,
    /// Pauses in a row.
    strikes: u8,
    /// The pause is for a refusal that no window explains.
    unexplained: bool,
    cycle: Option<Cycle>,
    learned: Option<Learned>,
}

#[derive(Clone, Copy)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
struct Cycle {
    start: Time,
    accepted: u64,
    /// Callers were idle for part of it, so it measures them and not the server.
    idle: bool,
}

#[derive(Clone, Copy)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
struct Learned {
    measured: Rate,
    /// What it was measured over.
    calls: u64,
    span: Span,
    /// The number of calls that the curve is drawn in: more for a better measurement.
    unit: u64,
    pacer: Pacer,
}

impl Backoff {
    /// Pauses for `wait`, or with none for longer each time. `serial` is the refused call's.
    pub(super) fn pause(&mut self, wait: Option<Span>, serial: u64, calls: u64, now: Time) {
        let news = serial > self.paused_at;
        if news {
            self.paused_at = calls;
            self.strikes = self.strikes.saturating_add(1);
        }
        let least = self
            .rate()
            .map_or(0, |rate| rate.span_of(1))
            .clamp(SECOND, MINUTE);
        let fallback = (least << (self.strikes.clamp(1, 7) - 1)).min(MINUTE);
        if let Some(wait) = wait.or(news.then_some(fallback)) {
            self.until = self.until.max(now + wait);
        }
    }

    pub(super) fn note_unexplained(&mut self) {
        self.unexplained = true;
    }

    /// Takes in a call that the server did not refuse.
    pub(super) fn accept(&mut self, serial: u64, sent: Time) {
        if serial > self.paused_at
            && std::mem::take(&mut self.strikes) > 0
            && std::mem::take(&mut self.unexplained)
        {
            self.measure(sent);
        }
        if let Some(cycle) = &mut self.cycle {
            cycle.accepted += 1;
        }
        if self.growth() > GONE {
            (self.cycle, self.learned) = (None, None);
        }
    }

    pub(super) fn block(&self, flights: &Flights, now: Time) -> Option<Block> {
        if self.until > now {
            return Some(Block::firm(self.until, Reason::Paused));
        }
        if let (Some(learned), Some(rate)) = (self.learned, self.rate()) {
            let time = learned.pacer.earliest(now, rate, 1 + rate.timer_slack(), 1);
            return (time > now && self.strikes == 0).then(|| Block::firm(time, Reason::Spacing));
        }
        let wide = flights.total() > self.cycle?.accepted / 4;
        flights.next_landing(now).filter(|_| wide).map(Block::reply)
    }

    /// Counts a call that goes now, the last having gone at `last_sent`.
    pub(super) fn charge(&mut self, last_sent: Time, now: Time) {
        let mut free_since = self.until.max(last_sent);
        if let (Some(rate), Some(learned)) = (self.rate(), &mut self.learned) {
            free_since = free_since.max(learned.pacer.full_at());
            learned.pacer.spend(now, rate, 1);
        }
        if let Some(cycle) = &mut self.cycle {
            cycle.idle |= now > free_since + 4 * LANDING;
        }
    }

    pub(super) fn has_learned(&self) -> bool {
        self.learned.is_some()
    }

    fn measure(&mut self, now: Time) {
        let reached = self.rate();
        let next = Cycle {
            start: now,
            accepted: 0,
            idle: false,
        };
        let Some(cycle) = self.cycle.replace(next) else {
            return;
        };
        if cycle.idle {
            return self.learned = None;
        }
        let (mut calls, mut span) = (cycle.accepted, now.saturating_sub(cycle.start));
        let (mut least, mut most, mut unit) = (0.0, f32::MAX, calls.max(8));
        if let (Some(old), Some(reached)) = (self.learned, reached) {
            unit = old.unit.max(calls / 3).min(old.unit.max(64));
            if calls >= 3 * old.unit {
                // Most of a long cycle ran below the rate that ended it.
                least = 0.8 * reached.0;
            } else if calls < old.unit {
                // A short cycle is a rough measure, so it is pooled with what came before.
                calls += old.calls / 2;
                span += old.span / 2;
                most = reached.0;
            }
        }
        let measured = Rate(Rate::new(calls, span).0.max(least).min(most));
        self.learned = Some(Learned {
            measured,
            calls,
            span,
            unit,
            pacer: Pacer::owing(now, measured, 1),
        });
    }

    fn growth(&self) -> f32 {
        match (self.cycle, self.learned) {
            (Some(cycle), Some(learned)) => {
                START + GROWTH * (cycle.accepted as f32 / learned.unit as f32).powi(3)
            }
            _ => 1.0,
        }
    }

    fn rate(&self) -> Option<Rate> {
        Some(Rate(self.learned?.measured.0 * self.growth()))
    }
}
