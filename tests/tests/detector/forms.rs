//! Each form of name and value, with no settings and no host.

use throttle_runtime::Detector;

use super::{brief, read};

#[track_caller]
fn check(status: u16, lines: &str, expected: &str) {
    let reading = read(&Detector::default(), status, lines);
    assert_eq!(brief(&reading), expected, "from {status}\n{lines}");
}

fn triple(limit: &str, remaining: &str, reset: &str) -> String {
    format!(
        "X-RateLimit-Limit: {limit}\nX-RateLimit-Remaining: {remaining}\nX-RateLimit-Reset: {reset}"
    )
}

#[test]
fn the_triple_is_read_under_any_usual_name() {
    for (pattern, dimension, period) in [
        ("X-RateLimit-*", "", ""),
        ("X-RATE-LIMIT-*", "", ""),
        ("Ratelimit-*", "", ""),
        ("Rate-Limit-*", "", ""),
        ("X_RateLimit_*", "", ""),
        ("Stripe-RateLimit-*", "", ""),
        ("Fitbit-Rate-Limit-*", "", ""),
        ("X-RateLimit-Requests-*", "", ""),
        ("X-RateLimit-Endpoint-Requests-*", "", ""),
        ("X-RateLimit-Rapid-Free-Plans-Hard-Limit-*", "", ""),
        ("X-Burst-RateLimit-*", "", ""),
        ("X-RateLimit-*-Tokens", "tokens ", ""),
        ("X-RateLimit-*-Tokens_usage_based", "tokens ", ""),
        ("X-RateLimit-*-Tokens-Month", "tokens ", ""),
        ("X-RateLimit-Searches-*", "searches ", ""),
        ("X-RateLimit-*-Images", "images ", ""),
        ("Anthropic-RateLimit-Input-Tokens-*", "input_tokens ", ""),
        ("X-RateLimit-*-Req-10-Second", "", " per 10s"),
        ("X-RateLimit-*-Tokens-5-Minute", "tokens ", " per 300s"),
        ("X-RateLimit-*-Requests-Per-Day", "", " per 86400s"),
        ("X-RateLimit-1h-*", "", " per 3600s"),
        ("X-Daily-RateLimit-*", "", " per 86400s"),
    ] {
        let lines = [("Limit", 10), ("Remaining", 4), ("Reset", 7)]
            .map(|(role, value)| format!("{}: {value}", pattern.replace('*', role)));
        let expected = format!("{dimension}4/10{period} reset 7s");
        check(200, &lines.join("\n"), &expected);
    }
}

#[test]
fn look_alikes_are_not_windows() {
    for line in [
        "X-Pagination-Limit: 50",
        "X-Upload-Limit-Remaining: 5",
        "X-RateLimit-Global: 1",
        "X-RateLimit-Key: 7",
        "X-RateLimit-Cost: 3",
        "X-RateLimit-Delay: 3",
        "X-Beta-RateLimit-Remaining: 0",
        "X-Rate-Limit-Request-Remote-Addr: 192.0.2.1:80",
        "Docker-RateLimit-Source: 192.0.2.7",
        "Stripe-Rate-Limited-Reason: global-rate",
        "Anthropic-RateLimit-Unified-5h-Utilization: 0.4",
    ] {
        check(200, line, "");
    }
}

#[test]
fn a_reset_is_read_in_every_form() {
    for (reset, wait) in [
        ("90", "90s"),
        ("1.5", "1.5s"),
        ("500ms", "500ms"),
        ("6m0s", "360s"),
        ("23h47m36.648s", "85656.648s"),
        ("250µs", "250µs"),
        ("1767225690", "90s"),
        ("1.76722569e+09", "90s"),
        ("1767225690500", "90.5s"),
        ("1767225690500000", "90.5s"),
        ("1767225690500000000", "90.5s"),
        ("1767225000", "0ns"),
        ("2026-01-01T00:01:30Z", "90s"),
        ("2026-01-01t00:01:30z", "90s"),
        ("2026-01-01T00:05:00.123456Z", "300.123456s"),
        ("2026-01-01T00:05Z", "300s"),
        ("2026-01-01T00:01:30+00:00", "90s"),
        ("2026-01-01T05:31:30.5+05:30", "90.5s"),
        ("2025-12-31T19:01:30-0500", "90s"),
        ("2026-01-01T01:05+01", "300s"),
        ("2026-01-01 00:01:30 UTC", "90s"),
        ("Thu, 01 Jan 2026 00:01:30 GMT", "90s"),
        ("Thu, 01 Jan 2026 00:01:30 UTC", "90s"),
        ("Thu, 01 Jan 2026 00:01:30 +0000", "90s"),
        ("Thursday, 01-Jan-26 00:01:30 GMT", "90s"),
        ("Thu Jan  1 00:01:30 2026", "90s"),
    ] {
        check(200, &triple("9", "0", reset), &format!("0/9 reset {wait}"));
        for name in ["Retry-After", "X-Retry-After"] {
            let expected = format!("refused; wait {wait}");
            check(429, &format!("{name}: {reset}"), &expected);
        }
    }
}

