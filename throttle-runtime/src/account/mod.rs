//! All windows of one scope and identity, and the rules that pace them.
//!
//! This module is pure: it is given `now`, and never reads a clock, sleeps or does I/O. Every
//! store runs this one implementation. `docs/pacing.md` explains the rules.

#![expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    clippy::cast_sign_loss,
    reason = "rates are estimates, and casts from floats saturate"
)]

mod ask;
mod backoff;
mod flights;
mod pacer;
mod routes;
mod settle;
#[cfg(feature = "store")]
mod sharing;
pub(crate) mod time;
mod window;

use smallvec::SmallVec;

pub(crate) use self::ask::{Ask, Block, Limit, MAX_COUNT, Rules, Ticket};
pub(crate) use self::routes::Route;
pub(crate) use self::settle::Outcome;
#[cfg(feature = "store")]
pub(crate) use self::sharing::Fork;

use self::ask::{Basis, Mark};
use self::backoff::Backoff;
use self::flights::{Flights, LANDING};
use self::routes::{Draw, Routes};
use self::time::{HOUR, LONGEST, MINUTE, SECOND, ServerClock, Span, Time, until};
use self::window::{PeriodFrom, Source, Turn, Window};
use crate::{Reason, WindowStatus};

/// The most windows that an account keeps.
const MAX_WINDOWS: usize = 64;
/// After this long with no call, the counts are checked by a scout, and may be forgotten.
const IDLE: Span = MINUTE;

#[derive(Clone)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Account {
    /// Tells this account from an earlier one of the same name.
    epoch: u64,
    /// The latest time seen. It never runs backwards.
    now: Time,
    calls: u64,
    flights: Flights,
    last_sent: Time,
    /// When the scout that is out is given up on; 0 if none is.
    scout_until: Time,
    /// The next call goes alone.
    must_scout: bool,
    next_window: u32,
    server_clock: ServerClock,
    windows: SmallVec<[Window; 1]>,
    rare: Option<Box<Rare>>,
}

/// State that most accounts never need.
#[derive(Clone, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
struct Rare {
    backoff: Backoff,
    routes: Option<Routes>,
    /// The most calls that the server allows at once.
    gauge: Option<u64>,
}

impl Account {
    pub(crate) fn new(epoch: u64, now: Time) -> Self {
        Self {
            epoch,
            now,
            calls: 0,
            flights: Flights::default(),
            last_sent: now,
            scout_until: 0,
            must_scout: true,
            next_window: 0,
            server_clock: ServerClock::default(),
            windows: SmallVec::new(),
            rare: None,
        }
    }

    /// Moves the account on to `now`, and gives its time, which may be later. Every other method
    /// acts at that time.
    pub(crate) fn advance(&mut self, now: Time) -> Time {
        if now > self.now {
            for at in flights::ticks(self.now, now) {
                self.flights.tick();
                self.windows.iter_mut().for_each(|window| window.tick(at));
            }
            self.server_clock.advance(now - self.now);
            self.now = now;
        }
        self.now
    }

    /// Charges a call in every window, or in none and says why. `open` is the number of this
    /// process's calls that have not ended.
    pub(crate) fn admit(&mut self, ask: &Ask, rules: &Rules, open: u64) -> Result<Ticket, Block> {
        self.configure(rules);
        let now = self.now;
        let draw = self.draw(ask);
        let mut ticket = Ticket {
            epoch: self.epoch,
            serial: self.calls + 1,
            landed: self.calls - self.flights.total(),
            sent: now,
            next_window: self.next_window,
            scout: self.must_scout || draw.guessed,
            marks: SmallVec::new(),
        };
        let mut block = self.block(open);
        for (index, window) in self.windows.iter().enumerate() {
            if !draw.includes(window.bucket) {
                continue;
            }
            let (until, reason, firm) = match window.turn(ask.cost(&window.dimension), now, rules) {
                Turn::Go(basis) => {
                    ticket.scout |= basis != Basis::Credit
                        || (window.source == Source::Announced && now > self.last_sent + IDLE);
                    ticket.marks.push(Mark {
                        window: window.id,
                        basis,
                        ..Mark::default()
                    });
                    continue;
                }
                Turn::Exhausted(until) => (until, Reason::Exhausted, !window.awaits_replies()),
                Turn::Spaced(until) => (until, Reason::Spacing, true),
                Turn::Reply(until) => (until, Reason::AwaitingReply, false),
            };
            let this = Block {
                until,
                reason,
                window: Some(index),
                firm,
            };
            block = Some(this.binding(block));
        }
        if let Some(block) = block {
            return Err(block);
        }

        let mut marks = ticket.marks.iter_mut().peekable();
        for window in &mut self.windows {
            if let Some(mark) = marks.next_if(|mark| mark.window == window.id) {
                *mark = window.charge(ask.cost(&window.dimension), mark.basis, now, rules);
            }
        }
        if let Some(rare) = &mut self.rare {
            rare.backoff.charge(self.last_sent, now);
        }
        if ticket.scout {
            self.scout_until = now + LANDING;
        }
        self.calls += 1;
        self.flights.depart(1);
        self.last_sent = now;
        Ok(ticket)
    }

