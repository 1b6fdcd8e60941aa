//! Headers that the detector does not know but that look like a quota's, and options to read them.

use http::{HeaderName, HeaderValue};
use throttle_runtime::Reading;

use super::secrets::Secrets;
use super::{Response, attribute};
use crate::args::Options;

/// Parts of a name that speak of a quota, but not of which figure it is.
const QUOTA: &[&str] = &[
    "quota",
    "throttl",
    "-rate-",
    "ratelimit",
    "credit",
    "budget",
    "allowance",
    "-calls-",
    "-requests-",
    "-points-",
];
const LIMIT: &[&str] = &["limit", "allowed", "capacity", "ceiling", "-cap-"];
/// These mean a limit only beside a word for a quota, or a remaining count of the same prefix.
const AMOUNT: &[&str] = &["-max", "-total-", "-size-"];
const REMAINING: &[&str] = &["remain", "-left-", "avail", "balance"];
const RESET: &[&str] = &["reset", "refill", "renew", "replenish"];
/// These mean a reset only beside a word for a quota, or a remaining count of the same prefix.
const TIME: &[&str] = &["expir", "refresh", "until", "-next-", "-ttl-", "-ends-"];
/// Figures that no option reads.
const OTHER: &[&str] = &[
    "-used-", "usage", "consumed", "spent", "cost", "retry", "backoff", "-wait-", "period",
    "interval",
];
/// Limits on something other than calls.
const UNRELATED: &[&str] = &[
    "access-control-",
    "-page",
    "pagination",
    "upload",
    "-content-",
];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Limit,
    Remaining,
    Reset,
}

/// Whether a name looks like a quota's.
pub fn resembles(name: &HeaderName) -> bool {
    has(name, &[QUOTA, LIMIT, REMAINING, RESET, OTHER].concat()) && !has(name, UNRELATED)
}

/// Options under which the response says more than `reading` does, and what it then says.
pub fn suggest(
    response: &Response,
    given: &Options,
    reading: &Reading,
    secrets: &Secrets,
) -> Option<(Options, Reading)> {
    let worth = |reading: &Reading| {
        let windows = reading.windows().iter();
        windows.map(|window| window.remaining.is_some()).max()
    };
    if worth(reading) == Some(true) {
        return None;
    }
    let candidates: Vec<_> = (response.headers.iter())
        .filter(|(name, _)| !has(name, UNRELATED) && !secrets.are_in(name.as_str()))
        .filter(|(_, value)| value.as_bytes().iter().any(u8::is_ascii_digit))
        .collect();
    let pick = |wanted, beside: Option<&HeaderName>| {
        let fitting = (candidates.iter().rev())
            .filter(|(name, value)| role(name, value, beside) == Some(wanted));
        let closest = fitting.max_by_key(|(name, _)| (kinship(name, beside), has(name, QUOTA)));
        closest.map(|&(name, _)| name.clone())
    };

    let mut options = given.clone();
    let remaining = (options.remaining_header).or_else(|| pick(Role::Remaining, None));
    let limit = (options.limit_header).or_else(|| pick(Role::Limit, remaining.as_ref()));
    let count = remaining.as_ref().or(limit.as_ref())?;
    options.reset_header = (options.reset_header).or_else(|| pick(Role::Reset, Some(count)));
    // A lone `limit` is more often a page's size.
    if remaining.is_none() && options.reset_header.is_none() && !has(count, QUOTA) {
        return None;
    }
    (options.limit_header, options.remaining_header) = (limit, remaining);

    let better = response.read(&attribute::detector(&options).ok()?);
    (worth(&better) > worth(reading)).then_some((options, better))
}

fn role(name: &HeaderName, value: &HeaderValue, beside: Option<&HeaderName>) -> Option<Role> {
    let related = has(name, QUOTA) || kinship(name, beside) > 0;
    if has(name, RESET) || (related && has(name, TIME)) {
        Some(Role::Reset)
    } else if !value.as_bytes().first().is_some_and(u8::is_ascii_digit) {
        None
    } else if has(name, REMAINING) {
        Some(Role::Remaining)
    } else if has(name, LIMIT) || (related && has(name, AMOUNT)) {
        Some(Role::Limit)
    } else {
        (has(name, QUOTA) && !has(name, OTHER) && !has(name, &["-count-", "-id-"]))
            .then_some(Role::Limit)
    }
}

/// How many words two names share, besides `x`.
fn kinship(name: &HeaderName, other: Option<&HeaderName>) -> usize {
    let other = other.map_or("", HeaderName::as_str);
    let shared = |word: &&str| *word != "x" && other.split(['-', '_']).any(|w| w == *word);
    name.as_str().split(['-', '_']).filter(shared).count()
}

/// A dash at either end of a part matches the edge of a word.
fn has(name: &HeaderName, parts: &[&str]) -> bool {
    let name = format!("-{}-", name.as_str().replace('_', "-"));
    parts.iter().any(|part| name.contains(part))
}
