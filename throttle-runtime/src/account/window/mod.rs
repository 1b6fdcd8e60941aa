//! One limit over one period: its running totals and its ceiling.
//!
//! `spent` is all cost ever admitted, and a call may go while `spent + cost <= ceiling`. The
//! ceiling never exceeds what the server is known to allow. Replies raise it (`observe`), as do
//! the passing of a period (`steps`) and, for a token bucket, governor's refill.

mod admit;
mod caution;
mod costs;

mod follow;
mod observe;
mod policy;
mod refill;
mod reply;
mod scouts;

mod round;
mod steps;

pub(super) use admit::Turn;
pub(super) use reply::Reply;

use self::caution::Caution;
use self::refill::RefillBounds;
use self::round::Round;
use self::steps::Steps;
use super::ask::{Limit, Mark};
use super::flights::Flights;
use super::pacer::{Pacer, Rate};
use super::time::{MINUTE, Span, Time, until};
use crate::reading::Bucket;
use crate::{Confidence, Dimension, WindowStatus};

#[derive(Clone)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(super) struct Window {
    pub(super) id: u32,
    pub(super) source: Source,
    pub(super) dimension: Dimension,
    pub(super) bucket: Option<Bucket>,
    pub(super) family: u32,
    /// If not stated, the most that the window has been seen to hold.
    pub(super) limit: u64,
    pub(super) limit_stated: bool,
    pub(super) period: Span,
    pub(super) period_from: PeriodFrom,

    spent: u64,
    flights: Flights,
    /// Unused while `refill` is set: `pacer` then holds it.
    ceiling: u64,
    /// `spent` when the ceiling was last raised. Only later calls can show it to be too high.
    raised_at: u64,
    /// When the server has said that it allows more than the ceiling; 0 if it has not.
    reset: Time,
    round: Round,
    /// The first calls stop at this total until they have landed, in case each costs several.
    trial: u64,
    steps: Steps,

    /// Set while the server is taken for a token bucket.
    refill: Option<Rate>,
    pacer: Pacer,
    bounds: RefillBounds,

    /// Replies carry `remaining`.
    reports: bool,
    resets: Resets,
    /// A scout was refused within a second of a reset, so the server rounds them down.
    resets_late: bool,
    /// Resets have differed in length, so they do not count from the newest call.
    resets_vary: bool,
    /// The last reply counted nothing older than the period, so an estimated one may be right.
    period_fits: bool,
    /// Scouts in a row that found no room, or were told nothing of this window.
    failed_scouts: u8,
    rare: Option<Box<Rare>>,
}

