//! Single values in headers: numbers, durations and names.

use std::num::NonZeroU64;
use std::time::Duration;

use super::duration::duration;
use super::words::{Word, meaning};
use crate::reading::is_period;

/// A number that is not negative, with its whole part exact. `Duration` is just such a type.
pub(super) type Decimal = Duration;

/// Digits alone.
#[inline]
pub(super) fn integer(text: &[u8]) -> Option<u64> {
    leading_integer(text).and_then(|(number, rest)| rest.is_empty().then_some(number))
}

/// The digits that start `text`, and what follows them.
#[inline]
pub(super) fn leading_integer(text: &[u8]) -> Option<(u64, &[u8])> {
    let (mut number, mut rest) = (0_u64, text);
    while let [byte, after @ ..] = rest
        && let digit @ ..10 = u64::from(*byte).wrapping_sub(b'0'.into())
    {
        number = number.wrapping_mul(10).wrapping_add(digit);
        rest = after;
    }
    // Nineteen digits cannot have wrapped.
    (1..=19)
        .contains(&(text.len() - rest.len()))
        .then_some((number, rest))
}

/// One value of a list.
#[derive(Clone, Copy)]
pub(super) enum Token<'a> {
    Integer(u64),
    Text(&'a [u8]),
}

impl<'a> Token<'a> {
    /// Takes the value that starts `text`, and leaves the delimiter that ends it.
    #[inline]
    pub(super) fn take(text: &mut &'a [u8], is_delimiter: impl Fn(u8) -> bool) -> Self {
        if let Some((number, rest)) = leading_integer(text)
            && rest.first().is_none_or(|&byte| is_delimiter(byte))
        {
            *text = rest;
            return Self::Integer(number);
        }
        let end = text.iter().position(|&byte| is_delimiter(byte));
        let (token, rest) = text.split_at(end.unwrap_or(text.len()));
        *text = rest;
        Self::Text(trim(token))
    }

    #[inline]
    pub(super) fn decimal(self) -> Option<Decimal> {
        match self {
            Self::Integer(whole) => Some(Decimal::from_secs(whole)),
            Self::Text(text) => decimal(text),
        }
    }

    pub(super) fn period(self) -> Option<Duration> {
        match self {
            Self::Integer(seconds) => period(Duration::from_secs(seconds)),
            Self::Text(text) => parse_period(text, false),
        }
    }
}

/// `7`, `599.0` or `1.5e3`.
#[inline]
pub(super) fn decimal(text: &[u8]) -> Option<Decimal> {
    text.last().filter(|last| last.is_ascii_digit())?;
    integer(text)
        .map(Decimal::from_secs)
        .or_else(|| float(text))
}

#[cold]
fn float(text: &[u8]) -> Option<Decimal> {
    from_float(str::from_utf8(text).ok()?.parse().ok()?)
}

pub(super) fn from_float(number: f64) -> Option<Decimal> {
    Decimal::try_from_secs_f64(number).ok()
}

/// A window's length, if it is one that can be kept to.
#[inline]
pub(super) fn period(length: Duration) -> Option<Duration> {
    is_period(length).then_some(length)
}

/// `60`, `15m` or `minute`. A bare number is in seconds, or else `millis`.
pub(super) fn parse_period(text: &[u8], millis: bool) -> Option<Duration> {
    let length = match decimal(text) {
        Some(number) if millis => number / 1000,
        Some(seconds) => seconds,
        None => duration(text).or_else(|| match meaning(str::from_utf8(text).ok()?) {
            Word::Period(seconds) => Some(Duration::from_secs(seconds.into())),
            _ => None,
        })?,
    };
    period(length)
}

/// `trim_ascii`, made quick for the usual text that has nothing to trim.
#[inline]
pub(super) fn trim(text: &[u8]) -> &[u8] {
    if let (Some(b'!'..), Some(b'!'..)) = (text.first(), text.last()) {
        return text;
    }
    std::hint::cold_path();
    text.trim_ascii()
}

/// The text on each side of the first `separator`, trimmed.
#[inline]
pub(super) fn split_pair(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = text.iter().position(|&byte| byte == separator)?;
    Some((text[..at].trim_ascii(), text[at + 1..].trim_ascii()))
}

/// Splits at each separator that is not in a quoted string, and trims the pieces.
#[inline]
pub(super) fn split(text: &[u8], is_separator: impl Fn(u8) -> bool) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = unquoted_position(text, &is_separator);
        rest = text.get(end + 1..);
        Some(text[..end].trim_ascii())
    })
}

/// Where the first separator outside quotes is, or the end of `text`.
#[inline]
pub(super) fn unquoted_position(text: &[u8], is_separator: impl Fn(u8) -> bool) -> usize {
    let mut end = 0;
    while let Some(&byte) = text.get(end) {
        match byte {
            b'"' => end += quoted_length(&text[end..]),
            _ if is_separator(byte) => return end,
            _ => end += 1,
        }
    }
    text.len()
}

/// The length of the quoted string that starts `text`, which is all of it if it is not closed.
#[inline]
fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    text.len()
}

#[inline]
pub(super) fn unquote(text: &[u8]) -> &[u8] {
    match text {
        [b'"', inner @ .., b'"'] => inner,
        _ => text,
    }
}

/// The digest of a server's name for something.
#[inline]
pub(super) fn digest(name: &[u8]) -> NonZeroU64 {
    NonZeroU64::new(Digest::EMPTY.and(name).0).unwrap_or(NonZeroU64::MIN)
}

/// FNV-1a, which is the same in every process and release, as stores need.
#[derive(Clone, Copy)]
pub(crate) struct Digest(pub(crate) u64);

impl Digest {
    pub(crate) const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    #[inline]
    pub(crate) fn and(self, bytes: &[u8]) -> Self {
        let step = |digest: u64, &byte| (digest ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Self(bytes.iter().fold(self.0, step))
    }
}
