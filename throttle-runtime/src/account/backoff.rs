//! The pause that follows a refusal.

use super::ask::Block;
use super::flights::Flights;
use super::search::Search;
use super::time::{MINUTE, SECOND, Span, Time};
use crate::Reason;

/// How many stated waits in a row may prove too short before longer ones are taken.
const TRUSTED: u8 = 4;
/// A refusal that has led to no rate within this time was a stray, and is forgotten.
const STRAY: Span = 10 * MINUTE;

#[derive(Clone, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Backoff {
    pub(super) until: Time,
    /// The account's number of calls when the pause began. Their replies are old news.
    pub(super) paused_at: u64,
    /// Pauses in a row.
    strikes: u8,
    /// When this run of pauses met a refusal that no window explains.
    unexplained: Option<Time>,
    search: Option<Search>,
}

impl Backoff {
    /// Pauses for `wait`, or with none for longer each time. `serial` is the refused call's.
    pub(super) fn pause(&mut self, wait: Option<Span>, serial: u64, calls: u64, now: Time) {
        let news = serial > self.paused_at;
        if news {
            self.paused_at = calls;
            self.strikes = self.strikes.saturating_add(1);
        }
        let spacing = self.search.as_ref().and_then(Search::rate);
        let least = spacing
            .map_or(0, |rate| rate.span_of(1))
            .clamp(SECOND, MINUTE);
        let fallback = (least << (self.strikes.clamp(1, 7) - 1)).min(MINUTE);
        // A server that names the same short wait again and again does not know better.
        let wrong = self.unexplained.is_some() && self.strikes > TRUSTED;
        let least = if wrong {
            (SECOND << (self.strikes - TRUSTED).min(6)).min(MINUTE)
        } else {
            0
        };
        if let Some(wait) = wait
            .map(|wait| wait.max(least))
            .or(news.then_some(fallback))
        {
            self.until = self.until.max(now + wait);
        }
    }

    pub(super) fn note_unexplained(&mut self, now: Time) {
        self.unexplained.get_or_insert(now);
    }

    /// Takes in a call that the server did not refuse.
    pub(super) fn accept(&mut self, serial: u64, sent: Time) {
        if serial > self.paused_at {
            self.strikes = 0;
            match (self.unexplained.take(), &mut self.search) {
                (Some(refused), Some(search)) => search.resume(sent, sent.saturating_sub(refused)),
                (Some(_), None) => self.search = Some(Search::new(sent)),
                (None, _) => {}
            }
        }
        self.search.take_if(|search| !search.accept());
    }

    pub(super) fn block(&self, flights: &Flights, now: Time) -> Option<Block> {
        if self.until > now {
            return Some(Block::firm(self.until, Reason::Paused));
        }
        // The scout that ends a pause goes at once.
        let search = self.search.as_ref().filter(|_| self.strikes == 0)?;
        search.block(flights, now)
    }

    /// Counts a call that goes now, the last having gone at `last_sent`.
    pub(super) fn charge(&mut self, last_sent: Time, now: Time) {
        self.search
            .take_if(|search| search.rate().is_none() && now > self.until + STRAY);
        if let Some(search) = &mut self.search {
            search.charge(self.until.max(last_sent), now);
        }
    }

    pub(super) fn is_searching(&self) -> bool {
        self.search.is_some()
    }
}
