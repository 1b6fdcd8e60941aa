//! This process's callers of one shared account, in one line for each lane.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use super::batch::{Request, Verdict};
use super::outbox::Outbox;
use crate::Reason;
use crate::account::{Block, Ticket};

/// The most callers of one line that an update serves, so that a long line costs no more to poll.
const REACH: usize = 256;

#[derive(Default)]
pub(super) struct Lines {
    lanes: BTreeMap<u64, Line>,
    callers: BTreeMap<u64, Caller>,
    alarms: BTreeSet<(Instant, u64)>,
}

#[derive(Default)]
struct Line {
    numbers: BTreeSet<u64>,
    /// What the head was last told.
    block: Option<Block>,
    phase: Phase,
    /// Those who came while there was no block to tell them of.
    untold: BTreeSet<u64>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    /// Nothing is known to hold up the head.
    #[default]
    Asking,
    Held,
    /// The head gave up, and the next may fit where it did not.
    HeadLeft,
}

struct Caller {
    request: Arc<Request>,
    waker: Waker,
    alarm: Option<Instant>,
    place: Place,
}

pub(super) enum Place {
    InLane(u64),
    Granted(Box<Ticket>, Instant),
    Oversized,
}

impl Lines {
    pub(super) fn len(&self) -> usize {
        self.callers.len()
    }

    pub(super) fn join(
        &mut self,
        number: u64,
        lane_id: u64,
        request: &Arc<Request>,
        waker: &Waker,
    ) {
        let caller = Caller {
            request: Arc::clone(request),
            waker: waker.clone(),
            alarm: None,
            place: Place::InLane(lane_id),
        };
        self.callers.insert(number, caller);
        self.lanes
            .entry(lane_id)
            .or_default()
            .numbers
            .insert(number);
    }

    /// Renews a caller's waker, and gives its lane unless it has an answer.
    pub(super) fn lane_of(&mut self, number: u64, waker: &Waker) -> Option<u64> {
        let caller = self.callers.get_mut(&number)?;
        caller.waker.clone_from(waker);
        match caller.place {
            Place::InLane(lane_id) => Some(lane_id),
            Place::Granted(..) | Place::Oversized => None,
        }
    }

    /// What holds up a lane, its length, and whether `number` is its head. If nothing does yet,
    /// that caller will be woken when something does.
    pub(super) fn block(&mut self, lane_id: u64, number: u64) -> Option<(Block, usize, bool)> {
        let line = self.lanes.get_mut(&lane_id)?;
        if line.phase == Phase::Asking {
            line.untold.insert(number);
            return None;
        }
        let is_head = line.numbers.first() == Some(&number);
        Some((line.block?, line.numbers.len(), is_head))
    }

    /// What holds up each line; `None` for one that has yet to ask.
    pub(super) fn blocks(&self) -> impl Iterator<Item = Option<Block>> {
        self.lanes
            .values()
            .map(|line| line.block.filter(|_| line.phase == Phase::Held))
    }

    pub(super) fn leave(&mut self, number: u64) -> Option<Place> {
        self.set_alarm(number, None);
        let place = self.callers.remove(&number)?.place;
        if let Place::InLane(lane_id) = place {
            self.step_out(lane_id, number, Phase::HeadLeft);
        }
        Some(place)
    }

    pub(super) fn set_alarm(&mut self, number: u64, alarm: Option<Instant>) {
        if let Some(caller) = self.callers.get_mut(&number) {
            if let Some(old) = std::mem::replace(&mut caller.alarm, alarm) {
                self.alarms.remove(&(old, number));
            }
            self.alarms.extend(alarm.map(|alarm| (alarm, number)));
        }
    }

    /// Wakes the callers whose alarms are due, and gives the time of the next.
    pub(super) fn ring(&mut self, now: Instant, outbox: &mut Outbox) -> Option<Instant> {
        for (_, number) in self.alarms.extract_if(..=(now, u64::MAX), |_| true) {
            outbox.wake(&self.callers[&number].waker);
        }
        self.alarms.first().map(|&(alarm, _)| alarm)
    }

    /// The front of every line, in order of arrival.
    pub(super) fn requests(&self) -> Vec<(u64, Arc<Request>)> {
        let mut requests: Vec<_> = (self.lanes.values())
            .flat_map(|line| line.numbers.iter().take(REACH))
            .map(|number| (*number, Arc::clone(&self.callers[number].request)))
            .collect();
        requests.sort_unstable_by_key(|(number, _)| *number);
        requests
    }

    /// Gives a caller its verdict. A ticket comes back if the caller has left.
    pub(super) fn answer(
        &mut self,
        number: u64,
        verdict: Verdict,
        now: Instant,
        outbox: &mut Outbox,
    ) -> Option<Ticket> {
        let Some(Caller {
            place: Place::InLane(former),
            ..
        }) = self.callers.get(&number)
        else {
            return match verdict {
                Verdict::Granted(ticket) => Some(ticket),
                Verdict::Blocked(..) | Verdict::Oversized => None,
            };
        };
        let former = *former;
        let place = match verdict {
            Verdict::Granted(ticket) => Place::Granted(Box::new(ticket), now),
            Verdict::Oversized => Place::Oversized,
            Verdict::Blocked(lane_id, block) => {
                self.hold(lane_id, number, block, outbox);
                if lane_id == former {
                    return None;
                }
                // A reply has shown which buckets the call's route draws on.
                Place::InLane(lane_id)
            }
        };
        self.step_out(former, number, Phase::Asking);
        let caller = self.callers.get_mut(&number)?;
        caller.place = place;
        outbox.wake(&caller.waker);
        None
    }

    /// Wakes the callers for whom `block` is news: they have a wait to announce, or to give up on.
    fn hold(&mut self, lane_id: u64, number: u64, block: Block, outbox: &mut Outbox) {
        let line = self.lanes.entry(lane_id).or_default();
        line.numbers.insert(number);
        let head_left = std::mem::replace(&mut line.phase, Phase::Held) == Phase::HeadLeft;
        let told = match line.block.replace(block) {
            // That is no news to those who wait already. Woken, they could find their grants before
            // the callers ahead of them are polled again.
            Some(_) if block.reason == Reason::AwaitingReply && !block.firm => 0,
            Some(old) if !head_left && (old.reason, old.firm) == (block.reason, block.firm) => {
                usize::from(old.until != block.until)
            }
            Some(_) | None => REACH,
        };
        let untold = std::mem::take(&mut line.untold);
        for number in line.numbers.iter().take(told).chain(&untold) {
            outbox.wake(&self.callers[number].waker);
        }
    }

    fn step_out(&mut self, lane_id: u64, number: u64, phase: Phase) {
        let Some(line) = self.lanes.get_mut(&lane_id) else {
            return;
        };
        if line.numbers.first() == Some(&number) && line.phase != Phase::Asking {
            line.phase = phase;
        }
        line.numbers.remove(&number);
        line.untold.remove(&number);
        if line.numbers.is_empty() {
            self.lanes.remove(&lane_id);
        }
    }
}
