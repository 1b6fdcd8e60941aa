//! Durations with units, as Go and people write them.

use std::time::Duration;

use super::value::{leading_integer, trim};

/// Longer than any real duration.
const MAX_TEXT: usize = 24;

/// `20ms` or `1h26m24.5s`: numbers, each with its unit.
#[inline]
pub(super) fn duration(mut text: &[u8]) -> Option<Duration> {
    if text.len() > MAX_TEXT {
        return None;
    }
    let mut nanos = 0_u64;
    loop {
        let (whole, rest) = leading_integer(text)?;
        let (fraction, rest) = match rest {
            [b'.', digits @ ..] => {
                let (part, rest) = leading_integer(digits)?;
                (Some((part, digits.len() - rest.len())), rest)
            }
            _ => (None, rest),
        };
        let end = rest.iter().position(u8::is_ascii_digit);
        let (unit, rest) = rest.split_at(end.unwrap_or(rest.len()));
        let unit = nanos_in(trim(unit))?;
        nanos = nanos.checked_add(whole.checked_mul(unit)?)?;
        if let Some((part, places)) = fraction {
            nanos = nanos.checked_add(fraction_of(unit, part, places)?)?;
        }
        if rest.is_empty() {
            return Some(Duration::from_nanos(nanos));
        }
        text = rest;
    }
}

/// The share of `unit` that `places` decimal places stand for, if that is a whole number.
#[inline]
fn fraction_of(unit: u64, part: u64, places: usize) -> Option<u64> {
    let scale = u128::from(10_u64.checked_pow(places.try_into().ok()?)?);
    let scaled = u128::from(unit) * u128::from(part);
    let share = scaled / scale;
    (share * scale == scaled).then_some(share.try_into().ok()?)
}

#[inline]
fn nanos_in(unit: &[u8]) -> Option<u64> {
    const MICROS: &[u8] = "µs".as_bytes();
    const SECOND: u64 = 1_000_000_000;
    Some(match unit {
        b"ns" | b"nsec" | b"nanos" => 1,
        b"us" | b"usec" | MICROS => 1000,
        b"ms" | b"msec" | b"millis" => 1_000_000,
        b"s" | b"sec" | b"secs" | b"second" | b"seconds" => SECOND,
        b"m" | b"min" | b"mins" | b"minute" | b"minutes" => 60 * SECOND,
        b"h" | b"hr" | b"hrs" | b"hour" | b"hours" => 3600 * SECOND,
        b"d" | b"day" | b"days" => 86_400 * SECOND,
        b"w" | b"wk" | b"wks" | b"week" | b"weeks" => 604_800 * SECOND,
        b"M" | b"month" | b"months" => 2_630_016 * SECOND,
        b"y" | b"yr" | b"yrs" | b"year" | b"years" => 31_557_600 * SECOND,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_they_do_in_humantime() {
        let numbers = [
            "0", "7", "20", "1.5", "0.250000", "1.", ".5", "-1", "1e3", "",
        ];
        let units = "us µs ms s secs m min h hours d w M y S x".split(' ');
        for (number, unit) in units.flat_map(|unit| numbers.map(|number| (number, unit))) {
            for text in [
                format!("{number}{unit}"),
                format!("{number} {unit}"),
                format!("1h {number}{unit}"),
                format!("{number}{unit}24.5s"),
                format!("{number}{unit}3"),
            ] {
                let expected = humantime::parse_duration(&text).ok();
                assert_eq!(duration(text.as_bytes()), expected, "{text}");
            }
        }
    }

    #[test]
    fn a_duration_that_overflows_is_unreadable() {
        for text in ["600y", "9999999999999999999h", "500y500y", "584.9y"] {
            assert_eq!(duration(text.as_bytes()), None, "{text}");
        }
    }
}
