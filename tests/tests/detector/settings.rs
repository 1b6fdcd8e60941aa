//! Header names, periods, parsers and profiles that the user gives.

use std::time::Duration;

use http::StatusCode;
use throttle_runtime::{Confidence, Detector, DetectorBuilder, Profile};

use super::{brief, read, read_at};

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);

#[track_caller]
fn check(settings: &DetectorBuilder, status: u16, lines: &str, expected: &str) {
    let reading = read(&settings.clone().build().unwrap(), status, lines);
    assert_eq!(brief(&reading), expected, "from {status}\n{lines}");
}

fn own_names() -> DetectorBuilder {
    Detector::builder()
        .limit_header("Cap")
        .remaining_header("Left")
        .reset_header("Back")
}

#[test]
fn named_headers_are_read_beside_detected_windows() {
    let own = "cap: 10\nleft: 4\nback: 7";
    check(&own_names(), 200, own, "4/10 reset 7s");
    let both = format!("{own}\nX-RateLimit-Limit: 99\nX-RateLimit-Remaining: 98");
    check(&own_names(), 200, &both, "98/99; 4/10 reset 7s");
    check(&own_names(), 200, "server: x", "");
    check(&own_names(), 200, "X-RateLimit-Limit: 99", "?/99; problem");
}

#[test]
fn names_left_out_are_detected() {
    let lines =
        "X-RateLimit-Limit: 10\nX-RateLimit-Remaining: 9\nX-RateLimit-Reset: 7\nleft: 4\nback: 2";
    let builder = Detector::builder;
    check(
        &builder().remaining_header("left"),
        200,
        lines,
        "4/10 reset 7s",
    );
    check(&builder().reset_header("back"), 200, lines, "9/10 reset 2s");
    let counts = builder().limit_header("cap").remaining_header("left");
    check(
        &counts,
        200,
        "cap: 5\nleft: 4\nX-RateLimit-Reset: 7",
        "4/5 reset 7s",
    );
}

#[test]
fn a_named_header_keeps_the_unit_in_its_name() {
    check(
        &Detector::builder().reset_header("x-rate-limit-reset-tokens"),
        429,
        "x-rate-limit-reset-tokens: 55\nx-ratelimit-remaining-tokens: 0",
        "tokens 0/? reset 55s; refused",
    );
}

#[test]
fn retry_after_can_be_named_as_the_reset() {
    let settings = Detector::builder().reset_header("Retry-After");
    let lines = "X-RateLimit-Remaining: 0\nRetry-After: 9";
    check(&settings, 200, lines, "0/? reset 9s");
    check(&settings, 429, lines, "0/? reset 9s; refused; wait 9s");
}

#[test]
fn periods_follow_the_order_of_the_list() {
    let settings = own_names().windows([MINUTE, HOUR]);
    check(
        &settings,
        200,
        "cap: 10/500\nleft: 0/0\nback: 1767226500",
        "0/10 per 60s; 0/500 per 3600s reset 900s",
    );
    check(
        &settings,
        200,
        "cap: 500/10",
        "?/500 per 60s; ?/10 per 3600s",
    );
}

#[test]
fn a_list_of_another_length_is_never_paired() {
    let settings = own_names().windows([MINUTE, HOUR]);
    check(&settings, 200, "cap: 10\nleft: 4", "problem");
    check(&settings, 200, "cap: 1/2/3\nleft: 1/2/3", "problem");
    check(
        &settings,
        200,
        "cap: 10/500\nleft: 4",
        "?/10 per 60s; ?/500 per 3600s; problem",
    );
    check(
        &settings,
        429,
        "cap: 10\nleft: 0\nback: 8",
        "refused; wait 8s; problem",
    );
}

#[test]
fn the_servers_periods_come_before_the_users() {
    let settings = own_names().windows([MINUTE, HOUR]);
    check(
        &settings,
        200,
        "cap: 20:1,100:120",
        "?/20 per 1s; ?/100 per 120s; problem",
    );
    check(
        &settings,
        200,
        "cap: 100;w=21600",
        "?/100 per 21600s; problem",
    );
    check(
        &Detector::builder().windows([MINUTE, HOUR]),
        200,
        "X-RateLimit-Limit-Minute: 10\nX-RateLimit-Limit-Hour: 50\nRateLimit-Limit: 10",
        "?/10 per 60s; ?/50 per 3600s",
    );
}

#[test]
fn one_period_serves_every_dimension() {
    check(
        &Detector::builder().windows([MINUTE]),
        200,
        "x-ratelimit-limit-requests: 5\nx-ratelimit-limit-tokens: 900",
        "?/5 per 60s; tokens ?/900 per 60s",
    );
}

