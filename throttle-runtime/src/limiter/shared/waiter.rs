//! A caller that asks a shared account for its permit.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::Shared;
use super::batch::Request;
use super::brake::Brake;
use super::ledger::Ledger;
use super::lines::Place;
use crate::ThrottleError;
use crate::account::Ticket;
use crate::account::time::{span, until};
use crate::limiter::patience::{News, Patience};
use crate::limiter::pending::block_on;
use crate::limiter::{Call, OnMaxBlock, Permit};

/// A grant that its caller has left lying for this long may belong to a window that is over.
const STALE: Duration = Duration::from_secs(1);

pub(in crate::limiter) struct Waiter<'c, 'l, 's> {
    call: &'c Call<'l, 's>,
    shared: &'c Shared,
    request: Arc<Request>,
    /// Orders callers by arrival.
    number: u64,
    since: Instant,
    joined: bool,
    /// It has waited for more than the store's answer.
    held: bool,
    /// It has let one grant go stale. A second is taken, or a slow executor would never get one.
    renewed: bool,
    patience: Patience,
}

enum Step {
    Go(Box<Ticket>),
    Sleep(Option<News>),
}

impl<'c, 'l, 's> Waiter<'c, 'l, 's> {
    pub(in crate::limiter) fn new(call: &'c Call<'l, 's>, shared: &'c Shared) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let request = Request {
            ask: call.ask().clone(),
            rules: Arc::clone(&shared.rules),
            strict: call.on_max_block == OnMaxBlock::Fail,
        };
        Self {
            call,
            shared,
            request: Arc::new(request),
            number: NEXT.fetch_add(1, Relaxed),
            since: Instant::now(),
            joined: false,
            held: false,
            renewed: false,
            patience: Patience::default(),
        }
    }

    pub(in crate::limiter) async fn sleep(mut self) -> Result<Permit<'l>, ThrottleError> {
        let mut brake = Brake::apply(self.shared.hub.policy.timeout);
        poll_fn(|context| {
            let poll = self.poll(context.waker());
            // The wait may be for a call that sleeps on the same clock.
            brake.take_if(|_| self.held);
            poll
        })
        .await
    }

    pub(in crate::limiter) fn park(mut self) -> Result<Permit<'l>, ThrottleError> {
        block_on(|waker| self.poll(waker))
    }

    fn poll(&mut self, waker: &Waker) -> Poll<Result<Permit<'l>, ThrottleError>> {
        let Self { call, shared, .. } = *self;
        let step = shared
            .hub
            .visit(call.key, Some(&call.scope), |ledger, now| {
                self.step(ledger, now, waker)
            });
        match step.transpose()? {
            Some(Step::Go(ticket)) => {
                let waited = self.since.elapsed() * self.held.into();
                let mut papers = call.papers();
                papers.ticket = *ticket;
                return Poll::Ready(Ok(call.permit(papers, waited)));
            }
            Some(Step::Sleep(Some(news))) => news.emit(),
            Some(Step::Sleep(None)) | None => {}
        }
        Poll::Pending
    }

    fn step(
        &mut self,
        ledger: &mut Ledger,
        at: Instant,
        waker: &Waker,
    ) -> Result<Step, ThrottleError> {
        let (call, number) = (self.call, self.number);
        let now = ledger.advance(at);
        let arriving = !self.held;
        let lane = if let Some(lane) = ledger.lines.lane_of(number, waker) {
            lane
        } else {
            self.joined = false;
            match ledger.lines.leave(number) {
                Some(Place::Granted(ticket, granted)) if at < granted + STALE || self.renewed => {
                    return Ok(Step::Go(ticket));
                }
                Some(Place::Granted(ticket, _)) => {
                    self.renewed = true;
                    ledger.give_back(*ticket, &self.request);
                }
                Some(Place::Oversized) => call.check_size(&mut ledger.entry)?,
                Some(Place::InLane(_)) | None => {}
            }
            self.joined = true;
            ledger.join(number, &self.request, waker)
        };
        let Some((head, length, is_head)) = ledger.lines.block(lane, number) else {
            return Ok(Step::Sleep(None));
        };
        self.held = true;
        if self.request.strict {
            call.check_size(&mut ledger.entry)?;
        }
        let block = match (is_head, arriving) {
            (true, _) => head,
            (false, true) => call.block_behind(&ledger.entry, length - 1, Some(head), now),
            (false, false) => call.block_behind(&ledger.entry, 1, Some(head), now),
        };
        let since = now.saturating_sub(span(at - self.since));
        let (deadline, news) = (self.patience).review(call, &ledger.entry, block, since, now)?;
        let alarm = deadline.map(|deadline| at + until(deadline, now));
        ledger.lines.set_alarm(number, alarm);
        Ok(Step::Sleep(news))
    }
}

impl Drop for Waiter<'_, '_, '_> {
    fn drop(&mut self) {
        if self.joined {
            self.shared.hub.visit(self.call.key, None, |ledger, _| {
                if let Some(Place::Granted(ticket, _)) = ledger.lines.leave(self.number) {
                    ledger.give_back(*ticket, &self.request);
                }
            });
        }
    }
}
