//! The words that rate-limit header names are made of.

use arrayvec::ArrayVec;

use super::name::Role;

/// What one word of a header name means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Word {
    Rate,
    Limit,
    Role(Role),
    /// After `reset`, makes it a delay.
    After,
    /// After `reset`, makes it a second spelling of the time.
    At,
    /// A period, in seconds.
    Period(u32),
    /// A period of no fixed length.
    Calendar,
    /// The unit of the value, or the end of a unit such as `audio-seconds`.
    Seconds,
    Milliseconds,
    Number(u32),
    Requests,
    Tokens,
    Concurrent,
    /// Whose quota it is, not what it counts.
    Scope,
    Filler,
    /// Shows that the header states no quota that is enforced.
    Foreign,
    Unknown,
}

/// The words of a name, with their text.
pub(super) type Words<'a> = ArrayVec<(Word, &'a str), 16>;

/// The longest word that [`meaning`] knows.
const LONGEST: usize = 12;

/// Splits a name at `-` and `_`, and inside compounds such as `appminlimit`. `None` if it has too
/// many words.
pub(super) fn split(name: &str) -> Option<Words<'_>> {
    let mut words = Words::new();
    for part in name.split(['-', '_']) {
        let pieces = match part.split_once("ratelimit") {
            Some((before, after)) => [before, "rate", "limit", after],
            None => [part, "", "", ""],
        };
        for piece in pieces.into_iter().filter(|piece| !piece.is_empty()) {
            match compound(piece) {
                Some(known) => words.try_extend_from_slice(&known).ok()?,
                None => words.try_push((meaning(piece), piece)).ok()?,
            }
        }
    }
    Some(words)
}

/// The known words that `text` is a run of, taking the longest each time.
fn compound(mut text: &str) -> Option<Words<'_>> {
    let mut words = Words::new();
    while !text.is_empty() {
        let (word, rest) = (3..=LONGEST)
            .rev()
            .filter_map(|length| text.split_at_checked(length))
            .find(|(word, _)| meaning(word) != Word::Unknown)?;
        words.try_push((meaning(word), word)).ok()?;
        text = rest;
    }
    Some(words)
}

pub(super) fn meaning(word: &str) -> Word {
    match word {
        "rate" => Word::Rate,
        "limit" => Word::Limit,
        "max" | "total" => Word::Role(Role::Limit),
        "remaining" | "remain" | "left" | "available" => Word::Role(Role::Remaining),
        "used" | "usage" | "count" | "observed" => Word::Role(Role::Used),
        "reset" | "resets" => Word::Role(Role::Reset),
        "period" | "interval" | "window" | "duration" => Word::Role(Role::Period),
        "policy" => Word::Role(Role::Policy),
        "name" | "resource" | "bucket" | "group" => Word::Role(Role::Bucket),
        "retry" | "wait" => Word::Role(Role::OtherRetryAfter),
        "after" | "in" => Word::After,
        "at" | "time" | "timestamp" | "date" | "epoch" => Word::At,
        "second" | "secondly" | "sec" => Word::Period(1),
        "minute" | "minutes" | "minutely" | "min" => Word::Period(60),
        "hour" | "hours" | "hourly" => Word::Period(3600),
        "day" | "days" | "daily" => Word::Period(86_400),
        "week" | "weekly" => Word::Period(604_800),
        "month" | "monthly" | "year" | "yearly" => Word::Calendar,
        "seconds" | "secs" => Word::Seconds,
        "ms" | "millis" | "milliseconds" => Word::Milliseconds,
        "requests" | "request" | "req" | "reqs" | "calls" => Word::Requests,
        "tokens" | "token" | "bysize" => Word::Tokens,
        "concurrent" | "concurrency" => Word::Concurrent,
        "account" | "api" | "app" | "application" | "based" | "burst" | "client" | "endpoint"
        | "free" | "global" | "hard" | "ip" | "key" | "long" | "method" | "model" | "org"
        | "organization" | "plan" | "plans" | "project" | "quota" | "rapid" | "read" | "route"
        | "short" | "sustained" | "team" | "tenant" | "user" | "workspace" | "write" => Word::Scope,
        "x" | "per" | "renewal" => Word::Filler,
        "beta" | "near" | "cost" | "source" | "reason" | "status" | "type" | "scope" => {
            Word::Foreign
        }
        _ => numeric(word).unwrap_or(Word::Unknown),
    }
}

/// `10`, or a period such as `24hour` or `10s`.
fn numeric(word: &str) -> Option<Word> {
    if let Ok(number) = word.parse() {
        return Some(Word::Number(number));
    }
    let period = super::duration::duration(word.as_bytes())?;
    period.as_secs().try_into().ok().map(Word::Period)
}
