//! Header values as servers really send them, and the waits that follow.

use std::time::SystemTime;

use super::*;

const DATE: (&str, &str) = ("date", "Thu, 01 Jan 2026 00:00:00 GMT");
const EPOCH: u64 = 1_767_225_600;

fn exhausted(reset: &str, date: &str) -> http::Response<()> {
    let mut response = triple(200, "100", "0", reset);
    response.headers_mut().insert("date", date.parse().unwrap());
    response
}

#[tokio::test(start_paused = true)]
async fn malformed_counts_keep_what_was_known_and_are_logged() {
    let values: [&[u8]; 5] = [b"", b"abc", b"NaN", b"\xff\xfe", &[b'9'; 30]];
    for value in values {
        let (log, _guard) = Log::capture();
        let limiter = after(&triple(200, "5000.0", "2499.0", "600")).await;
        assert_eq!(remaining(&limiter), [2499]);

        let mut bad = response(200, &[]);
        for name in ["x-ratelimit-limit", "x-ratelimit-remaining"] {
            bad.headers_mut().insert(name, value.try_into().unwrap());
        }
        call(&limiter, &bad).await;
        assert_eq!(windows(&limiter)[0].limit, Some(5000));
        assert_eq!(remaining(&limiter), [2498]);
        assert_eq!(
            log.lines()
                .iter()
                .filter(|line| line.contains("problem="))
                .count(),
            1
        );
    }
}

#[tokio::test(start_paused = true)]
async fn each_form_of_reset_gives_its_stated_wait() {
    for (reset, millis) in [
        ("500ms", 500),
        ("1.5s", 1_500),
        ("6m0s", 360_000),
        ("23h47m36.648s", 85_656_648),
        ("2026-01-01T00:00:45Z", 45_000),
        ("Thu, 01 Jan 2026 00:02:00 GMT", 120_000),
        ("1767225640", 40_000),
        ("1767225640500", 40_500),
    ] {
        let limiter = after(&exhausted(reset, DATE.1)).await;
        assert_waited(next_wait(&limiter).await, Duration::from_millis(millis));
    }
}

#[tokio::test(start_paused = true)]
async fn minus_one_is_unknown_and_not_exhausted() {
    let limiter = after(&triple(200, "1000", "999", "60")).await;
    call(&limiter, &triple(200, "-1", "-1", "0")).await;
    assert_eq!(windows(&limiter)[0].limit, Some(1000));

    assert_eq!(
        call(&limiter, &triple(429, "-1", "-1", "0")).await,
        Duration::ZERO
    );
    assert_waited(next_wait(&limiter).await, secs(1));
}

#[tokio::test(start_paused = true)]
async fn a_limit_of_zero_does_not_block_for_good() {
    let zero = triple(200, "0", "0", "0");
    let limiter = after(&zero).await;
    for _ in 0..5 {
        assert!(call(&limiter, &zero).await <= secs(2));
    }
}

#[tokio::test(start_paused = true)]
async fn retry_after_may_be_a_unix_time() {
    let at = (EPOCH + 40).to_string();
    let limiter = after(&response(429, &[DATE, ("retry-after", &at)])).await;
    assert_waited(next_wait(&limiter).await, secs(40));
}

#[tokio::test(start_paused = true)]
async fn absurd_waits_do_not_lock_the_account() {
    let max = u64::MAX.to_string();
    for reply in [
        response(429, &[("retry-after", &max)]),
        triple(200, &max, "0", &max),
    ] {
        assert!(next_wait(&after(&reply).await).await <= secs(60));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reset_with_no_limit_still_paces() {
    for left in ["0", "120"] {
        let headers = [
            ("x-rate-limit-reset-tokens", "55"),
            ("x-rate-limit-remaining-tokens", left),
        ];
        let limiter = after(&response(429, &headers)).await;
        assert_waited(next_wait(&limiter).await, secs(55));
    }
}

#[tokio::test(start_paused = true)]
async fn pairs_of_limit_and_period_are_separate_windows() {
    let headers = [
        ("x-app-rate-limit", "20:1,100:120"),
        ("x-app-rate-limit-count", "1:1,1:120"),
    ];
    assert_eq!(remaining(&after(&response(200, &headers)).await), [19, 99]);
}

#[tokio::test(start_paused = true)]
async fn counts_that_do_not_match_the_windows_are_not_paired() {
    let (log, _guard) = Log::capture();
    let limiter = Limiter::builder()
        .windows([secs(60), secs(3600)])
        .build()
        .unwrap();
    call(&limiter, &triple(200, "10/500", "9/499", "60/3600")).await;
    call(&limiter, &triple(200, "7/8/9", "1/2/3", "60")).await;

    assert_eq!(remaining(&limiter), [8, 498]);
    assert!(log.lines().iter().any(|line| line.contains("problem=")));
}

#[tokio::test(start_paused = true)]
async fn one_reset_belongs_to_the_exhausted_window() {
    for counts in ["0/300", "4,0", "4, 0"] {
        let limiter = Limiter::builder()
            .windows([secs(60), secs(3600)])
            .build()
            .unwrap();
        let limits = if counts.contains('/') {
            "10/500"
        } else {
            "10,500"
        };
        call(&limiter, &triple(200, limits, counts, "42")).await;
        assert_waited(next_wait(&limiter).await, secs(42));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cached_response_changes_no_count() {
    let limiter = after(&triple(200, "100", "99", "60")).await;
    let mut cached = triple(200, "100", "0", "60");
    cached.headers_mut().insert("age", 30.into());
    call(&limiter, &cached).await;
    assert_eq!(remaining(&limiter), [98]);
}

#[tokio::test(start_paused = true)]
async fn a_wrong_server_clock_does_not_change_the_wait() {
    for server in [SystemTime::now() + secs(90), SystemTime::now() - secs(90)] {
        let unix = server
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap()
            .as_secs();
        let date = httpdate::fmt_http_date(server);

        let limiter = after(&exhausted(&(unix + 30).to_string(), &date)).await;
        assert_waited(next_wait(&limiter).await, secs(30));

        let limiter = after(&exhausted(&unix.to_string(), &date)).await;
        assert_waited(next_wait(&limiter).await, secs(1));
    }
}
