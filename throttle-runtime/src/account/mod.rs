//! All windows of one scope and identity, and the rules that pace them.
//!
//! This module is pure: it is given `now`, and never reads a clock, sleeps or does I/O. Every
//! store runs this one implementation. `docs/pacing.md` explains the rules.

#![expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    reason = "rates are estimates, and casts from floats saturate"
)]

mod admit;
mod ask;
mod backoff;
mod flights;
mod matching;
mod pacer;
mod routes;
mod search;
mod settle;
#[cfg(feature = "store")]
mod sharing;
pub(crate) mod time;
mod user_limits;
mod window;

pub(crate) use self::ask::{Ask, Block, Limit, MAX_COUNT, Rules, Ticket};
pub(crate) use self::routes::Route;
pub(crate) use self::settle::Outcome;
#[cfg(feature = "store")]
pub(crate) use self::sharing::Fork;

use self::backoff::Backoff;
use self::flights::{Flights, LANDING};
use self::routes::Routes;
use self::time::{HOUR, LONGEST, MINUTE, ServerClock, Span, Time, until};
use self::window::{Source, Window};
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
    /// The Unix time from which the account counts all others, so that how they round does not
    /// depend on when it was made.
    origin: Time,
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
    /// With no spare capacity, since most accounts keep the windows that they start with.
    windows: Box<[Window]>,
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
        // Times start well above 0, which stands for "never".
        let (origin, now) = (now.saturating_sub(HOUR), now.min(HOUR));
        Self {
            epoch,
            origin,
            now,
            calls: 0,
            flights: Flights::default(),
            last_sent: now,
            scout_until: 0,
            must_scout: true,
            next_window: 0,
            server_clock: ServerClock::default(),
            windows: Box::default(),
            rare: None,
        }
    }

    /// Moves the account on to `now`, and gives its time, which may be later. Every other method
    /// acts at that time.
    #[inline]
    pub(crate) fn advance(&mut self, now: Time) -> Time {
        let now = now.saturating_sub(self.origin);
        if now > self.now {
            if flights::ticks_between(self.now, now) > 0 {
                flights::ticks(self.now, now).for_each(|at| self.tick(at));
            }
            self.server_clock.advance(now - self.now);
            self.now = now;
        }
        self.origin + self.now
    }

    /// Holds every call for `wait`.
    pub(crate) fn pause(&mut self, wait: Span) {
        self.pause_for(Some(wait), u64::MAX);
    }

    /// The time after which forgetting the account loses nothing that matters.
    pub(crate) fn expires_at(&self) -> Time {
        let backoff = self.rare.as_ref().map(|rare| &rare.backoff);
        let learned = backoff.is_some_and(Backoff::is_searching);
        let windows = self.windows.iter().map(|window| match window.source {
            Source::Cap => self.now + LONGEST,
            // Calls in flight land a little later than the window has yet recorded.
            _ if self.flights.total() > 0 => window
                .expires_at()
                .max(self.now + 2 * LANDING + window.period),
            _ => window.expires_at(),
        });
        self.origin
            + windows.chain(backoff.map(|backoff| backoff.until)).fold(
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

    /// Ages the calls in flight, and lands the oldest as of `at`.
    #[cold]
    fn tick(&mut self, at: Time) {
        self.flights.tick();
        self.windows.iter_mut().for_each(|window| window.tick(at));
    }

    /// Adds the window that `make` gives for the next id.
    fn add_window(&mut self, make: impl FnOnce(u32) -> Window) {
        let known = std::mem::take(&mut self.windows);
        self.windows = known.into_iter().chain([make(self.next_window)]).collect();
        self.next_window += 1;
    }

    fn retain_windows(&mut self, keep: impl FnMut(&mut Window) -> bool) {
        let mut windows = std::mem::take(&mut self.windows).into_vec();
        windows.retain_mut(keep);
        self.windows = windows.into();
    }

    fn pause_for(&mut self, wait: Option<Span>, serial: u64) {
        let rare = self.rare.get_or_insert_default();
        rare.backoff.pause(wait, serial, self.calls, self.now);
        self.must_scout = true;
    }
}
