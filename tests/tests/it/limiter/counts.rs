//! How replies move the count.

use throttle_mock::{Algorithm, Call, Latency, Link, Policy, Verdict, Window};

use super::*;

/// Offers `calls` at once to a mock, and gives when each arrived. None may be refused.
async fn offer(calls: usize, algorithm: Algorithm, limit: u64, period: Duration) -> Vec<Duration> {
    let link = Link::new(
        Policy::new([Window::new(algorithm, limit, period)]),
        Latency::NEAR,
        1,
    );
    let limiter = Limiter::default();
    futures_util::future::join_all((0..calls).map(|_| async {
        let mut permit = permit(&limiter).await;
        permit.observe(&link.send(Call::new(KEY)).await).await;
    }))
    .await;
    let trips = link.trips();
    assert!(
        trips
            .iter()
            .all(|trip| trip.arrival.verdict == Verdict::Accepted)
    );
    let mut times: Vec<_> = trips.iter().map(|trip| trip.arrival.at).collect();
    times.sort();
    times
}

#[tokio::test(start_paused = true)]
async fn a_flood_is_spread_over_fixed_windows() {
    let times = offer(300, Algorithm::FirstCall, 60, secs(60)).await;
    assert!((secs(240)..secs(245)).contains(&times[299]));
}

#[tokio::test(start_paused = true)]
async fn no_span_of_a_sliding_window_is_overfull() {
    let times = offer(5, Algorithm::SlidingLog, 2, secs(10)).await;
    assert!(
        times
            .windows(3)
            .all(|three| three[2] >= three[0] + secs(10))
    );
    assert!(times[4] < secs(23));
}

#[tokio::test(start_paused = true)]
async fn a_small_token_bucket_is_kept_near_its_rate() {
    let times = offer(42, Algorithm::TokenBucket, 2, secs(10)).await;
    assert!(times[41] < secs(210), "{:?}", times[41]);
}

#[tokio::test(start_paused = true)]
async fn only_the_first_call_goes_until_its_reply() {
    let limiter = Limiter::default();
    let mut scouts = drain(&limiter);
    assert_eq!(scouts.len(), 1);

    scouts[0].observe(&triple(200, "100", "3", "30")).await;
    assert_eq!(drain(&limiter).len(), 3);
    assert_waited(next_wait(&limiter).await, secs(30));
}

#[tokio::test(start_paused = true)]
async fn another_consumer_lowers_the_count() {
    let limiter = after(&triple(200, "100", "99", "60")).await;
    call(&limiter, &triple(200, "100", "48", "59")).await;
    assert_eq!(remaining(&limiter), [48]);
}

