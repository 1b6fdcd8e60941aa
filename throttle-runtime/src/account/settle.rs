//! What the end of a call does to its account.

use super::ask::{Ask, Basis, MAX_COUNT, Mark, Rules, Ticket};
use super::flights::{LANDING, ticks_between};
use super::matching::Positions;
use super::routes::Routes;
use super::time::{Span, span};
use super::window::{Reply, Source, Window};
use super::{Account, MAX_WINDOWS};
use crate::{Dimension, Reading};

/// Successes with no limit headers, or with malformed ones, may be a fluke, so it takes this many scouts in a row to
/// forget a window by them.
const SILENT_SCOUTS: u8 = 3;

/// How a call ended.
#[derive(Clone, Copy)]
pub(crate) enum Outcome<'a> {
    Replied(&'a Reading),
    /// It may have been sent, and lands by time.
    Dropped,
    /// It was never sent.
    Unsent,
}

impl Account {
    /// Ends a call. A ticket of another epoch lands nothing here. Its reading still counts, as that
    /// of a call that this account has not charged.
    pub(crate) fn settle(&mut self, ticket: &Ticket, ask: &Ask, outcome: Outcome, rules: &Rules) {
        let stranger;
        let ticket = if ticket.epoch == self.epoch {
            self.land(ticket, outcome);
            ticket
        } else {
            stranger = Ticket {
                serial: self.calls + 1,
                landed: self.calls - self.flights.total(),
                sent: self.now,
                next_window: self.next_window,
                ..Ticket::default()
            };
            &stranger
        };
        if let Outcome::Replied(reading) = outcome {
            let local = ask.route.and_then(|route| route.localise(reading));
            self.read(ticket, ask, local.as_deref().unwrap_or(reading), rules);
        }
    }

    /// Changes what a call is charged in one dimension.
    pub(crate) fn correct(
        &mut self,
        ticket: &Ticket,
        dimension: Dimension,
        from: Option<u64>,
        to: u64,
    ) {
        if ticket.epoch != self.epoch {
            return;
        }
        let to = to.min(MAX_COUNT);
        for window in self.windows.iter_mut().filter(|w| w.dimension == dimension) {
            // A window that the call's own reply brought counts it at what was stated.
            let brought = (window.id >= ticket.next_window && from.is_some()).then_some(Mark {
                spent: 1,
                ..Mark::default()
            });
            let Some(mark) = ticket.mark(window.id).or(brought) else {
                continue;
            };
            let charged = from.unwrap_or(mark.charged);
            if to > charged {
                window.surcharge(to - charged, self.now);
            } else {
                window.refund(charged - to, mark, ticket.sent, self.now, false);
            }
        }
    }

    fn land(&mut self, ticket: &Ticket, outcome: Outcome) {
        if ticket.scout && self.scout_until == ticket.sent + LANDING {
            self.scout_until = 0;
        }
        if !matches!(outcome, Outcome::Replied(_)) {
            for window in &mut self.windows {
                if let Some(mark) = ticket.mark(window.id) {
                    window.unanswered(mark);
                }
            }
        }
        if let Outcome::Dropped = outcome {
            // The user's limits are all there is to know if calls never show a response.
            let configured = self.windows.iter().any(|w| w.source != Source::Announced);
            self.must_scout &= !(configured && self.paused_for().is_none());
            return;
        }
        let age = ticks_between(ticket.sent, self.now);
        self.flights.arrive(1, age);
        for window in &mut self.windows {
            let Some(mark) = ticket.mark(window.id) else {
                continue;
            };
            window.land(mark, age, self.now);
            if let Outcome::Unsent = outcome {
                window.refund(mark.charged, mark, ticket.sent, self.now, true);
            }
        }
    }

    fn read(&mut self, ticket: &Ticket, ask: &Ask, reading: &Reading, rules: &Rules) {
        let now = self.now;
        let round_trip = now.saturating_sub(ticket.sent);
        let past_date = reading
            .date
            .map_or(0, |date| self.server_clock.past(date, round_trip));
        let retry_after = reading.retry_after.map(span).filter(|&wait| wait > 0);
        let mut refusal = Refusal::default();
        let mut seen: Positions = 0;
        let (known, mut mentioned) = (self.windows.len(), 0);
        for announced in &reading.windows {
            if announced.dimension == Dimension::CONCURRENT_REQUESTS {
                let rare = self.rare.get_or_insert_default();
                rare.gauge = announced.limit.or(rare.gauge);
                continue;
            }
            let reply = Reply {
                window: announced,
                alone: reading.windows.len() == 1,
                stated: ask.cost(&announced.dimension),
                serial: ticket.serial,
                calls: self.calls,
                sent: ticket.sent,
                now,
                past_date,
                refused: reading.refused,
                retry_after,
            };
            let index = match self.find(announced, reading, seen) {
                Some(index) => {
                    let window = &mut self.windows[index];
                    let mark = ticket.mark(window.id).unwrap_or_else(|| {
                        window.mark_late(&reply, window.id < ticket.next_window)
                    });
                    window.observe(&reply, mark);
                    index
                }
                None if self.windows.len() < MAX_WINDOWS => self.first_sight(&reply, ticket, rules),
                None => continue,
            };
            seen |= 1 << index;
            mentioned += 1;
            if reading.refused {
                refusal.note(&reply, &self.windows[index], index);
            }
        }

        if reading.asks_for_pause() {
            self.refuse(ticket, ask, reading.refused, retry_after, &refusal);
        } else {
            let backoff = self.rare.as_mut().map(|rare| &mut rare.backoff);
            let after_pause = backoff.as_ref().is_none_or(|b| ticket.serial > b.paused_at);
            if let Some(backoff) = backoff {
                backoff.accept(ticket.serial, ticket.sent);
            }
            let informative = reading.is_fresh_success() || !self.windows.is_empty();
            self.must_scout &= !(informative && after_pause && ticket.epoch == self.epoch);
        }
        self.learn_route(ask, reading);
        if self.windows.len() > known || mentioned != known {
            self.tidy(ticket, reading, seen, known);
        }
    }

