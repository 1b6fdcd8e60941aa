//! Remembers what header names mean, since a process sees the same few on every response.

use std::sync::OnceLock;

use super::name::Name;

const SLOT_BITS: u32 = 9;
const SLOTS: usize = 1 << SLOT_BITS;
const PROBES: usize = 8;
const KEY_WORDS: usize = 7;

/// Slots are filled once and never emptied, so threads only read them. A name that finds no slot
/// is parsed each time.
static MEMO: [OnceLock<Entry>; SLOTS] = [const { OnceLock::new() }; SLOTS];

struct Entry {
    length: usize,
    words: [[u8; 8]; KEY_WORDS],
    tail: [u8; 8],
    meaning: Option<Name>,
}

/// Calls `found` with the meaning of `name`, if it has one.
#[inline]
pub(super) fn with_meaning(name: &str, found: impl FnOnce(&Name)) {
    let parsed;
    let meaning = if let Some(entry) = entry(name) {
        &entry.meaning
    } else {
        parsed = Name::parse(name);
        &parsed
    };
    if let Some(meaning) = meaning {
        found(meaning);
    }
}

#[inline]
fn entry(name: &str) -> Option<&'static Entry> {
    let bytes = name.as_bytes();
    let (words, _) = bytes.as_chunks();
    if words.len() > KEY_WORDS {
        return None;
    }
    let tail = tail(bytes);
    let head = words.first().unwrap_or(&tail);
    let mixed = u64::from_le_bytes(*head).rotate_left(29) ^ u64::from_le_bytes(tail);
    let hash = (mixed ^ bytes.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let first = usize::try_from(hash >> (64 - SLOT_BITS)).ok()?;
    (first..first + PROBES)
        .map(|slot| MEMO[slot % SLOTS].get_or_init(|| Entry::new(name)))
        .find(|entry| {
            entry.length == bytes.len()
                && entry.tail == tail
                && words.iter().zip(&entry.words).all(|(a, b)| a == b)
        })
}

/// The last eight bytes, or all of a shorter name. With the whole words they cover the name.
#[inline]
fn tail(name: &[u8]) -> [u8; 8] {
    name.last_chunk().copied().unwrap_or_else(|| {
        let packed = name.iter().fold(0, |all, &b| all << 8 | u64::from(b));
        packed.to_le_bytes()
    })
}

impl Entry {
    #[cold]
    fn new(name: &str) -> Self {
        let (given, _) = name.as_bytes().as_chunks();
        let mut words = [[0; 8]; KEY_WORDS];
        words[..given.len()].copy_from_slice(given);
        Self {
            length: name.len(),
            words,
            tail: tail(name.as_bytes()),
            meaning: Name::parse(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_their_meaning_when_they_collide_and_overflow_the_memo() {
        for _ in 0..2 {
            for n in 0..3 * SLOTS {
                let same_ends = format!("x-ratelimit-{n:04}s-remaining");
                let other_ends = format!("v{n}-ratelimit-reset");
                for name in [same_ends, other_ends] {
                    let mut remembered = None;
                    with_meaning(&name, |meaning| remembered = Some(*meaning));
                    assert!(remembered.is_some());
                    assert_eq!(remembered, Name::parse(&name));
                }
            }
        }
    }
}