#[tokio::test(start_paused = true)]
async fn replies_in_reverse_do_not_refill() {
    let limiter = after(&triple(200, "11", "10", "60")).await;
    let mut permits = drain(&limiter);
    assert_eq!(permits.len(), 10);
    for (left, permit) in permits.iter_mut().rev().enumerate() {
        permit
            .observe(&triple(200, "11", &left.to_string(), "60"))
            .await;
        assert_eq!(remaining(&limiter), [0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_reply_from_the_last_window_changes_nothing() {
    let limiter = after(&triple(200, "2", "1", "10")).await;
    let mut late = permit(&limiter).await;
    call(&limiter, &triple(200, "2", "1", "10")).await;
    let before = windows(&limiter);

    late.observe(&triple(200, "2", "0", "1")).await;
    assert_eq!(windows(&limiter), before);
}

#[tokio::test(start_paused = true)]
async fn calls_with_room_do_not_wait() {
    let limiter = after(&triple(200, "1000", "600", "60")).await;
    let permits: Vec<_> = (0..5).map(|_| limiter.try_acquire(SCOPE, KEY)).collect();
    assert!(permits.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn what_is_left_is_used_before_the_reset() {
    let limiter = after(&triple(200, "1000", "600", "60")).await;
    for left in (0..600).rev() {
        let waited = call(&limiter, &triple(200, "1000", &left.to_string(), "60")).await;
        assert_eq!(waited, Duration::ZERO);
    }
}

#[tokio::test(start_paused = true)]
async fn free_calls_are_handed_back() {
    let limiter = after(&triple(200, "10", "9", "600")).await;
    for (index, mut permit) in drain(&limiter).into_iter().enumerate() {
        permit
            .observe(&triple(
                if index == 0 { 200 } else { 304 },
                "10",
                "8",
                "600",
            ))
            .await;
    }
    assert_eq!(remaining(&limiter), [8]);
}

#[tokio::test(start_paused = true)]
async fn only_an_uncached_success_shows_that_a_server_sends_no_limits() {
    let limiter = after(&response(500, &[])).await;
    call(&limiter, &response(200, &[("age", "5")])).await;
    let mut scouts = drain(&limiter);
    assert_eq!(scouts.len(), 1);

    scouts[0].observe(&response(200, &[])).await;
    assert_eq!(drain(&limiter).len(), 10_000);
}

#[tokio::test(start_paused = true)]
async fn a_long_idle_spell_ends_with_a_scout() {
    let limiter = after(&triple(200, "5000", "4999", "3600")).await;
    tokio::time::sleep(secs(600)).await;
    assert_eq!(drain(&limiter).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_window_that_its_scout_hears_nothing_of_is_forgotten() {
    let named = |name: &str, left: &str| {
        response(200, &[("ratelimit", &format!("\"{name}\";r={left};t=30"))])
    };
    let limiter = after(&named("old", "0")).await;
    assert_waited(call(&limiter, &named("new", "7")).await, secs(30));
    assert_eq!(remaining(&limiter), [7]);
}

#[tokio::test(start_paused = true)]
async fn one_bucket_never_refills_another() {
    let bucket = |name, limit, left| {
        let mut response = triple(200, limit, left, "60");
        response
            .headers_mut()
            .insert("x-ratelimit-resource", http::HeaderValue::from_static(name));
        response
    };
    let limiter = after(&bucket("search", "30", "5")).await;
    call(&limiter, &bucket("core", "5000", "4999")).await;
    assert_eq!(remaining(&limiter), [4, 4999]);
}

#[tokio::test(start_paused = true)]
async fn an_exhausted_window_with_no_reset_is_scouted_with_growing_gaps() {
    let empty = |status| {
        response(
            status,
            &[("x-ratelimit-limit", "60"), ("x-ratelimit-remaining", "0")],
        )
    };
    let limiter = after(&empty(200)).await;
    let mut gaps = Vec::new();
    for _ in 0..9 {
        gaps.push(call(&limiter, &empty(429)).await.as_secs());
    }
    assert_eq!(gaps, [1, 2, 4, 8, 16, 32, 60, 60, 60]);
}

#[tokio::test(start_paused = true)]
async fn a_gauge_bounds_calls_in_progress_and_is_never_used_up() {
    let gauge = response(
        200,
        &[
            ("ratelimit-policy", "\"par\";q=3;qu=\"concurrent-requests\""),
            ("ratelimit", "\"par\";r=0"),
        ],
    );
    let limiter = after(&gauge).await;
    for _ in 0..10 {
        let permits = drain(&limiter);
        assert_eq!(permits.len(), 3);
        for mut permit in permits {
            permit.observe(&gauge).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn all_that_is_left_of_a_used_window_goes_at_once() {
    let limiter = after(&triple(200, "100", "50", "60")).await;
    assert_eq!(drain(&limiter).len(), 50);
}

#[tokio::test(start_paused = true)]
async fn a_reset_of_now_beside_room_earns_no_scout() {
    let limiter = after(&triple(200, "2", "1", "0")).await;
    call(&limiter, &triple(200, "2", "0", "30")).await;
    assert_waited(next_wait(&limiter).await, secs(30));
}

#[tokio::test(start_paused = true)]
async fn one_reset_too_long_for_the_exhausted_window_does_not_hold_it() {
    let limiter = Limiter::builder()
        .windows([secs(60), secs(3600)])
        .build()
        .unwrap();
    call(&limiter, &triple(200, "10/500", "0/490", "3600")).await;
    assert_waited(next_wait(&limiter).await, secs(60));
}