/// State that most windows never need, kept out of line to keep accounts small.
#[derive(Clone, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
struct Rare {
    caution: Option<Caution>,
    /// How often caution has been contested anew.
    contests: u8,
    spacer: Pacer,
    /// Nothing goes before this, whatever the count says.
    held_until: Time,
    /// The account's number of calls when the limit last changed.
    changed_at: u64,
}

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Source {
    Announced,
    /// From `limits`: holds until the server announces its own.
    Configured,
    /// From `set_limit`: holds regardless.
    Cap,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum PeriodFrom {
    /// The default window.
    Assumption,
    /// The longest reset seen, which may be less than the period.
    Resets,
    /// The one length that every reset has, as each counts from the newest call of a sliding log.
    SlidingResets,
    User,
    Server,
}

/// What the last scout found when a reset had passed.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
enum Resets {
    Untried,
    /// Most of the limit: the window was over.
    Whole,
    /// A little room: a slot had come free.
    Partial,
}

impl Window {
    /// A window with all of `limit` left.
    pub(super) fn new(id: u32, source: Source, limit: Limit) -> Self {
        Self {
            id,
            source,
            dimension: limit.dimension,
            bucket: None,
            family: 0,
            limit: limit.amount,
            limit_stated: true,
            period: limit.period,
            period_from: PeriodFrom::User,
            spent: 0,
            flights: Flights::default(),
            ceiling: limit.amount,
            raised_at: 0,
            reset: 0,
            round: Round::default(),
            trial: 0,
            steps: Steps::default(),
            refill: None,
            pacer: Pacer::default(),
            bounds: RefillBounds::default(),
            reports: false,
            resets: Resets::Untried,
            resets_late: false,
            resets_vary: false,
            period_fits: true,
            failed_scouts: 0,
            rare: None,
        }
    }

    /// Counts cost that was sent before the window was known, and may not have landed.
    pub(super) fn carry(&mut self, cost: u64) {
        self.spent += cost;
        self.flights.depart(cost);
    }

    /// Changes a limit of the user's, keeping what was spent.
    pub(super) fn restate(&mut self, limit: u64) {
        self.limit = limit;
        self.ceiling = limit + self.steps.freed;
    }

    /// Lands the calls that have been out too long, at one tick of the clock.
    pub(super) fn tick(&mut self, at: Time) {
        let landed = self.landed();
        let cost = self.flights.tick();
        if cost > 0 {
            self.record_landing(cost, landed, at);
        }
    }

    /// Lands a call that has had its reply.
    pub(super) fn land(&mut self, mark: Mark, age: usize, now: Time) {
        let landed = self.landed();
        let cost = self.flights.arrive(mark.charged, age);
        if cost > 0 || self.source == Source::Announced {
            self.record_landing(cost, landed, now);
        }
    }

    /// Charges cost that the server has counted already.
    pub(super) fn surcharge(&mut self, cost: u64, now: Time) {
        let landed = self.landed();
        if cost > 0 {
            self.round.spoil();
        }
        self.spent += cost;
        self.record_landing(cost, landed, now);
    }

    /// Gives back part of a call's charge. Unless the call was `unsent`, a reply may have shown the
    /// true cost already, or that the server gives nothing back.
    pub(super) fn refund(&mut self, cost: u64, mark: Mark, sent: Time, now: Time, unsent: bool) {
        if now < sent + self.period {
            self.steps.refund(cost, sent);
        }
        let unshown = self.source == Source::Announced
            && self.raised_at < mark.spent
            && self.caution().is_none();
        if unsent || unshown {
            self.set_ceiling(self.ceiling(now) + cost, now);
        }
    }

    /// Lets nothing go before `until`.
    pub(super) fn hold(&mut self, until: Time) {
        let rare = self.rare.get_or_insert_default();
        rare.held_until = rare.held_until.max(until);
    }

    /// The time after which forgetting this window loses nothing.
    pub(super) fn expires_at(&self) -> Time {
        let refilled = match self.refill {
            Some(_) => self.pacer.full_at(),
            None => self.steps.last + self.period,
        };
        refilled.max(self.reset).max(self.held_until())
    }

    pub(super) fn status(&self, now: Time) -> WindowStatus {
        let room = self.room(now);
        let reset = match self.refill {
            Some(_) => Some(self.pacer.full_at()),
            None if self.reset > now => Some(self.reset),
            None if self.period_known() && room < self.limit => {
                Some(self.step_time(self.spent + room + 1, now))
            }
            None => self.reset(),
        };
        WindowStatus {
            dimension: self.dimension,
            limit: self.limit_stated.then_some(self.limit),
            remaining: room,
            period: std::time::Duration::from_nanos(match self.refill {
                Some(rate) if !self.period_known() => rate.span_of(self.limit),
                _ => self.period,
            }),
            reset_in: reset.map(|reset| until(reset.max(self.held_until()), now)),
            confidence: match self.period_from {
                PeriodFrom::Assumption | PeriodFrom::Resets | PeriodFrom::SlidingResets => {
                    Confidence::Estimated
                }
                PeriodFrom::User => Confidence::Configured,
                PeriodFrom::Server => Confidence::Confirmed,
            },
        }
    }

    /// How much could be spent now, as far as is known.
    pub(super) fn room(&self, now: Time) -> u64 {
        let mut ceiling = self.ceiling(now);
        let all_freed = self.steps.last + self.period <= now;
        if self.counts_by_steps()
            || (all_freed && self.period_from > PeriodFrom::Assumption && self.reset <= now)
        {
            let freed = self.steps.freed_by(now, self.landed(), self.period);
            ceiling = ceiling.max(self.limit + freed);
        }
        ceiling.saturating_sub(self.spent)
    }

    pub(super) fn period_known(&self) -> bool {
        self.period_from >= PeriodFrom::SlidingResets
    }

    fn counts_by_steps(&self) -> bool {
        self.period_known() && self.refill.is_none() && self.caution().is_none()
    }

    fn landed(&self) -> u64 {
        self.spent - self.flights.total()
    }

    fn reset(&self) -> Option<Time> {
        (self.reset > 0).then_some(self.reset)
    }

    pub(super) fn held_until(&self) -> Time {
        self.rare.as_ref().map_or(0, |rare| rare.held_until)
    }

    fn even_rate(&self) -> Rate {
        let period = match self.period_from {
            // Spacing by an assumed hour would starve a server whose window is a second.
            PeriodFrom::Assumption => self.period.min(MINUTE),
            _ => self.period,
        };
        self.refill.unwrap_or_else(|| Rate::new(self.limit, period))
    }

    /// The cost that had not landed `age` before `time`.
    fn spent_within(&self, age: Span, time: Time) -> u64 {
        self.spent
            .saturating_sub(self.steps.freed_by(time, self.landed(), age))
    }

    /// A bucket is drained when a call lands, not when it is sent: a full bucket earns no refill
    /// while the call is on its way.
    fn record_landing(&mut self, cost: u64, landed_before: u64, at: Time) {
        self.steps.land(at, landed_before, self.period);
        if let Some(rate) = self.refill {
            self.pacer.spend(at, rate, cost);
        }
    }

    fn ceiling(&self, now: Time) -> u64 {
        match self.refill {
            Some(rate) => (self.landed() + self.limit).saturating_sub(self.pacer.debt(now, rate)),
            None => self.ceiling,
        }
    }

    fn set_ceiling(&mut self, ceiling: u64, now: Time) {
        self.ceiling = ceiling;
        if let Some(rate) = self.refill {
            let debt = (self.landed() + self.limit).saturating_sub(ceiling);
            self.pacer = Pacer::owing(now, rate, debt);
        }
    }

    /// Raises the ceiling, which uses up what the last reset promised.
    fn raise(&mut self, ceiling: u64, now: Time) {
        self.set_ceiling(ceiling, now);
        self.raised_at = self.spent;
        self.reset = 0;
    }
}
