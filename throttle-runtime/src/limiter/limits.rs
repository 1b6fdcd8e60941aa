//! The syntax of `limits` and `set_limit`: `"60/1m, 90000 tokens/1m"`.

use crate::account::time::span;
use crate::account::{Limit, MAX_COUNT};
use crate::reading::{MAX_WINDOWS, is_period};
use crate::{ConfigError, Dimension};

pub(super) fn parse(text: &str) -> Result<Vec<Limit>, ConfigError> {
    let mut limits: Vec<Limit> = Vec::new();
    for part in text
        .split(',')
        .map(str::trim)
        .filter(|part| !part.is_empty())
    {
        let invalid = |why: &str| {
            ConfigError::new(format!(
                "cannot read the limit {part:?}: {why}; write limits like \"60/1m, 90000 tokens/1h\""
            ))
        };
        let limit = parse_one(part).map_err(invalid)?;
        if limits
            .iter()
            .any(|l| (l.dimension, l.period) == (limit.dimension, limit.period))
        {
            return Err(invalid("its period is given twice"));
        }
        if limits.len() == MAX_WINDOWS {
            return Err(invalid(&format!("at most {MAX_WINDOWS} can be given")));
        }
        limits.push(limit);
    }
    Ok(limits)
}

fn parse_one(text: &str) -> Result<Limit, &'static str> {
    let (count, period) = text.split_once('/').ok_or("it has no `/` and period")?;
    let mut words = count.split_whitespace();
    let amount = (words.next())
        .and_then(|amount| amount.replace('_', "").parse().ok())
        .filter(|amount| (1..=MAX_COUNT).contains(amount))
        .ok_or("the count must be a whole number from 1 to 2^44")?;
    let dimension = words.next().map_or(Dimension::REQUESTS, Dimension::new);
    if words.next().is_some() {
        return Err("the unit must be one word");
    }
    let period = period.trim();
    let one = if period.starts_with(char::is_alphabetic) {
        "1"
    } else {
        ""
    };
    let period = humantime::parse_duration(&format!("{one}{period}"))
        .map_err(|_| "the period must be a duration such as 30s, 1m, 1h or 1d")?;
    if !is_period(period) {
        return Err("the period must be above zero and at most 400 days");
    }
    Ok(Limit {
        dimension,
        amount,
        period: span(period),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::account::time::{HOUR, MINUTE};

    #[test]
    fn reads_counts_units_and_periods() {
        let read = parse("60/1m, 90_000 tokens / hour,").unwrap();
        let read: Vec<_> = read
            .iter()
            .map(|l| (l.amount, l.dimension.as_str(), l.period))
            .collect();
        assert_eq!(read, [(60, "requests", MINUTE), (90_000, "tokens", HOUR)]);
    }

    #[test]
    fn names_the_part_that_is_wrong() {
        for (text, why) in [
            ("60", "no `/`"),
            ("5,000/1h", "no `/`"),
            ("0/1m", "whole number"),
            ("60/60", "duration"),
            ("60/0s", "above zero"),
            ("60/1m, 70/60s", "twice"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(why), "{text}: {message}");
        }
    }
}
