//! Whether an account lets a call go, and if not, when to ask again.

use super::ask::{Ask, Basis, Block, Mark, Rules, Ticket};
use super::flights::LANDING;
use super::routes::Draw;
use super::time::SECOND;
use super::window::{Source, Turn};
use super::{Account, IDLE};
use crate::{Reason, WindowStatus};

impl Account {
    /// Charges a call in every window and writes its `ticket`, or in none and says why. `open` is the number of this
    /// process's calls that have not ended.
    pub(crate) fn admit(
        &mut self,
        ask: &Ask,
        rules: &Rules,
        open: u64,
        ticket: &mut Ticket,
    ) -> Result<(), Block> {
        self.configure(rules);
        let now = self.now;
        let draw = self.draw(ask);
        ticket.epoch = self.epoch;
        ticket.serial = self.calls + 1;
        ticket.landed = self.calls - self.flights.total();
        ticket.sent = now;
        ticket.next_window = self.next_window;
        ticket.scout = self.must_scout || draw.guessed;
        ticket.marks.clear();
        let mut block = self.block(open);
        for (index, window) in self.windows.iter().enumerate() {
            if !draw.includes(window.bucket) {
                continue;
            }
            let stated = ask.cost(&window.dimension);
            let (charged, stated) = (window.cost(stated), stated.is_some());
            let (until, reason, firm) = match window.turn(charged, stated, now, rules) {
                Turn::Go(basis) => {
                    ticket.scout |= basis != Basis::Credit
                        || (window.source == Source::Announced && now > self.last_sent + IDLE);
                    ticket.marks.push(Mark {
                        window: window.id,
                        basis,
                        stated,
                        charged,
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
            return Err(block.since(self.origin));
        }

        let mut windows = self.windows.iter_mut();
        for mark in &mut ticket.marks {
            if let Some(window) = windows.find(|window| window.id == mark.window) {
                window.charge(mark, now, rules);
            }
        }
        if let Some(rare) = &mut self.rare {
            rare.backoff.charge(self.last_sent, now);
        }
        if ticket.scout {
            self.scout_until = now + LANDING;
            // Under the user's limits, one try at hearing the server's own is enough.
            self.must_scout &= rules.limits.is_empty() || self.rare.is_some();
        }
        self.calls += 1;
        self.flights.depart(1);
        self.last_sent = now;
        Ok(())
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
            .map(|block| block.since(self.origin))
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
        let draw = self.draw(ask);
        let buckets = match ask.route {
            Some(route) if draw.guessed => route.group,
            _ => draw
                .buckets
                .iter()
                .fold(0, |lane, bucket| lane ^ bucket.get()),
        };
        buckets ^ u64::from(ask.spends_nothing_of_something())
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
}
