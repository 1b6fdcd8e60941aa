//! An account as it is stored, with the history that lets a process's copy be joined to it.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::account::time::{MILLISECOND, MINUTE, SECOND, Span, Time, span};
use crate::account::{Account, Fork};
use crate::{IdentityDigest, Status};

/// A process that has not written for this long no longer counts as sharing the account.
const PRESENT: Span = MINUTE;
const MAX_PEERS: usize = 64;
/// The processes assumed by one that has never reached the store.
const UNKNOWN_PEERS: u64 = 4;
/// Two copies' clocks differ a little, so pauses that end this close together are the same pause.
const SAME_PAUSE: Span = 50 * MILLISECOND;
/// Long enough for most calls that are on their way to reach the server.
const ARRIVAL: Span = 200 * MILLISECOND;

/// Times are on the account's own clock, which is the store's plus `skew`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) scope: String,
    identity: [u64; 2],
    /// Names an unbroken series of revisions. It changes when the store has lost some.
    lineage: u64,
    /// The number of writes so far.
    pub(super) revision: u64,
    /// The revision in which the account was last capped or cleared.
    set_at: u64,
    /// Keeps the account's clock steady when the store's is set back.
    skew: i64,
    pub(super) now: Time,
    /// Every copy expires by then. A cleared record stays as long, or a copy would be put back.
    keep_until: Time,
    /// The time of the latest reply.
    pub(super) heard: Time,
    pub(super) fork: Option<Fork>,
    /// The processes that wrote lately, oldest first.
    peers: Vec<Peer>,
    pub(super) account: Option<Account>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Peer {
    process: u64,
    /// Names its latest write, which it can so recognise if the store's answer was lost.
    stamp: u64,
    wrote: Time,
}

impl Record {
    pub(super) fn new(scope: &str, identity: [u64; 2], now: Time) -> Self {
        Self {
            scope: scope.to_owned(),
            identity,
            lineage: random(),
            revision: 0,
            set_at: 0,
            skew: 0,
            now,
            keep_until: 0,
            heard: 0,
            fork: None,
            peers: Vec::new(),
            account: None,
        }
    }

    /// Moves on to `now`, and forgets the account if it has expired.
    pub(super) fn advance(&mut self, now: Time) {
        self.now = self.now.max(now);
        self.account.take_if(|account| account.expires_at() <= now);
        if let Some(account) = &mut self.account {
            account.advance(now);
        }
    }

    /// Moves on to the store's time, and says whether that has been set back.
    pub(super) fn resume(&mut self, store_time: Time) -> bool {
        let now = store_time.saturating_add_signed(self.skew);
        let set_back = now + SECOND < self.now;
        self.advance(now);
        if set_back {
            self.anchor(store_time);
        }
        set_back
    }

    /// The account, which is made if there is none.
    pub(super) fn account(&mut self) -> &mut Account {
        self.account.get_or_insert_with(|| {
            self.fork = None;
            Account::new(random(), self.now)
        })
    }

    /// Notes a change by the user, which no older copy may undo.
    pub(super) fn note_setting(&mut self) {
        self.set_at = self.revision + 1;
    }

    /// Sets this copy apart from the stored account, so that neither takes the other's permits.
    pub(super) fn branch(&mut self) {
        self.fork = self.account.as_mut().map(|account| account.fork(random()));
    }

    /// The record to go on from, given what is `stored`, and whether it differs from that. This is
    /// the process's own copy, whose clock reads `now`, and which has `diverged` in an outage.
    ///
    /// Joining twice does no harm, so it needs no knowledge of which writes arrived.
    pub(super) fn join(
        &self,
        now: Time,
        diverged: bool,
        stored: Option<Self>,
        store_time: Time,
    ) -> (Self, bool) {
        let mut stored =
            stored.unwrap_or_else(|| Self::new(&self.scope, self.identity, store_time));
        let set_back = stored.resume(store_time);
        let related = stored.lineage == self.lineage;
        let intact = related && stored.revision >= self.revision;
        if (intact && !diverged) || self.account.is_none() {
            return (stored, set_back);
        }
        let mut copy = self.clone();
        copy.advance(now);
        if self.revision > 0 {
            // The local clock stands still while the machine sleeps.
            copy.advance(store_time.saturating_add_signed(self.skew));
        }
        if copy.account.is_none() {
            return (stored, set_back);
        }
        if intact && stored.set_at > self.revision {
            stored.keep_pause(&copy);
        } else if stored.account.is_none() || (related && !intact) || copy.is_fresher(&stored) {
            copy.keep_limits(&stored);
            copy.succeed(&stored, intact, store_time);
            return (copy, true);
        } else {
            stored.keep_limits(&copy);
        }
        (stored, true)
    }

