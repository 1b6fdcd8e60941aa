//! Single values in headers: numbers, durations and names.

use std::num::NonZeroU64;
use std::time::Duration;

use super::words::{Word, meaning};
use crate::reading::MAX_WAIT;

/// A number that is not negative, with its whole part exact. `Duration` is just such a type.
pub(super) type Decimal = Duration;

/// Longer than any real duration, and too short to reach the sum at which humantime panics.
const MAX_DURATION_TEXT: usize = 24;

/// Digits alone.
#[inline]
pub(super) fn integer(text: &[u8]) -> Option<u64> {
    // Nineteen digits cannot overflow.
    if !(1..=19).contains(&text.len()) {
        return None;
    }
    text.iter().try_fold(0, |sum: u64, byte| {
        let digit = byte.wrapping_sub(b'0');
        (digit < 10).then(|| sum * 10 + u64::from(digit))
    })
}

/// `7`, `599.0` or `1.5e3`.
#[inline]
pub(super) fn decimal(text: &[u8]) -> Option<Decimal> {
    match integer(text) {
        Some(whole) => Some(Decimal::from_secs(whole)),
        None => float(text),
    }
}

fn float(text: &[u8]) -> Option<Decimal> {
    text.last().filter(|last| last.is_ascii_digit())?;
    from_float(str::from_utf8(text).ok()?.parse().ok()?)
}

pub(super) fn from_float(number: f64) -> Option<Decimal> {
    Decimal::try_from_secs_f64(number).ok()
}

/// `20ms` or `1h26m24.5s`.
pub(super) fn duration(text: &[u8]) -> Option<Duration> {
    text.first()
        .filter(|first| first.is_ascii_digit() && text.len() <= MAX_DURATION_TEXT)?;
    humantime::parse_duration(str::from_utf8(text).ok()?).ok()
}

/// A window's length, if it is one that can be kept to.
#[inline]
pub(super) fn period(length: Duration) -> Option<Duration> {
    (!length.is_zero() && length <= MAX_WAIT).then_some(length)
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
        let mut end = 0;
        while end < text.len() && !is_separator(text[end]) {
            end += if text[end] == b'"' {
                quoted_length(&text[end..])
            } else {
                1
            };
        }
        rest = text.get(end + 1..);
        Some(text[..end].trim_ascii())
    })
}

/// The length of the quoted string that starts `text`, which is all of it if it is not closed.
#[inline]
pub(super) fn quoted_length(text: &[u8]) -> usize {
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

/// FNV-1a, which is the same in every process and release, as stores need.
#[inline]
pub(super) fn digest(name: &[u8]) -> NonZeroU64 {
    let digest = name.iter().fold(0xcbf2_9ce4_8422_2325, |digest, &byte| {
        (digest ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    NonZeroU64::new(digest).unwrap_or(NonZeroU64::MIN)
}
