//! The attribute that `probe` prints.

use serde_json::Value;
use throttle_runtime::{Duration, Limiter, throttle};

use crate::support::saved;

/// Checks that `probe` prints this attribute for these headers, then compiles it on a function that
/// returns them, and compares the windows that the limiter learns.
macro_rules! pasted {
    ($name:ident, $headers:expr, $args:expr, #[$($attribute:tt)*], $windows:expr) => {
        #[test]
        fn $name() {
            #[$($attribute)*]
            fn $name() -> http::Response<()> {
                let lines = $headers.lines().map(|line| line.split_once(": ").unwrap());
                let response = lines.fold(http::Response::builder(), |r, (n, v)| r.header(n, v));
                response.body(()).unwrap()
            }

            let run = saved($headers, &$args);
            let printed = run.out.lines().find(|line| line.contains("#[")).unwrap();
            let tokens = |code: &str| code.split_whitespace().collect::<String>();
            assert_eq!(tokens(printed), tokens(stringify!(#[$($attribute)*])));

            $name();
            assert_eq!(learned(stringify!($name)), $windows);
        }
    };
}

/// The remaining count and the period, in milliseconds, of each window of a function's account.
fn learned(function: &str) -> Vec<(u64, u128)> {
    let accounts = Limiter::global().accounts().wait().unwrap();
    let account = accounts.iter().find(|a| a.scope.ends_with(function));
    let windows = account.unwrap().windows.iter();
    windows
        .map(|w| (w.remaining, w.period.as_millis()))
        .collect()
}

fn probe(headers: &str) -> Value {
    saved(headers, &["--json"]).json()
}

pasted!(
    known_headers_need_no_options,
    "RateLimit-Policy: 60;w=60\nRateLimit: limit=60, remaining=57, reset=60",
    [],
    #[throttle],
    [(57, 60_000)]
);

pasted!(
    look_alikes_get_the_options_that_read_them,
    "X-Page-Limit: 20\nAcme-Calls-Allowed: 60\nAcme-Calls-Used: 3\nAcme-Calls-Left: 57\n\
     Acme-Calls-Refill: 3600",
    [],
    #[throttle(
        limit_header = "acme-calls-allowed",
        remaining_header = "acme-calls-left",
        reset_header = "acme-calls-refill"
    )],
    [(57, 3_600_000)]
);

pasted!(
    given_periods_lead_the_attribute,
    "X-Quota: 2/10/500/900\nX-Quota-Left: 1/9/499/899",
    ["--window=500ms", "--window=1m", "--window=900", "--window=1d"],
    #[throttle(
        Duration::from_millis(500),
        Duration::MINUTE,
        Duration::MINUTE * 15,
        Duration::DAY,
        limit_header = "x-quota",
        remaining_header = "x-quota-left"
    )],
    [(1, 500), (9, 60_000), (499, 900_000), (899, 86_400_000)]
);

pasted!(
    a_given_header_is_read_and_kept,
    "Fuel: 7",
    ["--remaining-header", "Fuel"],
    #[throttle(remaining_header = "fuel")],
    [(7, 3_600_000)]
);

pasted!(
    punctuation_in_a_name_stays_in_its_string,
    "X-Quota-Left-'`$#!: 4",
    [],
    #[throttle(remaining_header = "x-quota-left-'`$#!")],
    [(4, 3_600_000)]
);

#[test]
fn a_guess_is_kept_apart_from_what_was_detected() {
    let report = probe("X-Quota-Max: 60\nX-Quota-Remaining: 5\nX-Quota-Expires: 30");
    assert_eq!(report["windows"], serde_json::json!([]));
    assert_eq!(report["look_alikes"].as_array().unwrap().len(), 3);
    let window = &report["suggested"]["windows"][0];
    assert_eq!([&window["limit"], &window["remaining"]], [60, 5]);
    assert_eq!(window["reset_in_s"], 30.0);
}

#[test]
fn an_unknown_remaining_count_completes_a_known_limit() {
    let report = probe("X-RateLimit-Limit: 60\nX-Calls-Left: 5");
    let window = &report["suggested"]["windows"][0];
    assert_eq!([&window["limit"], &window["remaining"]], [60, 5]);
}

#[test]
fn other_limits_get_no_options() {
    for headers in [
        "X-Limit: 20\nX-Total-Count: 95",
        "X-Pagination-Limit: 20\nX-Pages-Remaining: 3",
        "X-Quota-Left: plenty",
    ] {
        assert_eq!(probe(headers)["attribute"], "#[throttle]", "{headers}");
    }
}

#[test]
fn a_poor_reading_is_explained() {
    saved("Server: a", &[]).shows("limits = \"60/1m\"");
    saved("Age: 9\nX-RateLimit-Limit: 60", &[]).shows("came from a cache");
    saved("X-RateLimit-Limit: lots", &[]).shows("does not hold a count");
    saved("X-RateLimit-Limit: 60", &[]).shows("--window");
    saved("HTTP/2 401", &[]).shows("not authorised");
}