    /// The least wait that is known for a call with `ahead` others before it.
    pub(crate) fn forecast(&self, ask: &Ask, ahead: u64) -> Option<Block> {
        let draw = self.draw(ask);
        let windows = self.windows.iter().enumerate();
        windows
            .filter(|(_, window)| draw.includes(window.bucket))
            .filter_map(|(index, window)| {
                let until = window.time_for(ahead + 1, self.now)?;
                Some(Block {
                    window: Some(index),
                    firm: !window.awaits_replies(),
                    ..Block::firm(until, Reason::Exhausted)
                })
            })
            .filter(|block| block.until > self.now)
            .reduce(|a, b| a.binding(Some(b)))
    }

    /// A stated cost that can never fit in its window, and that window.
    pub(crate) fn oversized(&mut self, ask: &Ask, rules: &Rules) -> Option<(u64, WindowStatus)> {
        self.configure(rules);
        let draw = self.draw(ask);
        self.windows.iter().find_map(|window| {
            let cost = ask.cost(&window.dimension)?;
            let too_large =
                window.limit_stated && cost > window.limit && cost > window.room(self.now);
            (too_large && draw.includes(window.bucket)).then(|| (cost, window.status(self.now)))
        })
    }

    /// Calls wait in one line if they draw on the same windows, so that none waits behind a call
    /// that is blocked by a window it does not need.
    pub(crate) fn lane(&self, ask: &Ask) -> u64 {
        let buckets = match (self.draw(ask), ask.route) {
            (
                Draw {
                    buckets: Some(buckets),
                    guessed: false,
                },
                _,
            ) => buckets.iter().fold(0, |lane, bucket| lane ^ bucket.get()),
            (_, route) => route.map_or(0, |route| route.group),
        };
        buckets ^ u64::from(ask.spends_nothing_of_something())
    }

    /// Holds every call for `wait`.
    pub(crate) fn pause(&mut self, wait: Span) {
        self.pause_for(Some(wait), u64::MAX);
    }

    /// Replaces the caps. A cap on the same dimension and period keeps its count.
    pub(crate) fn set_caps(&mut self, caps: &[Limit]) {
        let same = |window: &Window, cap: &Limit| {
            window.source == Source::Cap
                && (window.dimension, window.period) == (cap.dimension, cap.period)
        };
        self.windows
            .retain(|w| w.source != Source::Cap || caps.iter().any(|cap| same(w, cap)));
        for cap in caps {
            match self.windows.iter_mut().find(|window| same(window, cap)) {
                Some(window) => window.restate(cap.amount),
                None => self.add_limit(Source::Cap, *cap),
            }
        }
        self.lend_periods();
    }