    /// Adds the window that a reply tells of, and gives its position.
    #[cold]
    fn first_sight(&mut self, reply: &Reply, ticket: &Ticket, rules: &Rules) -> usize {
        let mut others = self.calls.saturating_sub(ticket.landed + 1);
        // Calls to known routes are in other buckets, so only later scouts count.
        if ticket.scout && reply.window.bucket.is_some() && self.routes().is_some() {
            others = others.min(self.now.saturating_sub(ticket.sent) / LANDING);
        }
        self.add_window(|id| Window::announced(id, reply, others, rules.default_window));
        self.windows.len() - 1
    }

    #[cold]
    fn refuse(
        &mut self,
        ticket: &Ticket,
        ask: &Ask,
        refused: bool,
        retry_after: Option<Span>,
        refusal: &Refusal,
    ) {
        let wait = retry_after.or(refusal.reset).or(refusal.likely_reset);
        // Where routes are told apart, one exhausted bucket holds up only its own.
        if let (Some(wait), Some(index), Some(_)) = (wait, refusal.bucket, ask.route) {
            self.windows[index].hold(self.now + wait);
            self.must_scout &= self.paused_for().is_some();
            return;
        }
        self.pause_for(wait, ticket.serial);
        if refused && !refusal.explained && refusal.likely_reset.is_none() {
            self.rare
                .get_or_insert_default()
                .backoff
                .note_unexplained(self.now);
        }
    }

    fn learn_route(&mut self, ask: &Ask, reading: &Reading) {
        let Some(route) = ask.route else {
            return;
        };
        if self.routes().is_some() || reading.windows.iter().any(|w| w.bucket.is_some()) {
            let routes = &mut self.rare.get_or_insert_default().routes;
            routes.get_or_insert_default().learn(route, reading);
        }
    }

    fn routes(&self) -> Option<&Routes> {
        self.rare.as_ref()?.routes.as_ref()
    }

    /// Deals with the windows that a reply did not mention, and with those that it added after
    /// the first `known`.
    #[inline(never)]
    fn tidy(&mut self, ticket: &Ticket, reading: &Reading, seen: Positions, known: usize) {
        if self.windows.len() > known {
            self.lend_periods();
        }
        let conclusive = reading.is_fresh_success();
        let doubtful = reading.windows.is_empty() || reading.problem.is_some();
        let crowded = self.windows.len() >= MAX_WINDOWS;
        let now = self.now;
        let before = self.windows.len();
        let mut position = 0..;
        self.retain_windows(|window| {
            let mentioned = position
                .next()
                .is_some_and(|index| index < Positions::BITS && seen & (1 << index) != 0);
            match (window.source, ticket.mark(window.id)) {
                (Source::Configured, _) => !reading
                    .windows
                    .iter()
                    .any(|w| w.dimension == window.dimension),
                (Source::Announced, Some(mark)) if !mentioned => {
                    window.unanswered(mark);
                    mark.basis == Basis::Credit
                        || !conclusive
                        || (doubtful && window.omitted() < SILENT_SCOUTS)
                }
                (Source::Announced, None) if !mentioned => !crowded || window.expires_at() > now,
                _ => true,
            }
        });
        if (crowded || self.windows.len() < before)
            && let Some(routes) = self.rare.as_mut().and_then(|rare| rare.routes.as_mut())
        {
            routes.retain(|bucket| self.windows.iter().any(|w| w.bucket == Some(bucket)));
        }
    }
}

/// What the windows of a reply say about why it is a refusal.
#[derive(Default)]
struct Refusal {
    /// Some window had no room.
    explained: bool,
    /// The longest reset of those windows.
    reset: Option<Span>,
    /// The position of that window, if all without room are named buckets.
    bucket: Option<usize>,
    /// The reset of a window that may have had no room, since the call's cost in it is unknown.
    likely_reset: Option<Span>,
}

impl Refusal {
    #[cold]
    fn note(&mut self, reply: &Reply, window: &Window, index: usize) {
        let reset = window.wait_after_refusal(reply);
        if reply.explains_refusal() {
            let all_named = window.bucket.is_some() && (!self.explained || self.bucket.is_some());
            self.bucket = all_named.then_some(index);
            self.explained = true;
            self.reset = self.reset.max(reset);
        } else if window.may_lack_room(reply) {
            self.likely_reset = self.likely_reset.max(reset);
        }
    }
}
