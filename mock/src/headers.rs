//! The ways in which servers announce their limits.

use std::cmp::Reverse;
use std::fmt::Display;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{HeaderMap, HeaderName, HeaderValue};

use crate::meter::Meter;
use crate::{Policy, REQUESTS};

/// Which headers announce the windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `X-RateLimit-Limit`, `-Remaining` and `-Reset`, each listing the windows in order.
    Triple {
        /// What stands between the members of a list.
        separator: &'static str,
        /// Only the tightest window's reset is sent.
        one_reset: bool,
    },
    /// `RateLimit: limit=, remaining=, reset=` for the tightest window, and `RateLimit-Policy`.
    IetfDraft7,
    /// `RateLimit: "name";r=;t=` and `RateLimit-Policy: "name";q=;w=`, for every window.
    IetfDraft8,
    /// `x-ratelimit-limit-<dimension>` and its kin, with resets such as `1m30.5s`.
    OpenAi,
    /// `anthropic-ratelimit-<dimension>-limit` and its kin, with RFC 3339 resets and tokens rounded
    /// to the nearest thousand.
    Anthropic,
    /// The triple with a Unix reset, `-used` and `-resource`. A refusal is a 403 with no
    /// `Retry-After`.
    GitHub,
    /// No limit headers at all.
    Silent,
}

impl Style {
    /// The triple, as `10/500` with a reset for each window.
    pub const TRIPLE: Self = Self::Triple {
        separator: "/",
        one_reset: false,
    };
}

/// How the triple writes a reset. Every form is rounded up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reset {
    /// There is no reset header.
    Absent,
    /// Whole seconds to wait.
    Delay,
    /// Seconds to wait, to the millisecond.
    ExactDelay,
    /// A Unix time in whole seconds.
    Epoch,
    /// A Unix time in seconds, to the millisecond.
    ExactEpoch,
}

/// Which moment a reset names. For a fixed window that has been used, all three are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResetMeaning {
    /// The window is over: for a log when its oldest call expires, for a bucket when it is full.
    WindowOver,
    /// One more unit remains than now.
    SlotFree,
    /// The whole limit remains.
    Full,
}

/// Writes the limit headers of a response made when the server's wall clock showed `wall`.
pub(crate) fn announce(
    headers: &mut HeaderMap,
    policy: &Policy,
    meters: &[&mut Meter],
    wall: SystemTime,
) {
    let meaning = match policy.style {
        Style::OpenAi | Style::Anthropic => ResetMeaning::Full,
        _ => policy.meaning,
    };
    let all: Vec<_> = meters
        .iter()
        .map(|meter| Shown::new(meter, meaning))
        .collect();
    let Some(tightest) = all.iter().min_by_key(|w| (w.remaining, Reverse(w.reset))) else {
        return;
    };
    match policy.style {
        Style::Triple {
            separator,
            one_reset,
        } => {
            let resets = if one_reset {
                std::slice::from_ref(tightest)
            } else {
                &all
            };
            triple(headers, &all, resets, separator, policy.reset, wall);
        }
        Style::GitHub => {
            let shown = std::slice::from_ref(tightest);
            triple(headers, shown, shown, "", Reset::Epoch, wall);
            put(
                headers,
                "x-ratelimit-used",
                &(tightest.limit - tightest.remaining),
            );
            put(headers, "x-ratelimit-resource", &tightest.resource);
        }
        Style::IetfDraft7 => {
            let Shown {
                limit,
                remaining,
                reset,
                ..
            } = tightest;
            let reset = seconds_up(*reset);
            put(
                headers,
                "ratelimit",
                &format_args!("limit={limit}, remaining={remaining}, reset={reset}"),
            );
            put(
                headers,
                "ratelimit-policy",
                &list(&all, ", ", |w| format!("{};w={}", w.limit, w.seconds)),
            );
        }
        Style::IetfDraft8 => {
            let name = |w: &Shown| format!("\"{}-{}s\"", w.resource, w.seconds);
            let state =
                |w: &Shown| format!("{};r={};t={}", name(w), w.remaining, seconds_up(w.reset));
            let quota = |w: &Shown| format!("{};q={};w={}", name(w), w.limit, w.seconds);
            put(headers, "ratelimit", &list(&all, ", ", state));
            put(headers, "ratelimit-policy", &list(&all, ", ", quota));
        }
        Style::OpenAi => {
            for w in &all {
                let name = |field| format!("x-ratelimit-{field}-{}", w.dimension);
                put(headers, name("limit"), &w.limit);
                put(headers, name("remaining"), &w.remaining);
                put(headers, name("reset"), &go_duration(w.reset));
            }
        }
        Style::Anthropic => {
            for w in &all {
                let name = |field| format!("anthropic-ratelimit-{}-{field}", w.dimension);
                let unit = if w.dimension == REQUESTS { 1 } else { 1000 };
                let full = UNIX_EPOCH + Duration::from_secs(seconds_up(unix(wall + w.reset)));
                put(headers, name("limit"), &w.limit);
                put(
                    headers,
                    name("remaining"),
                    &((w.remaining + unit / 2) / unit * unit),
                );
                put(
                    headers,
                    name("reset"),
                    &humantime::format_rfc3339_seconds(full),
                );
            }
        }
        Style::Silent => {}
    }
}

