//! Leave to make one call, and its settlement.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::SystemTime;

use http::{HeaderMap, StatusCode};

use super::papers::Papers;
#[cfg(feature = "store")]
use super::shared::Change;
use super::table::Key;
use super::{Amount, Inner, Pending, events};
use crate::account::Outcome;
use crate::{Dimension, HttpResponse, Reading};

/// Leave to make one call. Make the call, then [`observe`](Self::observe) its response.
///
/// A permit is settled once: by the first response that it observes, by
/// [`release`](Self::release), or by being dropped. A dropped permit stays charged, since its call
/// may have been sent, but holds up nobody.
#[must_use = "make the call, then `observe` its response"]
pub struct Permit<'l> {
    limiter: &'l Inner,
    key: Key,
    papers: Papers,
}

/// An observed response. Await it, or [`wait`](Self::wait), before the process may exit: it is
/// ready once a shared store has the reading or has timed out, and at once in memory.
#[derive(Debug)]
#[must_use = "await it, or call `wait`, so that a shared store has the reading"]
pub struct Settled {
    refused: bool,
    paused: bool,
    /// Some window has nothing left.
    exhausted: bool,
    written: Pending<()>,
}

impl<'l> Permit<'l> {
    /// Reads the response's status and headers into the account. No header can make this fail.
    #[inline]
    pub fn observe(&mut self, response: &(impl HttpResponse + ?Sized)) -> Settled {
        self.read(response.status(), response.headers(), response.host())
    }

    /// Reads a status whose headers are lost, as in most HTTP errors. A 429 pauses the account.
    pub fn observe_status(&mut self, status: StatusCode) -> Settled {
        self.read(status, &HeaderMap::new(), None)
    }

    /// Changes the call's cost to its true figure, before or after its response is observed.
    pub fn correct_cost(&mut self, dimension: impl Into<Dimension>, amount: impl Amount) {
        let (dimension, amount) = (dimension.into(), amount.get());
        let earlier = self
            .papers
            .corrected
            .iter()
            .rfind(|(known, _)| *known == dimension);
        let stated = self
            .papers
            .ask
            .cost(&dimension)
            .filter(|_| self.papers.ticket.is_first());
        let earlier = earlier.map(|&(_, amount)| amount).or(stated);
        self.papers.corrected.push((dimension, amount));
        #[cfg(feature = "store")]
        if let Some(shared) = &self.limiter.shared {
            let change = Change::Correct(self.papers.ticket.clone(), dimension, earlier, amount);
            return shared.post(self.key, change);
        }
        self.limiter.table.find(self.key, |mut visit| {
            visit
                .entry
                .account
                .correct(&self.papers.ticket, dimension, earlier, amount);
            visit.changed();
        });
    }

    /// Gives the permit back because the call was never sent. It then costs nothing.
    pub fn release(mut self) {
        _ = self.settle(Outcome::Unsent);
    }

    #[inline]
    pub(super) fn new(limiter: &'l Inner, key: Key, papers: Papers) -> Self {
        Self {
            limiter,
            key,
            papers,
        }
    }

    fn read(&mut self, status: StatusCode, headers: &HeaderMap, host: Option<&str>) -> Settled {
        let mut reading = Reading::default();
        (self.limiter.detector).read_into(&mut reading, status, headers, host, SystemTime::now);
        Settled {
            refused: reading.refused,
            paused: reading.asks_for_pause(),
            exhausted: reading
                .windows
                .iter()
                .any(|window| window.remaining == Some(0)),
            written: self.settle(Outcome::Replied(&reading)),
        }
    }

    fn settle(&mut self, outcome: Outcome) -> Pending<()> {
        if std::mem::replace(&mut self.papers.settled, true) {
            return Pending::ready(());
        }
        #[cfg(feature = "store")]
        if let Some(shared) = &self.limiter.shared {
            return shared.settle(self.key, &self.papers.ticket, &self.papers.ask, outcome);
        }
        let report = self.limiter.table.find(self.key, |mut visit| {
            visit.entry.open -= 1;
            (visit.entry.account).settle(
                &self.papers.ticket,
                &self.papers.ask,
                outcome,
                &self.limiter.rules,
            );
            visit.changed();
            match outcome {
                Outcome::Replied(reading) => events::Report::of(visit.entry, reading),
                Outcome::Dropped | Outcome::Unsent => None,
            }
        });
        if let Some(Some(report)) = report {
            report.emit();
        }
        Pending::ready(())
    }
}

impl Drop for Permit<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.papers.settled {
            _ = self.settle(Outcome::Dropped);
        }
    }
}

impl fmt::Debug for Permit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit")
            .field("settled", &self.papers.settled)
            .finish_non_exhaustive()
    }
}

impl Settled {
    /// Whether the server turned the call down for exceeding a limit.
    #[must_use]
    pub fn is_refusal(&self) -> bool {
        self.refused
    }

    /// Whether the response paused further calls: a refusal, or a 503 with `Retry-After`.
    #[must_use]
    pub fn is_paused(&self) -> bool {
        self.paused
    }

    #[inline]
    pub(crate) fn holds_others(&self) -> bool {
        self.paused || self.exhausted
    }

    #[inline]
    pub(crate) fn is_pending(&self) -> bool {
        self.written.is_promised()
    }

    /// Blocks the thread until a shared store has the reading.
    #[inline]
    pub fn wait(self) {
        self.written.wait();
    }
}

impl Future for Settled {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.written).poll(context)
    }
}