    /// The time after which forgetting the account loses nothing that matters.
    pub(crate) fn expires_at(&self) -> Time {
        let backoff = self.rare.as_ref().map(|rare| &rare.backoff);
        let learned = backoff.is_some_and(Backoff::has_learned);
        let windows = self.windows.iter().map(|window| match window.source {
            Source::Cap => self.now + LONGEST,
            // Calls in flight land a little later than the window has yet recorded.
            _ if self.flights.total() > 0 => window
                .expires_at()
                .max(self.now + 2 * LANDING + window.period),
            _ => window.expires_at(),
        });
        windows.chain(backoff.map(|backoff| backoff.until)).fold(
            self.last_sent + if learned { HOUR } else { IDLE },
            Time::max,
        )
    }

    pub(crate) fn binding_window(&self, block: Block) -> Option<WindowStatus> {
        let window = match block.window {
            Some(index) => self.windows.get(index),
            None if block.reason == Reason::Paused => {
                self.windows.iter().find(|w| w.room(self.now) == 0)
            }
            None => None,
        };
        Some(window?.status(self.now))
    }

    pub(crate) fn expects_headers(&self) -> bool {
        self.windows
            .iter()
            .any(|window| window.source == Source::Announced)
    }

    pub(crate) fn windows(&self) -> Vec<WindowStatus> {
        self.windows.iter().map(|w| w.status(self.now)).collect()
    }

    pub(crate) fn paused_for(&self) -> Option<std::time::Duration> {
        let pause = self.rare.as_ref()?.backoff.until;
        (pause > self.now).then(|| until(pause, self.now))
    }

    /// What holds up every call, whatever it costs.
    fn block(&self, open: u64) -> Option<Block> {
        let scout = (self.scout_until > self.now).then(|| Block::reply(self.scout_until));
        let Some(rare) = &self.rare else {
            return scout;
        };
        let crowded = rare
            .gauge
            .is_some_and(|gauge| open.max(self.flights.total()) >= gauge);
        (rare.backoff.block(&self.flights, self.now))
            .or(scout)
            .or(crowded.then(|| Block::reply(self.now + SECOND)))
    }

    fn draw(&self, ask: &Ask) -> Draw<'_> {
        let routes = self.rare.as_ref().and_then(|rare| rare.routes.as_ref());
        match (ask.route, routes) {
            (Some(route), Some(routes)) => routes.draw(route),
            _ => Draw::ALL,
        }
    }

    /// Adds the configured limits of each dimension that the server has not announced.
    fn configure(&mut self, rules: &Rules) {
        for limit in &rules.limits {
            let known = self.windows.iter_mut().find(|window| {
                window.dimension == limit.dimension
                    && (window.source == Source::Announced
                        || (window.source == Source::Configured && window.period == limit.period))
            });
            match known {
                Some(window)
                    if window.source == Source::Configured && window.limit != limit.amount =>
                {
                    window.restate(limit.amount);
                }
                Some(_) => {}
                None => self.add_limit(Source::Configured, *limit),
            }
        }
    }

    fn add_limit(&mut self, source: Source, limit: Limit) {
        let mut window = Window::new(self.next_window, source, limit);
        if limit.dimension == crate::Dimension::REQUESTS {
            window.carry(self.flights.total());
        }
        self.next_window += 1;
        self.windows.push(window);
    }

    /// Gives the period of a limit of the user's to an announced window that lacks one and seems
    /// to be the same: its limit is equal, or it is alone and has never told of a reset.
    fn lend_periods(&mut self) {
        for index in 0..self.windows.len() {
            let window = &self.windows[index];
            if window.period_known() {
                continue;
            }
            let kin = || {
                self.windows
                    .iter()
                    .filter(|w| w.dimension == window.dimension)
            };
            let users = || kin().filter(|w| w.source != Source::Announced);
            let lone = window.period_from == PeriodFrom::Assumption && kin().count() == 2;
            let lender = users()
                .find(|w| w.limit == window.limit)
                .or_else(|| users().find(|w| lone && w.source == Source::Cap));
            if let Some(period) = lender.map(|lender| lender.period) {
                let window = &mut self.windows[index];
                (window.period, window.period_from) = (period, PeriodFrom::User);
            }
        }
    }

    fn pause_for(&mut self, wait: Option<Span>, serial: u64) {
        let rare = self.rare.get_or_insert_default();
        rare.backoff.pause(wait, serial, self.calls, self.now);
        self.must_scout = true;
    }
}
