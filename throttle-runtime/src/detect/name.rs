//! What a header's name says: which part of which window its value is.

use std::time::Duration;

use arrayvec::ArrayString;

use super::value::{digest, period};
use super::words::{self, Word};
use crate::Dimension;
use crate::reading::Refill;

/// Longer names are never rate-limit headers.
const MAX_NAME: usize = 128;

/// The meaning of a header's name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Name {
    pub(super) role: Role,
    /// The value is in milliseconds.
    pub(super) millis: bool,
    pub(super) family: Family,
}

/// What a header's value is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Limit,
    Remaining,
    Used,
    Reset,
    ResetAfter,
    ResetAt,
    Period,
    Policy,
    Bucket,
    /// Named for nothing but the rate limit: a limit if it is a number, else `Fields`.
    Bare,
    /// Keys and values, as in the IETF `RateLimit` field.
    Fields,
    /// `32/40`.
    UsedOfSize,
    // The rest are about the whole response.
    RetryAfter,
    RetryAfterMs,
    OtherRetryAfter,
    Date,
    Age,
}

impl Role {
    pub(super) const COUNT: usize = Self::Age as usize + 1;

    pub(super) fn is_of_window(self) -> bool {
        (self as usize) < Self::RetryAfter as usize
    }
}

/// What the names of one set of headers, such as a triple, have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Family {
    pub(super) dimension: Dimension,
    /// The same however the rate limit itself is spelt. 0 where the names say nothing more.
    pub(super) id: u32,
    /// Also tells `x-ratelimit`, `x-rate-limit` and `ratelimit` apart.
    pub(super) spelling: u32,
    pub(super) period: Option<Duration>,
    /// `Continuous` holds only if the reset is written as a duration, as in `6m0s`.
    pub(super) refill: Refill,
    pub(super) rounding: u16,
}

impl Family {
    pub(super) const PLAIN: Self = Self::numbered(0);
    /// Headers that only the user's or a profile's word makes a family.
    pub(super) const NAMED: Self = Self::numbered(1 << 8);
    const USED_OF_SIZE: Self = Self::numbered(2 << 8);

    const fn numbered(id: u32) -> Self {
        Self {
            dimension: Dimension::REQUESTS,
            id,
            spelling: id,
            period: None,
            refill: Refill::Unknown,
            rounding: 0,
        }
    }
}

impl Name {
    /// Reads a name in lower case. `None` if the detector has no use for the header.
    pub(super) fn parse(name: &str) -> Option<Self> {
        if let Some(fixed) = Self::fixed(name) {
            return Some(*fixed);
        }
        if name.len() > MAX_NAME || !name.contains("limit") {
            return None;
        }
        if name.ends_with("-api-call-limit") || name == "sforce-limit-info" {
            return Some(Self::new(Role::UsedOfSize, Family::USED_OF_SIZE));
        }
        Parts::of(name)?.into_name(name)
    }

    /// The names that follow no grammar. All the others hold the word `limit`.
    #[inline]
    pub(super) fn fixed(name: &str) -> Option<&'static Self> {
        Some(match name {
            "date" => &const { Self::new(Role::Date, Family::PLAIN) },
            "age" => &const { Self::new(Role::Age, Family::PLAIN) },
            "retry-after" => &const { Self::new(Role::RetryAfter, Family::PLAIN) },
            "x-retry-after" => &const { Self::new(Role::OtherRetryAfter, Family::PLAIN) },
            "retry-after-ms" | "x-retry-after-ms" | "x-ms-retry-after-ms" => {
                &const { Self::new(Role::RetryAfterMs, Family::PLAIN) }
            }
            _ => return None,
        })
    }

    const fn new(role: Role, family: Family) -> Self {
        Self {
            role,
            millis: matches!(role, Role::RetryAfterMs),
            family,
        }
    }
}

/// The words of a name, sorted by what they say.
#[derive(Default)]
struct Parts {
    marker: Marker,
    role: Option<Role>,
    millis: bool,
    /// `Some(None)` is a month or a year.
    #[allow(
        clippy::option_option,
        reason = "a period can be named yet of no fixed length"
    )]
    seconds: Option<Option<u64>>,
    known_unit: Option<Dimension>,
    unit: ArrayString<{ 2 * MAX_NAME }>,
    unit_follows_role: bool,
    /// Every word that tells this family from the plain one.
    qualifiers: ArrayString<{ 2 * MAX_NAME }>,
}

/// The words that make a name a rate limit's.
#[derive(Clone, Copy, Default, PartialEq)]
enum Marker {
    #[default]
    NotYet,
    /// `limit` alone, which page sizes and upload sizes have too.
    Limit,
    RateLimit {
        vendor: bool,
    },
}

impl Parts {
    fn of(name: &str) -> Option<Self> {
        let mut parts = Self::default();
        let mut previous = Word::Filler;
        for (word, text) in words::split(name)? {
            if word == Word::Foreign {
                return None;
            }
            if !parts.take_structure(word, previous) {
                parts.take_qualifier(word, text, previous);
            }
            previous = word;
        }
        Some(parts)
    }