#[test]
fn a_reset_in_milliseconds_says_so_in_its_name() {
    let lines = "X-RateLimit-Remaining: 0\nX-RateLimit-Reset-Ms: 2500";
    check(200, lines, "0/? reset 2.5s");
}

#[test]
fn times_are_measured_against_the_first_usable_date() {
    let ahead = "Thu, 01 Jan 2026 00:01:30 GMT";
    for (date, wait) in [
        (format!("Date: {ahead}"), 30),
        (format!("Date: {ahead}\nDate: {ahead}"), 30),
        (format!("Date: {ahead}, {ahead}"), 30),
        (format!("Date: today\nDate: {ahead}"), 30),
        ("Date: Wed, 31 Dec 2025 23:58:30 GMT".into(), 210),
        ("Date: today".into(), 120),
    ] {
        let lines = format!("{date}\n{}", triple("9", "0", "1767225720"));
        check(200, &lines, &format!("0/9 reset {wait}s"));
    }
}

#[test]
fn waits_that_would_lock_an_account_are_ignored() {
    for wait in [
        "18446744073709551615",
        "999999999",
        "9999-12-31T23:59:59Z",
        "-5",
        "inf",
    ] {
        check(429, &format!("Retry-After: {wait}"), "refused; problem");
        check(200, &triple("9", "0", wait), "0/9; problem");
    }
}

#[test]
fn malformed_counts_are_unknown_and_reported() {
    for count in [
        "",
        "abc",
        "NaN",
        "-1",
        "é",
        "123456789012345678901234567890",
    ] {
        check(200, &triple(count, count, "0"), "problem");
        check(200, &triple("60", count, "5"), "?/60 reset 5s; problem");
        check(200, &triple(count, "7", "5"), "7/? reset 5s; problem");
    }
    check(429, &triple("-1", "-1", "0"), "refused; problem");
    check(200, &triple("5000.0", "2499.0", "5"), "2499/5000 reset 5s");
}

#[test]
fn a_refusal_below_zero_is_an_exhausted_window() {
    check(
        429,
        &triple("60", "-3", "5"),
        "0/60 reset 5s; refused; problem",
    );
}

#[test]
fn retry_after_in_milliseconds_is_told_by_the_reset() {
    let lines = |reset, wait| format!("{}\nRetry-After: {wait}", triple("5", "0", reset));
    check(
        429,
        &lines("6.457", 6457),
        "0/5 reset 6.457s; refused; wait 6.457s",
    );
    check(429, &lines("6", 6000), "0/5 reset 6s; refused; wait 6000s");
}

#[test]
fn a_limit_of_zero_on_a_success_is_no_limit() {
    check(200, &triple("0", "0", "5"), "");
    check(200, &triple("50, 0", "49, 0", "1, 9000"), "49/50 reset 1s");
}

#[test]
fn lists_take_slashes_commas_or_lines() {
    let expected = "4/10 reset 5s; 310/500 reset 900s";
    for separator in ["/", ",", ", ", " / "] {
        let [a, b, c] = [["10", "500"], ["4", "310"], ["5", "900"]].map(|l| l.join(separator));
        check(200, &triple(&a, &b, &c), expected);
    }
    let lines = [triple("10", "4", "5"), triple("500", "310", "900")];
    check(200, &lines.join("\n"), expected);
    check(
        200,
        &triple("1/2/3", "1/1/1", "0/0/0"),
        "1/1 reset 0ns; 1/2 reset 0ns; 1/3 reset 0ns",
    );
}

#[test]
fn a_slash_before_a_period_means_per() {
    check(200, &triple("100/60", "7", "5"), "7/100 per 60s reset 5s");
    check(
        200,
        &triple("100/minute", "7", "5"),
        "7/100 per 60s reset 5s",
    );
    check(200, "X-RateLimit-Limit: 10/2", "?/10 per 2s");
    check(200, "X-RateLimit-Limit: 10/500", "?/10; ?/500");
    check(
        200,
        "X-RateLimit-Limit: 10/1s, 500/1h",
        "?/10 per 1s; ?/500 per 3600s",
    );
}

#[test]
fn one_reset_belongs_to_the_exhausted_window() {
    check(200, &triple("10,500", "0,9", "5"), "0/10 reset 5s; 9/500");
    check(200, &triple("10,500", "3,0", "5"), "3/10; 0/500 reset 5s");
    check(200, &triple("10,500", "3,9", "5"), "3/10; 9/500");
    check(
        200,
        &triple("10,500", "0,0", "5"),
        "0/10 reset 5s; 0/500 reset 5s",
    );
    let pairs = |reset| triple("10:60,500:3600", "0,0", reset);
    check(200, &pairs("5"), "0/10 per 60s reset 5s; 0/500 per 3600s");
    check(
        200,
        &pairs("900"),
        "0/10 per 60s; 0/500 per 3600s reset 900s",
    );
    check(
        200,
        "X-RateLimit-Remaining-Minute: 3\nX-RateLimit-Remaining-Day: 0\nX-RateLimit-Reset: 900",
        "3/? per 60s; 0/? per 86400s reset 900s",
    );
}

