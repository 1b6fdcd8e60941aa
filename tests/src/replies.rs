//! Replies whose counts fall from call to call, for measuring a warm call.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{HeaderName, HeaderValue, Response};

/// How many headers an ordinary reply has.
pub const SMALL: usize = 20;
/// How many headers a large reply has.
pub const LARGE: usize = 100;

/// What a GitHub-like server sends besides `Date` and its limits.
const OTHERS: [(&str, &str); 17] = [
    ("content-type", "application/json; charset=utf-8"),
    ("cache-control", "private, max-age=60, s-maxage=60"),
    ("vary", "Accept, Authorization, Cookie, X-GitHub-OTP"),
    ("etag", "W/\"5d1f0c7a9be3482f86a1c4d07e92b35a\""),
    ("x-oauth-scopes", "read:org, repo"),
    ("x-github-media-type", "github.v3; format=json"),
    ("x-github-api-version-selected", "2022-11-28"),
    ("access-control-allow-origin", "*"),
    ("strict-transport-security", "max-age=31536000; preload"),
    ("x-frame-options", "deny"),
    ("x-content-type-options", "nosniff"),
    ("content-security-policy", "default-src 'none'"),
    ("server", "github.com"),
    ("x-github-request-id", "C3A2:1F4B7:9D20E1:A41C55:66F1A2B3"),
    ("referrer-policy", "strict-origin-when-cross-origin"),
    ("x-xss-protection", "0"),
    ("content-length", "1432"),
];

/// How a server announces its limits.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// The triple with a Unix reset, a used count and a resource.
    GitHub,
    /// A minute and an hour, each named in its headers.
    TwoWindows,
    /// Token buckets of requests and tokens, with resets such as `1.5s`.
    OpenAi,
    /// `RateLimit` and `RateLimit-Policy`, as in the eighth IETF draft.
    Ietf,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::GitHub, Self::TwoWindows, Self::OpenAi, Self::Ietf];

    fn limits(self, used: u64, opened: SystemTime) -> Vec<(&'static str, String)> {
        let left = |limit: u64| (limit - used).to_string();
        match self {
            Self::GitHub => {
                let reset = opened.duration_since(UNIX_EPOCH).unwrap_or_default();
                vec![
                    ("x-ratelimit-limit", "5000".into()),
                    ("x-ratelimit-remaining", left(5000)),
                    ("x-ratelimit-reset", (reset.as_secs() + 3600).to_string()),
                    ("x-ratelimit-used", used.to_string()),
                    ("x-ratelimit-resource", "core".into()),
                ]
            }
            Self::TwoWindows => vec![
                ("x-ratelimit-limit-minute", "5000".into()),
                ("x-ratelimit-remaining-minute", left(5000)),
                ("x-ratelimit-limit-hour", "100000".into()),
                ("x-ratelimit-remaining-hour", left(100_000)),
            ],
            Self::OpenAi => {
                // Each call costs from 700 to 1,300 tokens.
                let tokens = used * 1000 + used * used % 300;
                let tokens_left = (10_000_000 - tokens).to_string();
                let full_in = |millis| format!("{:?}", Duration::from_millis(millis));
                vec![
                    ("x-ratelimit-limit-requests", "5000".into()),
                    ("x-ratelimit-limit-tokens", "10000000".into()),
                    ("x-ratelimit-remaining-requests", left(5000)),
                    ("x-ratelimit-remaining-tokens", tokens_left),
                    ("x-ratelimit-reset-requests", full_in(used * 12)),
                    ("x-ratelimit-reset-tokens", full_in(tokens * 6 / 1000)),
                ]
            }
            Self::Ietf => vec![
                ("ratelimit-policy", "\"default\";q=5000;w=60".into()),
                ("ratelimit", format!("\"default\";r={};t=60", left(5000))),
            ],
        }
    }
}

/// The replies to one identity's first 5,000 calls, in order, each with `headers` headers.
///
/// # Panics
///
/// If `headers` is too few for the limits and `Date`.
pub fn replies(kind: Kind, headers: usize) -> impl Iterator<Item = Response<()>> {
    let opened = SystemTime::now();
    let value = |text: &str| HeaderValue::from_str(text).expect("it is ASCII");
    let limits = kind.limits(0, opened);
    let date = httpdate::fmt_http_date(opened);
    let ordinary = OTHERS.map(|(name, text)| (name.to_owned(), text));
    let extra = (0..headers).map(|n| (format!("x-edge-annotation-{n}"), "hit; region=fra1"));
    let others = ordinary.into_iter().chain(extra);
    let own = limits.iter().map(|(name, _)| ((*name).to_owned(), ""));

    let mut template = Response::new(());
    template.headers_mut().insert("date", value(&date));
    for (name, text) in others.take(headers - limits.len() - 1).chain(own) {
        let name = HeaderName::try_from(name).expect("it is a token");
        template.headers_mut().insert(name, value(text));
    }
    (1..=5000).map(move |used| {
        let mut reply = template.clone();
        for (name, text) in kind.limits(used, opened) {
            reply.headers_mut().insert(name, value(&text));
        }
        reply
    })
}

/// The first reply of a server whose only window is a minute.
#[must_use]
pub fn minute_reply() -> Response<()> {
    let mut reply = Response::new(());
    let headers = reply.headers_mut();
    headers.insert("ratelimit-policy", HeaderValue::from_static("100;w=60"));
    headers.insert("ratelimit-remaining", HeaderValue::from_static("99"));
    headers.insert("ratelimit-reset", HeaderValue::from_static("60"));
    reply
}

/// The 40-byte key with this number.
#[must_use]
pub fn key(number: u64) -> String {
    let scattered = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    format!("key_{scattered:018x}{number:018x}")
}
