//! The callers that wait on one account.
//!
//! Only the head of a line asks the account, and it wakes the next as it leaves. Nothing is handed
//! to a sleeping caller, so one that is cancelled has nothing to give back. All of this happens
//! under the account's lock.

use std::collections::BTreeMap;
use std::task::Waker;

use crate::account::Block;
use crate::account::time::{SECOND, Span, Time};

/// How long a head may leave its turn untaken before it is reminded, and again before it is passed.
pub(super) const GRACE: Span = SECOND;

#[derive(Default)]
pub(super) struct Queue {
    #[expect(clippy::box_collection, reason = "a third of the size while empty")]
    lines: Option<Box<Vec<Line>>>,
}

pub(super) struct Line {
    lane_id: u64,
    waiters: BTreeMap<u64, Waker>,
    /// When the head should next ask the account.
    pub(super) due: Time,
    /// What the head was last told.
    pub(super) block: Option<Block>,
    reminded: bool,
}

/// Wakers to wake when this is dropped, which is after the lock is released.
#[derive(Default)]
pub(super) struct Wakeups(Vec<Waker>);

impl Drop for Wakeups {
    #[inline]
    fn drop(&mut self) {
        if !self.0.is_empty() {
            self.wake();
        }
    }
}

impl Wakeups {
    #[inline(never)]
    fn wake(&mut self) {
        self.0.drain(..).for_each(Waker::wake);
    }
}

impl Queue {
    pub(super) fn len(&self) -> usize {
        self.lines().map(Line::len).sum()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_none()
    }

    pub(super) fn line(&self, lane_id: u64) -> Option<&Line> {
        self.lines().find(|line| line.lane_id == lane_id)
    }

    /// Puts a caller in its line by its `number`, or renews its waker.
    pub(super) fn join(
        &mut self,
        lane_id: u64,
        number: u64,
        waker: &Waker,
        now: Time,
    ) -> &mut Line {
        let lines = self.lines.get_or_insert_default();
        let index = lines.iter().position(|line| line.lane_id == lane_id);
        let index = index.unwrap_or_else(|| {
            lines.push(Line {
                lane_id,
                waiters: BTreeMap::new(),
                due: now,
                block: None,
                reminded: false,
            });
            lines.len() - 1
        });
        let line = &mut lines[index];
        (line.waiters.entry(number))
            .and_modify(|known| known.clone_from(waker))
            .or_insert_with(|| waker.clone());
        line
    }

    pub(super) fn leave(&mut self, lane_id: u64, number: u64, now: Time, wakeups: &mut Wakeups) {
        let Some(lines) = &mut self.lines else {
            return;
        };
        if let Some(line) = lines.iter_mut().find(|line| line.lane_id == lane_id) {
            let was_head = line.is_head(number);
            line.waiters.remove(&number);
            if was_head {
                line.expect_head_at(now);
                line.wake_head(wakeups);
            }
        }
        lines.retain(|line| !line.waiters.is_empty());
        if lines.is_empty() {
            self.lines = None;
        }
    }

    #[inline]
    pub(super) fn wake_heads(&mut self, now: Time, wakeups: &mut Wakeups) {
        if let Some(lines) = &mut self.lines {
            for line in lines.iter_mut() {
                line.due = line.due.min(now);
                line.wake_head(wakeups);
            }
        }
    }

    fn lines(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().flat_map(|lines| lines.iter())
    }
}

impl Line {
    pub(super) fn len(&self) -> usize {
        self.waiters.len()
    }

    pub(super) fn is_head(&self, number: u64) -> bool {
        self.waiters.keys().next() == Some(&number)
    }

    pub(super) fn expect_head_at(&mut self, due: Time) {
        (self.due, self.reminded) = (due, false);
    }

    /// Gets past a head that nobody polls, such as one in a buffered stream whose consumer is
    /// itself waiting. Everyone but `number` is woken and must join again, so those that are not
    /// polled drop out until they are. Says whether the head was late.
    pub(super) fn pass_idle_head(&mut self, number: u64, now: Time, wakeups: &mut Wakeups) -> bool {
        if self.is_head(number) || now < self.due + GRACE {
            return false;
        }
        if self.reminded {
            let others = self.waiters.extract_if(.., |&other, _| other != number);
            wakeups.0.extend(others.map(|(_, waker)| waker));
        } else {
            self.wake_head(wakeups);
        }
        (self.due, self.reminded) = (now, !self.reminded);
        true
    }

    fn wake_head(&self, wakeups: &mut Wakeups) {
        wakeups.0.extend(self.waiters.values().next().cloned());
    }
}
