//! A caller that has to wait: its place in line, its deadline, and the two ways to sleep.

use std::future::poll_fn;
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Poll, Waker};
use std::thread;

use super::papers::Papers;
use super::patience::{News, Patience};
use super::pending::thread_waker;
use super::queue::GRACE;
use super::table::Visit;
use super::{Call, OnMaxBlock, Permit, clock};
use crate::ThrottleError;
use crate::account::time::{Time, until};

pub(super) struct Waiter<'c, 'l, 's> {
    call: &'c Call<'l, 's>,
    /// Orders callers by arrival.
    number: u64,
    /// The lane that it stands in, and since when.
    place: Option<(u64, Time)>,
    patience: Patience,
}

enum Step {
    Go(Papers, std::time::Duration),
    Fail(ThrottleError),
    /// Look again at this time or when woken, after logging what there is to log.
    Sleep(Time, Option<News>),
}

impl<'c, 'l, 's> Waiter<'c, 'l, 's> {
    pub(super) fn new(call: &'c Call<'l, 's>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self {
            call,
            number: NEXT.fetch_add(1, Relaxed),
            place: None,
            patience: Patience::default(),
        }
    }

    pub(super) async fn sleep(mut self) -> Result<Permit<'l>, ThrottleError> {
        let mut timer = pin!(None::<tokio::time::Sleep>);
        poll_fn(|context| {
            let deadline = match self.poll(context.waker()) {
                Break(result) => return Poll::Ready(result),
                Continue(time) => clock::instant(time),
            };
            if timer
                .as_ref()
                .get_ref()
                .as_ref()
                .is_none_or(|timer| timer.deadline() != deadline)
            {
                timer.set(Some(tokio::time::sleep_until(deadline)));
            }
            if let Some(timer) = timer.as_mut().as_pin_mut()
                && timer.poll(context).is_ready()
            {
                context.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await
    }

    pub(super) fn park(mut self) -> Result<Permit<'l>, ThrottleError> {
        let waker = thread_waker();
        loop {
            match self.poll(&waker) {
                Break(result) => return result,
                Continue(time) => thread::park_timeout(until(time, clock::now())),
            }
        }
    }

    /// Logs outside the lock, since a subscriber may itself make throttled calls.
    fn poll(&mut self, waker: &Waker) -> ControlFlow<Result<Permit<'l>, ThrottleError>, Time> {
        let call = self.call;
        match (call.limiter.table).enter(call.key, &call.scope, |visit| self.step(visit, waker)) {
            Step::Go(papers, waited) => Break(Ok(call.permit(papers, waited))),
            Step::Fail(error) => Break(Err(error)),
            Step::Sleep(time, news) => {
                if let Some(news) = news {
                    news.emit();
                }
                Continue(time)
            }
        }
    }

    fn step(&mut self, visit: Visit, waker: &Waker) -> Step {
        let Visit {
            entry,
            now,
            wakeups,
        } = visit;
        let call = self.call;
        let fails = call.on_max_block == OnMaxBlock::Fail;
        if fails && let Err(error) = call.check_size(entry) {
            return Step::Fail(error);
        }
        // A reply may have shown which buckets the call's route draws on.
        let lane_id = entry.account.lane(call.ask());
        let arriving = self.place.is_none();
        let (former, since) = self.place.unwrap_or((lane_id, now));
        if former != lane_id {
            entry.queue.leave(former, self.number, now, wakeups);
        }
        self.place = Some((lane_id, since));
        let line = entry.queue.join(lane_id, self.number, waker, now);
        let head_was_late = line.pass_idle_head(self.number, now, wakeups);

        let (block, wake) = if line.is_head(self.number) {
            let mut papers = call.papers();
            let block = match call.admit(entry, &mut papers) {
                Ok(()) => {
                    entry.queue.leave(lane_id, self.number, now, wakeups);
                    self.place = None;
                    return Step::Go(papers, until(now, since));
                }
                Err(block) => block,
            };
            let line = entry.queue.join(lane_id, self.number, waker, now);
            line.expect_head_at(block.until);
            line.block = Some(block);
            (block, block.until)
        } else {
            // Others only check that the head is alive, ever more rarely.
            let rest = if head_was_late { 0 } else { now - since };
            let wake = (line.due.max(now) + GRACE).max(now + rest);
            let ahead = if arriving { line.len() - 1 } else { 1 };
            let head = line.block;
            (call.block_behind(entry, ahead, head, now), wake)
        };

        match self.patience.review(call, entry, block, since, now) {
            Ok((deadline, news)) => Step::Sleep(deadline.map_or(wake, |due| wake.min(due)), news),
            Err(error) => Step::Fail(error),
        }
    }
}

impl Drop for Waiter<'_, '_, '_> {
    fn drop(&mut self) {
        if let Some((lane_id, _)) = self.place {
            self.call.limiter.table.find(self.call.key, |visit| {
                (visit.entry.queue).leave(lane_id, self.number, visit.now, visit.wakeups);
            });
        }
    }
}