    /// Takes a word that differs between the headers of one family, or that all families have.
    fn take_structure(&mut self, word: Word, previous: Word) -> bool {
        let marked = self.marker != Marker::NotYet;
        match (word, self.role) {
            (Word::Limit, _) if !marked && previous == Word::Rate => {
                let vendor = !self.qualifiers.is_empty();
                self.marker = Marker::RateLimit { vendor };
            }
            (Word::Limit, _) if !marked => self.marker = Marker::Limit,
            (Word::Limit, None | Some(Role::Bucket | Role::Period)) => {
                self.role = Some(Role::Limit);
            }
            (Word::Role(role), None | Some(Role::Bucket | Role::Period))
            | (Word::Role(role @ (Role::Remaining | Role::Reset)), Some(Role::Limit)) => {
                self.role = Some(role);
            }
            (Word::After, Some(Role::Reset)) => self.role = Some(Role::ResetAfter),
            (Word::At, Some(Role::Reset)) => self.role = Some(Role::ResetAt),
            (Word::Milliseconds, _) => self.millis = true,
            (Word::Seconds, _) => return !matches!(previous, Word::Unknown | Word::Number(_)),
            (Word::Rate | Word::Limit | Word::Filler | Word::After | Word::At, _) => {}
            _ => return false,
        }
        true
    }

    fn take_qualifier(&mut self, word: Word, text: &str, previous: Word) {
        push_word(&mut self.qualifiers, text);
        let marked = self.marker != Marker::NotYet;
        match (word, previous) {
            (Word::Seconds, Word::Number(n)) => self.seconds = Some(Some(n.into())),
            (Word::Period(unit), Word::Number(n)) => {
                self.seconds = Some(Some(u64::from(n) * u64::from(unit)));
            }
            (Word::Period(seconds), _) => self.seconds = Some(Some(seconds.into())),
            (Word::Calendar, _) => self.seconds = Some(None),
            (Word::Concurrent, _) => self.known_unit = Some(Dimension::CONCURRENT_REQUESTS),
            (Word::Requests, _) => self.known_unit = self.known_unit.or(Some(Dimension::REQUESTS)),
            // Before the marker, other words name the vendor and a lone `token` is a credential.
            (Word::Tokens, _) if marked || text == "tokens" => push_word(&mut self.unit, "tokens"),
            (Word::Unknown | Word::Seconds, _) if marked => push_word(&mut self.unit, text),
            _ => {}
        }
        self.unit_follows_role |= self.role.is_some();
    }

    fn into_name(self, name: &str) -> Option<Name> {
        let open_ended = !matches!(self.unit.as_str(), "" | "tokens");
        let role = match (self.marker, self.role) {
            (Marker::Limit, Some(role)) if self.seconds.is_some() => role,
            (Marker::NotYet | Marker::Limit, _) => return None,
            (Marker::RateLimit { .. }, Some(role)) => role,
            (Marker::RateLimit { vendor }, None) if open_ended => vendor.then_some(Role::Fields)?,
            // `x-ratelimit-global` and `x-ratelimit-key` are remarks, not counts.
            (Marker::RateLimit { .. }, None) => {
                let counts = self.seconds.is_some() || self.known_unit.is_some();
                (counts || !self.unit.is_empty() || name.ends_with("limit"))
                    .then_some(Role::Bare)?
            }
        };
        let dimension = match self.known_unit {
            Some(dimension) => dimension,
            None if self.unit.is_empty() || role == Role::Fields => Dimension::REQUESTS,
            None => Dimension::new(&self.unit),
        };
        let (refill, rounding) = match (name.starts_with("anthropic-"), self.seconds) {
            (true, None) if dimension == Dimension::REQUESTS => (Refill::EachMinute, 0),
            (true, None) => (Refill::EachMinute, 500),
            _ if self.unit_follows_role => (Refill::Continuous, 0),
            _ => (Refill::Unknown, 0),
        };
        let id = family_id(&self.qualifiers);
        let style = u32::from(name.starts_with("x-")) + 2 * u32::from(name.contains("ratelimit"));
        let seconds = self.seconds.flatten();
        Some(Name {
            role,
            millis: self.millis,
            family: Family {
                dimension,
                id,
                spelling: id + style,
                period: seconds.and_then(|seconds| period(Duration::from_secs(seconds))),
                refill,
                rounding,
            },
        })
    }
}

/// The low byte is left clear, to number the spellings and the repeats of a family.
fn family_id(qualifiers: &str) -> u32 {
    if qualifiers.is_empty() {
        return Family::PLAIN.id;
    }
    let [.., a, b, c] = digest(qualifiers.as_bytes()).get().to_le_bytes();
    u32::from_le_bytes([0, a, b, c | 0x80])
}

/// A name's words and their separators fit in twice its length.
fn push_word(words: &mut ArrayString<{ 2 * MAX_NAME }>, word: &str) {
    if !words.is_empty() {
        words.push('_');
    }
    words.push_str(word);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn family(name: &str) -> Family {
        Name::parse(name).unwrap().family
    }

    #[test]
    fn the_plain_triple_is_one_family_in_three_spellings() {
        let [a, b, c] = ["x-ratelimit-limit", "x-rate-limit", "ratelimit-reset"].map(family);
        assert_eq!([a.id, b.id, c.id], [0; 3]);
        assert!(a.spelling != b.spelling && b.spelling != c.spelling && a.spelling != c.spelling);
    }

    #[test]
    fn family_ids_are_fixed_because_stores_keep_them() {
        assert_eq!(family("x-app-rate-limit").id, 0xe74f_a700);
        assert_eq!(digest(b"core").get(), 0xbf2_fb91_1980_759e);
    }
}