    /// Signs the record for a write, and gives its time to live.
    pub(super) fn sign(&mut self, process: u64, stamp: u64) -> Span {
        let now = self.now;
        (self.peers).retain(|peer| peer.process != process && peer.wrote + PRESENT > now);
        if self.peers.len() >= MAX_PEERS {
            self.peers.remove(0);
        }
        self.peers.push(Peer {
            process,
            stamp,
            wrote: now,
        });
        self.revision += 1;
        let expiry = self.account.as_ref().map_or(0, Account::expires_at);
        self.keep_until = self.keep_until.max(expiry);
        self.keep_until.saturating_sub(now) + SECOND
    }

    /// The stamp of the latest write by `process`, unless that is so old that another is due.
    pub(super) fn stamp_of(&self, process: u64) -> Option<u64> {
        let peer = self.peers.iter().find(|peer| peer.process == process)?;
        (peer.wrote + PRESENT / 2 > self.now).then_some(peer.stamp)
    }

    /// How many other processes to leave room for in an outage. One may always have just started.
    pub(super) fn others(&self) -> u64 {
        match self.peers.len() as u64 {
            0 => UNKNOWN_PEERS - 1,
            peers => peers.max(2) - 1,
        }
    }

    pub(super) fn status(&self, waiting: usize) -> Option<Status> {
        let account = self.account.as_ref()?;
        Some(Status {
            scope: self.scope.clone(),
            identity: IdentityDigest(self.identity),
            windows: account.windows(),
            paused_for: account.paused_for(),
            waiting,
        })
    }

    /// Replies tell of every process's calls, so the copy with the latest one knows best.
    fn is_fresher(&self, other: &Self) -> bool {
        let age = |record: &Self| record.now.saturating_sub(record.heard);
        self.heard > 0 && (other.heard == 0 || age(self) < age(other))
    }

    /// Takes the place of `stored`.
    fn succeed(&mut self, stored: &Self, intact: bool, store_time: Time) {
        self.branch();
        self.anchor(store_time);
        let kept = stored.keep_until.saturating_sub(stored.now);
        self.keep_until = self.keep_until.max(self.now + kept);
        self.revision = self.revision.max(stored.revision);
        if !intact {
            self.lineage = random();
            // Others may have sent calls since this copy was made. A scout sent once those have
            // arrived will count them.
            let busy = self.peers.len() > 1 && self.now < self.heard + 3 * SECOND;
            if let Some(account) = self.account.as_mut().filter(|_| busy) {
                account.await_arrivals(ARRIVAL);
            }
        }
        let peers = stored.peers.iter().map(|peer| Peer {
            wrote: (self.now).saturating_sub(stored.now.saturating_sub(peer.wrote)),
            ..*peer
        });
        let known = |peer: &Peer| stored.peers.iter().any(|p| p.process == peer.process);
        self.peers.retain(|peer| !known(peer));
        self.peers.extend(peers);
        (self.peers).drain(..self.peers.len().saturating_sub(MAX_PEERS));
    }

    fn keep_limits(&mut self, other: &Self) {
        self.keep_pause(other);
        if let Some(other) = &other.account {
            self.account().tighten(other);
        }
    }

    fn keep_pause(&mut self, other: &Self) {
        let pause = |record: &Self| record.account.as_ref()?.paused_for().map(span);
        if let Some(wait) =
            pause(other).filter(|&wait| wait > pause(self).unwrap_or(0) + SAME_PAUSE)
        {
            self.account().pause(wait);
        }
    }

    fn anchor(&mut self, store_time: Time) {
        self.skew = self.now.wrapping_sub(store_time).cast_signed();
    }
}

pub(super) fn unix_time(time: SystemTime) -> Time {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    // Far enough from the end that adding spans cannot overflow.
    Time::try_from(since.unwrap_or_default().as_nanos())
        .unwrap_or(Time::MAX)
        .min(Time::MAX / 2)
}

pub(super) fn random() -> u64 {
    RandomState::new().hash_one(())
}
