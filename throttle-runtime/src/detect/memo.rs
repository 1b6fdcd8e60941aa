//! Remembers what header names mean, since a thread sees the same few on every response.

use std::cell::RefCell;

use arrayvec::ArrayString;

use super::name::Name;

const SLOTS: usize = 128;
/// Room for the names of a dozen APIs, and few enough to keep probes short.
const MAX_NAMES: usize = 80;
/// No shorter name follows a grammar.
const SHORTEST: usize = "ratelimit".len();

/// A hash table of names. It starts again when full, so ever-new names do no lasting harm.
pub(super) struct Memo {
    slots: [Slot; SLOTS],
    names: usize,
}

#[derive(Clone, Copy)]
struct Slot {
    /// Empty if the slot is free. A name that does not fit leaves it so, and is parsed each time.
    name: ArrayString<60>,
    meaning: Option<Name>,
}

impl Memo {
    const EMPTY: Self = Self {
        slots: [Slot {
            name: ArrayString::new_const(),
            meaning: None,
        }; SLOTS],
        names: 0,
    };

    /// Lends this thread's memo, which has no destructor and so lasts as long as the thread.
    #[inline]
    pub(super) fn with(work: impl FnOnce(&mut Self)) {
        thread_local!(static MEMO: RefCell<Memo> = const { RefCell::new(Memo::EMPTY) });
        MEMO.with_borrow_mut(work);
    }

    /// What [`Name::parse`] makes of `name`.
    #[inline]
    pub(super) fn meaning(&mut self, name: &str) -> Option<&Name> {
        if name.len() < SHORTEST {
            return Name::fixed(name);
        }
        let slot = home(name.as_bytes());
        if same(self.slots[slot].name.as_bytes(), name.as_bytes()) {
            return self.slots[slot].meaning.as_ref();
        }
        self.search(slot, name)
    }

    /// Finds or fills the slot of a name that is not at home.
    #[cold]
    fn search(&mut self, mut slot: usize, name: &str) -> Option<&Name> {
        while !self.slots[slot].name.is_empty() {
            if *self.slots[slot].name == *name {
                return self.slots[slot].meaning.as_ref();
            }
            slot = (slot + 1) % SLOTS;
        }
        if self.names == MAX_NAMES {
            *self = Self::EMPTY;
            return self.search(home(name.as_bytes()), name);
        }
        let slot = &mut self.slots[slot];
        self.names += usize::from(slot.name.try_push_str(name).is_ok());
        slot.meaning = Name::parse(name);
        slot.meaning.as_ref()
    }
}

/// A quick test that passes every name with a meaning, and few others.
///
/// One that follows a grammar is no shorter than `ratelimit` and has the `m` of `limit`, and the
/// longest fixed ones have the `m` of `ms`.
#[inline]
pub(super) fn may_matter(name: &str) -> bool {
    match name.len() {
        16..=32 => ends_hold_m::<16>(name),
        SHORTEST..16 => ends_hold_m::<8>(name) || Name::fixed(name).is_some(),
        ..SHORTEST => Name::fixed(name).is_some(),
        _ => true,
    }
}

/// Searches the first and last `N` bytes. With no early exit, this compiles to vector instructions.
#[expect(clippy::needless_bitwise_bool, reason = "`||` exits early")]
#[inline]
fn ends_hold_m<const N: usize>(name: &str) -> bool {
    let name = name.as_bytes();
    let (Some(head), Some(tail)) = (name.first_chunk::<N>(), name.last_chunk::<N>()) else {
        return true;
    };
    (0..N).fold(false, |found, at| {
        found | (head[at] == b'm') | (tail[at] == b'm')
    })
}

/// `a == b`, with no call to `memcmp` for names of the usual lengths.
#[inline]
fn same(a: &[u8], b: &[u8]) -> bool {
    match b.len() {
        _ if a.len() != b.len() => false,
        16..=32 => {
            a.first_chunk::<16>() == b.first_chunk() && a.last_chunk::<16>() == b.last_chunk()
        }
        8..16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        _ => a == b,
    }
}

/// Names of one API share their start, so their length and ending tell them apart.
#[inline]
fn home(name: &[u8]) -> usize {
    let ending = name.last_chunk::<16>().unwrap_or(&[0; 16]).as_chunks().0;
    let [a, b] = [ending[0], ending[1]].map(u64::from_le_bytes);
    let mixed = (a.rotate_left(29) ^ b ^ name.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    usize::from(mixed.to_be_bytes()[0]) * SLOTS / 256
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_their_meaning_when_they_collide_and_overflow_the_memo() {
        let mut memo = Memo::EMPTY;
        for n in 0..3 * SLOTS {
            let same_ends = format!("x-ratelimit-user-v{n:04}-tokens-remaining");
            let other_ends = format!("ratelimit-reset-v{n}");
            let too_long = format!("{}-{other_ends}", "v".repeat(60));
            for name in [&same_ends, &other_ends, &too_long].repeat(2) {
                let remembered = memo.meaning(name).copied();
                assert!(remembered.is_some());
                assert_eq!(remembered, Name::parse(name));
            }
        }
    }

    #[test]
    fn no_name_that_is_read_is_turned_away_early() {
        let marked = |n| format!("{}ratelimit-reset-{}", "x-".repeat(n % 5), "v".repeat(n));
        let others = [
            "age",
            "ratelimit",
            "x-ms-retry-after-ms",
            "sforce-limit-info",
        ];
        for name in (0..40).map(marked).chain(others.map(String::from)) {
            assert!(Name::parse(&name).is_some() && may_matter(&name), "{name}");
        }
    }

    #[test]
    fn a_flood_of_names_leaves_room_for_the_next() {
        let mut memo = Memo::EMPTY;
        for n in 0..10 * SLOTS {
            memo.meaning(&format!("x-limit-{n}"));
        }
        memo.meaning("ratelimit");
        assert!(memo.slots.iter().any(|slot| &slot.name == "ratelimit"));
    }
}
