//! This process's accounts, and their eviction.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use hashbrown::{DefaultHashBuilder, HashTable};
use parking_lot::Mutex;

use super::clock;
use super::queue::{Queue, Wakeups};
use crate::account::Account;
use crate::account::time::{SECOND, Span, Time};
use crate::{IdentityDigest, Status};

/// Enough that threads rarely meet, and that sweeping one shard of a million accounts is brief.
const SHARDS: usize = 64;
const SWEEP_EVERY: Span = 30 * SECOND;

/// A scope and an identity, as one random-looking number. A pair, unlike an array, is returned
/// in registers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key(u64, u64);

impl Key {
    pub(super) fn new([a, b]: [u64; 2]) -> Self {
        Self(a, b)
    }

    pub(super) fn words(self) -> [u64; 2] {
        [self.0, self.1]
    }
}

pub(super) struct Table {
    shards: Box<[Shard; SHARDS]>,
    scopes: DefaultHashBuilder,
    last_sweep: AtomicU64,
    swept: AtomicUsize,
}

/// Aligned so that no two locks share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// Boxed, since a table is between an eighth and half empty.
    table: HashTable<Box<Entry>>,
    /// The scope of the newest entry, which the next one is likely to share.
    scope: Arc<str>,
}

pub(super) struct Entry {
    key: Key,
    pub(super) scope: Arc<str>,
    pub(super) account: Account,
    pub(super) queue: Queue,
    /// Permits that are not settled yet.
    pub(super) open: u32,
    /// A header problem has been logged as a warning.
    pub(super) warned: bool,
    /// The clock that the entry was made on.
    clock: u16,
}

/// An entry under its lock, with its account moved on to `now`.
pub(super) struct Visit<'a> {
    pub(super) entry: &'a mut Entry,
    pub(super) now: Time,
    /// Woken once the lock is released.
    pub(super) wakeups: &'a mut Wakeups,
}

impl Default for Table {
    fn default() -> Self {
        Self {
            shards: Box::new(std::array::from_fn(|_| Shard::default())),
            scopes: DefaultHashBuilder::default(),
            last_sweep: AtomicU64::new(0),
            swept: AtomicUsize::new(0),
        }
    }
}

impl Table {
    #[inline]
    pub(super) fn key(&self, scope: &str, identity: IdentityDigest) -> Key {
        Key::new(self.mix(scope, identity.0))
    }

    /// Visits an account, which is made if it is new.
    #[inline]
    pub(super) fn enter<T>(&self, key: Key, scope: &str, visit: impl FnOnce(Visit) -> T) -> T {
        let now = clock::now();
        self.sweep(now);
        let mut wakeups = Wakeups::default();
        let mut entries = self.shard(key).lock();
        let entry = match entries.table.find_mut(key.0, |entry| entry.key == key) {
            Some(entry) => entry,
            None => entries.insert(key, scope, now),
        };
        visit(Visit::new(entry, now, &mut wakeups))
    }

    /// Visits an account if it exists.
    #[inline]
    pub(super) fn find<T>(&self, key: Key, visit: impl FnOnce(Visit) -> T) -> Option<T> {
        let now = clock::now();
        let mut wakeups = Wakeups::default();
        let mut entries = self.shard(key).lock();
        let entry = entries.table.find_mut(key.0, |entry| entry.key == key)?;
        Some(visit(Visit::new(entry, now, &mut wakeups)))
    }

    /// Forgets what is known of an account, and says whether it existed.
    pub(super) fn clear(&self, key: Key) -> bool {
        let mut wakeups = Wakeups::default();
        let mut entries = self.shard(key).lock();
        let Ok(mut found) = entries.table.find_entry(key.0, |entry| entry.key == key) else {
            return false;
        };
        let entry = found.get_mut();
        if entry.in_use() {
            let now = clock::now();
            entry.account = new_account(now);
            entry.queue.wake_heads(now, &mut wakeups);
        } else {
            found.remove();
        }
        true
    }

    pub(super) fn statuses(&self) -> Vec<Status> {
        let now = clock::now();
        let mut all = Vec::new();
        for shard in &*self.shards {
            // Copies are moved on, since the caller's clock may not be theirs.
            all.extend(shard.0.lock().table.iter().map(|entry| {
                let mut account = entry.account.clone();
                account.advance(now);
                self.status(entry, &account)
            }));
        }
        all
    }

    pub(super) fn status(&self, entry: &Entry, account: &Account) -> Status {
        Status {
            scope: entry.scope.to_string(),
            identity: IdentityDigest(self.mix(&entry.scope, entry.key.words())),
            windows: account.windows(),
            paused_for: account.paused_for(),
            waiting: entry.queue.len(),
        }
    }

    /// Turns a digest into a key, and a key back into its digest.
    #[inline]
    fn mix(&self, scope: &str, [a, b]: [u64; 2]) -> [u64; 2] {
        let scope = self.scopes.hash_one(scope);
        [a ^ scope, b ^ scope]
    }

    fn shard(&self, key: Key) -> &Mutex<Entries> {
        &self.shards[usize::from(key.1.to_le_bytes()[0]) % SHARDS].0
    }

    /// When a sweep is due, each call clears one shard of idle accounts until all are done.
    #[inline]
    fn sweep(&self, now: Time) {
        // Either way, since tests share the global table between clocks that are far apart.
        if now.abs_diff(self.last_sweep.load(Relaxed)) >= SWEEP_EVERY {
            self.sweep_shard(now);
        }
    }

    #[cold]
    fn sweep_shard(&self, now: Time) {
        let index = self.swept.fetch_add(1, Relaxed) % SHARDS;
        if index == SHARDS - 1 {
            self.last_sweep.store(now, Relaxed);
        }
        let table = &mut self.shards[index].0.lock().table;
        // A paused clock that has run ahead must not evict the accounts of another.
        let (ours, for_others) = (clock::id(), now.min(clock::real_now()));
        table.retain(|entry| {
            let now = if entry.clock == ours { now } else { for_others };
            entry.in_use() || entry.account.expires_at() > now
        });
        if table.len() <= table.capacity() / 4 {
            table.shrink_to_fit(|entry| entry.key.0);
        }
    }
}

impl Entries {
    #[cold]
    fn insert(&mut self, key: Key, scope: &str, now: Time) -> &mut Box<Entry> {
        if *self.scope != *scope {
            self.scope = scope.into();
        }
        let entry = Box::new(Entry::new(key, Arc::clone(&self.scope), now));
        let inserted = self.table.insert_unique(key.0, entry, |entry| entry.key.0);
        inserted.into_mut()
    }
}

impl Entry {
    pub(super) fn new(key: Key, scope: Arc<str>, now: Time) -> Self {
        Self {
            key,
            scope,
            account: new_account(now),
            queue: Queue::default(),
            open: 0,
            warned: false,
            clock: clock::id(),
        }
    }

    fn in_use(&self) -> bool {
        self.open > 0 || !self.queue.is_empty()
    }
}

impl<'a> Visit<'a> {
    #[inline]
    fn new(entry: &'a mut Entry, now: Time, wakeups: &'a mut Wakeups) -> Self {
        let now = entry.account.advance(now);
        Self {
            entry,
            now,
            wakeups,
        }
    }

    /// Has the first waiter of each line look at the account again.
    #[inline]
    pub(super) fn changed(&mut self) {
        self.entry.queue.wake_heads(self.now, self.wakeups);
    }
}

fn new_account(now: Time) -> Account {
    Account::new(RandomState::new().hash_one(now), now)
}
