//! No header can panic the detector, hang it or make it allocate by its value.

use std::time::Duration;

use fastrand::Rng;
use http::{HeaderMap, StatusCode};
use throttle_runtime::Detector;

use super::{append, brief, headers, now, read};

const PREFIXES: &str = "x-ratelimit ratelimit x-rate-limit anthropic-ratelimit x-app-rate-limit \
    x-minlimit retry-after date age sforce-limit-info x-api-call-limit cap left back";
const WORDS: &str = "limit remaining reset used policy period after ms tokens requests minute \
    4294967295 week 0 bucket concurrent other 99999999999999999999s";
const PIECES: &str = ", ; / : = \" \\ . - + e T Z ( ;w= ;r= ;t= ;q= ;a= ;pk= ;qu= limit= reset= \
    \"n\" 0 1 7 60 0.000000001 0.5 1767225660 1767225660000 9999999999999999999 1e308 s ms h y µs \
    18446744073709551615 1000ms 2026-01-01T00:00 9999-12-31T23:59:60 1970-01-01T00:00:00 +99:99 GMT";

fn pick(rng: &mut Rng, choices: &'static str) -> &'static str {
    rng.choice(choices.split(' ').collect::<Vec<_>>()).unwrap()
}

fn random_headers(rng: &mut Rng) -> HeaderMap {
    let mut headers = HeaderMap::new();
    let mut prefix = "ratelimit";
    for _ in 0..rng.usize(..12) {
        if rng.bool() {
            prefix = pick(rng, PREFIXES);
        }
        let mut name = vec![prefix];
        name.extend((0..rng.usize(..3)).map(|_| pick(rng, WORDS)));
        let mut value = Vec::new();
        for _ in 0..rng.choice([1, 1, 2, 3, 5, 40]).unwrap() {
            match rng.u8(..12) {
                0 => value.push(rng.u8(b' '..).max(128)),
                1 => value.push(rng.u8(b' '..=b'~')),
                2..6 => value.extend(rng.u8(..).to_string().bytes()),
                _ => value.extend(pick(rng, PIECES).bytes()),
            }
        }
        append(&mut headers, &name.join("-"), &value);
    }
    headers
}

#[test]
fn random_headers_give_bounded_readings() {
    let configured = Detector::builder()
        .windows([1, 60].map(Duration::from_secs))
        .remaining_header("left")
        .reset_header("back");
    let detectors = [Detector::default(), configured.build().unwrap()];
    let mut windows = 0;
    for seed in 0..5_000 {
        let mut rng = Rng::with_seed(seed);
        let headers = random_headers(&mut rng);
        let status = StatusCode::from_u16(rng.choice([200, 403, 429, 503]).unwrap()).unwrap();
        for detector in &detectors {
            let mut reading = None;
            let heap = allocation_counter::measure(|| {
                reading = Some(detector.read(status, &headers, None, now()));
            });
            assert!(heap.bytes_max <= 64, "seed {seed}: {heap:?}");

            let reading = reading.unwrap();
            let bounded = |span: Option<Duration>| span <= Some(Duration::from_hours(400 * 24));
            assert!(bounded(reading.retry_after()), "seed {seed}");
            for window in reading.windows() {
                let counted = window.limit.is_some() || window.remaining.is_some();
                let zero = window.limit == Some(0) || window.period == Some(Duration::ZERO);
                let bounded = bounded(window.period) && bounded(window.reset_in);
                assert!(counted && !zero && bounded, "seed {seed}: {window:?}");
                windows += 1;
            }
        }
    }
    assert!(windows > 1_000, "only {windows} windows were read");
}

#[test]
fn ordinary_responses_allocate_nothing() {
    let detector = Detector::default();
    for lines in [
        "date: Thu, 01 Jan 2026 00:00:00 GMT\nx-ratelimit-limit: 9\nx-ratelimit-reset: 1767225660",
        "x-ratelimit-limit: 10/500\nx-ratelimit-remaining: 4/310",
        "x-ratelimit-remaining-tokens: 9\nx-ratelimit-reset-tokens: 1m2.5s",
        "anthropic-ratelimit-tokens-limit: 9\nanthropic-ratelimit-tokens-reset: 2026-01-01T00:00:02Z",
        "ratelimit: \"n\";r=1;t=2\nratelimit-policy: \"n\";q=9;w=60",
    ] {
        let headers = headers(lines);
        let heap = allocation_counter::measure(|| {
            let reading = detector.read(StatusCode::OK, &headers, None, now());
            assert!(!reading.windows().is_empty());
        });
        assert_eq!(heap.count_total, 0, "{lines}");
    }
}

#[test]
fn input_past_the_stated_limits_is_ignored_and_reported() {
    let detector = Detector::default();
    let padded = |length: usize| format!("x-ratelimit-limit: 9;a={}", "b".repeat(length - 4));
    assert_eq!(brief(&read(&detector, 200, &padded(4096))), "?/9");
    assert_eq!(brief(&read(&detector, 200, &padded(4097))), "problem");

    let flood = |line: fn(u32) -> String| (1..500).map(line).collect::<Vec<_>>().join("\n");
    for lines in [
        flood(|n| format!("x-ratelimit-limit: {n}")),
        flood(|n| format!("v{n}-ratelimit-limit: {n}")),
        flood(|n| format!("ratelimit: \"{n}\";r=1;pk=:YQ==:")),
    ] {
        let reading = read(&detector, 429, &format!("{lines}\nretry-after: 5"));
        assert_eq!(reading.windows().len(), 16);
        assert!(reading.problem().is_some());
        assert_eq!(reading.retry_after(), Some(Duration::from_secs(5)));
    }
}
