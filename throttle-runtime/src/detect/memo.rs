//! Remembers what header names mean, since a process sees the same few on every response.

use std::sync::OnceLock;

use arrayvec::ArrayVec;

use super::name::Name;

const SLOT_BITS: u32 = 9;
const SLOTS: usize = 1 << SLOT_BITS;
const PROBES: usize = 8;

/// Slots are filled once and never emptied, so threads only read them. A name that finds no slot
/// is parsed each time.
static MEMO: [OnceLock<Entry>; SLOTS] = [const { OnceLock::new() }; SLOTS];

struct Entry {
    key: Key,
    middle: ArrayVec<u8, 32>,
    meaning: Option<Name>,
}

/// The length of a name and 16 bytes from each end, which is all of most names.
#[derive(Clone, Copy)]
struct Key {
    length: usize,
    ends: [u64; 4],
}

/// The meaning of `name`, which is put in `spare` if it cannot be remembered.
#[inline]
pub(super) fn meaning<'a>(name: &str, spare: &'a mut Option<Name>) -> Option<&'a Name> {
    let Some(key) = Key::new(name.as_bytes()) else {
        return Name::fixed(name);
    };
    match MEMO[key.slot()].get() {
        Some(entry) if entry.is_for(&key, name) => entry.meaning.as_ref(),
        _ => search(name, spare),
    }
}

/// Finds or makes the entry of a name that is not in its first slot.
#[cold]
fn search<'a>(name: &str, spare: &'a mut Option<Name>) -> Option<&'a Name> {
    let key = Key::new(name.as_bytes())?;
    if let Ok(middle) = ArrayVec::try_from(middle(name)) {
        for slot in key.slot()..key.slot() + PROBES {
            let entry = MEMO[slot % SLOTS].get_or_init(|| Entry {
                key,
                middle: middle.clone(),
                meaning: Name::parse(name),
            });
            if entry.is_for(&key, name) {
                return entry.meaning.as_ref();
            }
        }
    }
    *spare = Name::parse(name);
    spare.as_ref()
}

impl Entry {
    #[inline]
    fn is_for(&self, key: &Key, name: &str) -> bool {
        // Word by word, since comparing the arrays would send the key through memory.
        let [a, b, c, d] = key.ends;
        let ends = &self.key.ends;
        (self.key.length, ends[0], ends[1], ends[2], ends[3]) == (key.length, a, b, c, d)
            && (key.length <= 32 || *self.middle == *middle(name))
    }
}

impl Key {
    /// `None` for a name of less than a word.
    #[inline]
    fn new(name: &[u8]) -> Option<Self> {
        let word = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes);
        let (first, last) = (word(name.first_chunk()?), word(name.last_chunk()?));
        let inner = match (name.first_chunk::<16>(), name.last_chunk::<16>()) {
            (Some(head), Some(tail)) => [word(head.last_chunk()?), word(tail.first_chunk()?)],
            _ => [0, 0],
        };
        Some(Self {
            length: name.len(),
            ends: [first, inner[0], inner[1], last],
        })
    }

    #[inline]
    fn slot(&self) -> usize {
        let [first, second, _, last] = self.ends;
        let mixed = first.rotate_left(29) ^ second ^ last.rotate_left(13);
        (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize
    }
}

/// What a name's key leaves out.
fn middle(name: &str) -> &[u8] {
    let end = name.len().saturating_sub(16);
    name.as_bytes().get(16..end).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_their_meaning_when_they_collide_and_overflow_the_memo() {
        for _ in 0..2 {
            for n in 0..3 * SLOTS {
                let same_ends = format!("x-ratelimit-user-v{n:04}-tokens-remaining");
                let other_ends = format!("v{n}-ratelimit-reset");
                for name in [same_ends, other_ends] {
                    let remembered = meaning(&name, &mut None).copied();
                    assert!(remembered.is_some());
                    assert_eq!(remembered, Name::parse(&name));
                }
            }
        }
    }
}