#[test]
fn parsers_may_return_lists_in_any_usual_shape() {
    let split = |text: &str| {
        text.split('|')
            .map(str::parse)
            .collect::<Result<Vec<u32>, _>>()
    };
    let settings = own_names().parse_counts(split);
    let lines = "cap: 10|500\nleft: 4|9\nback: 1767225605|1767225660";
    check(&settings, 200, lines, "4/10 reset 5s; 9/500 reset 60s");
    check(&settings, 200, "cap: many", "problem");

    let settings = settings.parse_resets(|_| Some([1_767_225_601.5, 1_767_225_602.0]));
    check(&settings, 200, lines, "4/10 reset 1.5s; 9/500 reset 2s");

    let detected = Detector::builder().parse_counts(|text| vec![text.len()]);
    check(&detected, 200, "X-RateLimit-Remaining: ***", "3/?");
}

#[test]
fn a_parser_that_panics_does_not_fail_the_call() {
    let settings = own_names().parse_counts(|text| [text.parse::<i64>().unwrap()]);
    check(&settings, 200, "cap: many\nleft: 3", "3/?; problem");
}

#[test]
fn a_refusal_test_adds_to_the_usual_refusals() {
    let settings = Detector::builder().refusal_test(|_, headers| headers.contains_key("slow-down"));
    check(
        &settings,
        200,
        "slow-down: 1\nRetry-After: 4",
        "refused; wait 4s",
    );
    check(&settings, 200, "Retry-After: 4", "");
    check(&settings, 429, "", "refused");
}

#[test]
fn a_profile_applies_to_its_hosts_alone() {
    let profile = |host| Profile::new(host).remaining_header("left");
    for (host, url, applies) in [
        (
            "api.example.com",
            Some("https://API.example.com:8443/a?b"),
            true,
        ),
        (
            "api.example.com",
            Some("https://eu.api.example.com/"),
            false,
        ),
        ("*.example.com", Some("https://a.b.example.com./"), true),
        ("*.example.com", Some("https://example.com/"), true),
        ("*.example.com", Some("https://badexample.com/"), false),
        (
            "*.example.com",
            Some("https://example.com@other.test/"),
            false,
        ),
        ("*.example.com", None, false),
        ("*", None, true),
    ] {
        let detector = Detector::builder().profile(profile(host)).build().unwrap();
        let reading = read_at(&detector, url, 200, "left: 3");
        assert_eq!(
            reading.windows().len(),
            usize::from(applies),
            "{host} {url:?}"
        );
    }
}

#[test]
fn the_users_names_come_before_a_profiles() {
    let profile = Profile::new("*")
        .limit_header("most")
        .remaining_header("rest")
        .limit_per_seconds()
        .refusal_status(StatusCode::CONFLICT);
    let settings = Detector::builder()
        .profile(profile)
        .remaining_header("left");
    check(
        &settings,
        409,
        "most: 5/60\nrest: 2\nleft: 0",
        "0/5 per 60s; refused",
    );
}

#[test]
fn each_period_says_how_it_is_known() {
    let period = |settings: DetectorBuilder, url, lines| {
        let detector = settings.build().unwrap();
        detector.period_of(&read_at(&detector, url, 200, lines).windows()[0])
    };
    let (builder, plain) = (Detector::builder, "X-RateLimit-Limit: 9");
    let stated = period(builder(), None, "X-RateLimit-Limit: 9;w=60");
    assert_eq!(stated, (MINUTE, Confidence::Confirmed));
    let given = period(builder().windows([MINUTE]), None, plain);
    assert_eq!(given, (MINUTE, Confidence::Configured));

    let github = Some("https://api.github.com/search/issues");
    for (settings, url, lines, assumed) in [
        (builder(), None, plain, HOUR),
        (builder().default_window(MINUTE), None, plain, MINUTE),
        (
            builder(),
            Some("https://api.x.com/2/tweets"),
            plain,
            15 * MINUTE,
        ),
        (
            builder(),
            github,
            "X-RateLimit-Limit: 9\nX-RateLimit-Resource: core",
            HOUR,
        ),
        (
            builder(),
            github,
            "X-RateLimit-Limit: 9\nX-RateLimit-Resource: search",
            MINUTE,
        ),
        (
            builder(),
            None,
            "anthropic-ratelimit-tokens-limit: 9",
            MINUTE,
        ),
    ] {
        assert_eq!(
            period(settings, url, lines),
            (assumed, Confidence::Estimated)
        );
    }
}

#[test]
fn bad_settings_name_the_cause() {
    let builder = Detector::builder;
    for (settings, cause) in [
        (
            builder().reset_header("Reset:"),
            "`reset_header` is \"Reset:\"",
        ),
        (builder().windows([Duration::ZERO]), "above zero"),
        (builder().default_window(Duration::MAX), "at most 400 days"),
        (builder().windows([MINUTE; 17]), "at most 16"),
        (
            builder().profile(Profile::new("https://a.test")),
            "no scheme",
        ),
        (
            builder().profile(Profile::new("a.test").limit_header("")),
            "`limit_header`",
        ),
    ] {
        let message = settings.build().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_detector_says_which_headers_it_reads() {
    let detector = own_names().build().unwrap();
    let reads = |name: &str| detector.reads_header(&name.parse().unwrap());
    assert!(["cap", "retry-after", "ratelimit", "x-ratelimit-resource"].map(reads) == [true; 4]);
    assert!(["date", "etag", "x-quota-left", "beta-ratelimit"].map(reads) == [false; 4]);
}