#[test]
fn lists_of_different_lengths_are_not_paired() {
    check(200, &triple("10,500", "4", "5"), "?/10; ?/500; problem");
    check(
        200,
        &triple("10,500", "4,9", "1,2,3"),
        "4/10; 9/500; problem",
    );
}

#[test]
fn used_counts_join_on_their_period_and_stop_at_zero() {
    check(
        200,
        "X-App-Rate-Limit: 20:1,100:120\nX-App-Rate-Limit-Count: 104:120,1:1",
        "19/20 per 1s; 0/100 per 120s",
    );
    check(200, "X-RateLimit-Usage: 32/40", "8/40");
    check(
        200,
        "Sforce-Limit-Info: api-usage=25/5000; per-app-api-usage=17/250(appName=sample-app)",
        "4975/5000; 233/250",
    );
}

#[test]
fn every_generation_of_the_ietf_fields_is_read() {
    for (state, policy) in [
        ("limit=100, remaining=99, reset=30", "100;w=60"),
        (
            "reset=30,limit=100,remaining=99",
            "100; w=60; comment=\"a, b;w=1\"",
        ),
        (
            "\"100-in-1min\"; r=99; t=30",
            "\"100-in-1min\"; q=100; w=60; pk=:YQ==:",
        ),
        ("default;r=99;t=30", "default;l=100;w=60"),
        (
            "\"a,\\\"b\";r=99;t=30;x",
            "\"a,\\\"b\";q=100;qu=\"requests\";w=60",
        ),
        ("\"n\";a=99;w=30", "\"n\";q=100;w=60"),
    ] {
        let lines = format!("RateLimit: {state}\nRateLimit-Policy: {policy}");
        check(200, &lines, "99/100 per 60s reset 30s");
        check(
            200,
            &format!("{lines}\n{lines}"),
            "99/100 per 60s reset 30s",
        );
    }
}

#[test]
fn policies_of_one_name_join_by_partition() {
    check(
        200,
        "RateLimit: \"n\";r=1;pk=:YQ==:, \"n\";r=2;pk=:Yg==:
         RateLimit-Policy: \"n\";q=20;pk=:Yg==:, \"n\";q=10;pk=:YQ==:",
        "1/10; 2/20",
    );
}

#[test]
fn malformed_ietf_items_are_ignored() {
    for state in [
        "\"n\";r=-1;t=5",
        "\"n\";r=abc",
        "\"n;r=5",
        "\"n\"",
        "limit=, reset=3",
    ] {
        check(200, &format!("RateLimit: {state}"), "problem");
    }
}

#[test]
fn a_window_stated_twice_is_one_window() {
    let legacy = triple("100", "80", "1767225999");
    let twice = format!("{legacy}\n{legacy}");
    check(200, &twice, "80/100 reset 399s");
    let both = format!("{legacy}\nRateLimit: \"n\";r=80;t=30\nRateLimit-Policy: \"n\";q=100;w=60");
    check(200, &both, "80/100 per 60s reset 30s");
}

#[test]
fn equal_counts_of_different_quotas_stay_apart() {
    check(
        200,
        "X-App-Rate-Limit: 20:1\nX-Method-Rate-Limit: 20:1",
        "?/20 per 1s; ?/20 per 1s",
    );
    let plan = triple("60", "59", "9000").replace("RateLimit", "RateLimit-Requests");
    let lines = format!("{}\n{plan}", triple("60", "59", "30"));
    check(200, &lines, "59/60 reset 30s; 59/60 reset 9000s");
}

#[test]
fn a_refusal_with_only_a_reset_still_gives_the_wait() {
    let reset = "x-rate-limit-reset-tokens: 55";
    check(429, reset, "refused; wait 55s");
    check(200, reset, "");
    for spelling in ["rate-limit", "ratelimit"] {
        let lines = |left| format!("{reset}\nx-{spelling}-remaining-tokens: {left}");
        check(429, &lines(0), "tokens 0/? reset 55s; refused");
        check(429, &lines(12), "tokens 12/? reset 55s; refused; wait 55s");
    }
}

#[test]
fn the_status_decides_what_retry_after_means() {
    for (status, expected) in [
        (200, ""),
        (301, ""),
        (404, ""),
        (403, "refused; wait 9s"),
        (503, "wait 9s"),
    ] {
        check(status, "Retry-After: 9", expected);
    }
    check(403, "", "");
    check(418, "", "");
    check(404, "X-RateLimit-Remaining: 0", "0/?");
    check(429, "Retry-After: 0", "refused; wait 0ns");
    check(429, "Retry-After: 3\nRetry-After: 8", "refused; wait 8s");
}

#[test]
fn only_an_age_above_zero_hides_the_counts() {
    check(200, "Age: 0\nX-RateLimit-Remaining: 3", "3/?");
    check(200, "Age: 1\nX-RateLimit-Remaining: 3", "");
}