pub(crate) fn put(headers: &mut HeaderMap, name: impl TryInto<HeaderName>, value: &dyn Display) {
    let (Ok(name), Ok(value)) = (name.try_into(), HeaderValue::try_from(value.to_string())) else {
        panic!("a name or separator in the policy cannot stand in a header");
    };
    headers.insert(name, value);
}

pub(crate) fn seconds_up(span: Duration) -> u64 {
    span.as_secs() + u64::from(span.subsec_nanos() > 0)
}

pub(crate) fn unix(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// What there is to say about one window.
struct Shown {
    dimension: &'static str,
    resource: &'static str,
    limit: u64,
    remaining: u64,
    seconds: u64,
    reset: Duration,
}

impl Shown {
    fn new(meter: &Meter, meaning: ResetMeaning) -> Self {
        Self {
            dimension: meter.window.dimension,
            resource: meter.window.resource,
            limit: meter.window.limit,
            remaining: meter.remaining(),
            seconds: seconds_up(meter.window.period),
            reset: meter.reset(meaning),
        }
    }
}

fn triple(
    headers: &mut HeaderMap,
    counts: &[Shown],
    resets: &[Shown],
    separator: &str,
    form: Reset,
    wall: SystemTime,
) {
    put(
        headers,
        "x-ratelimit-limit",
        &list(counts, separator, |w| w.limit.to_string()),
    );
    put(
        headers,
        "x-ratelimit-remaining",
        &list(counts, separator, |w| w.remaining.to_string()),
    );
    let (origin, exact) = match form {
        Reset::Absent => return,
        Reset::Delay => (Duration::ZERO, false),
        Reset::ExactDelay => (Duration::ZERO, true),
        Reset::Epoch => (unix(wall), false),
        Reset::ExactEpoch => (unix(wall), true),
    };
    let reset = |w: &Shown| {
        if exact {
            let millis = millis_up(origin + w.reset);
            format!("{}.{:03}", millis / 1000, millis % 1000)
        } else {
            seconds_up(origin + w.reset).to_string()
        }
    };
    put(
        headers,
        "x-ratelimit-reset",
        &list(resets, separator, reset),
    );
}

fn list(windows: &[Shown], separator: &str, member: impl Fn(&Shown) -> String) -> String {
    windows
        .iter()
        .map(member)
        .collect::<Vec<_>>()
        .join(separator)
}

fn millis_up(span: Duration) -> u128 {
    span.as_nanos().div_ceil(1_000_000)
}

/// A span as Go prints it: `0s`, `120ms`, `1.5s`, `6m0s`.
fn go_duration(span: Duration) -> String {
    let millis = millis_up(span);
    let seconds = format!("{}.{:03}", millis / 1000 % 60, millis % 1000);
    let seconds = seconds.trim_end_matches('0').trim_end_matches('.');
    match millis {
        1..1000 => format!("{millis}ms"),
        0..60_000 => format!("{seconds}s"),
        60_000..3_600_000 => format!("{}m{seconds}s", millis / 60_000),
        _ => format!("{}h{}m{seconds}s", millis / 3_600_000, millis / 60_000 % 60),
    }
}
