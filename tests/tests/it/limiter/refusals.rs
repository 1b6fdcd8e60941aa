//! Which replies pause an account, and for how long.

use http::StatusCode;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_stated_wait_pauses_every_caller_and_ends_with_a_scout() {
    for status in [429, 403, 503] {
        let limiter = after(&triple(200, "5000", "4001", "3000")).await;
        let mut reply = triple(status, "5000", "4000", "3000");
        reply.headers_mut().insert("retry-after", 60.into());
        call(&limiter, &reply).await;

        assert!(limiter.try_acquire(SCOPE, "another key").is_ok());
        tokio::time::sleep(secs(59)).await;
        assert_eq!(drain(&limiter).len(), 0);
        tokio::time::sleep(secs(1)).await;
        assert_eq!(drain(&limiter).len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_403_with_nothing_left_pauses_until_the_reset() {
    let limiter = after(&triple(403, "5000", "0", "1260")).await;
    assert_waited(next_wait(&limiter).await, secs(1260));
}

#[tokio::test(start_paused = true)]
async fn other_replies_do_not_pause() {
    for reply in [
        triple(403, "5000", "4720", "1800"),
        response(403, &[]),
        response(503, &[]),
        response(200, &[("retry-after", "10")]),
    ] {
        assert_eq!(next_wait(&after(&reply).await).await, Duration::ZERO);
    }
}

#[tokio::test(start_paused = true)]
async fn with_no_usable_hint_the_pause_grows() {
    for refusal in [response(429, &[]), response(429, &[("retry-after", "0")])] {
        let limiter = after(&refusal).await;
        let mut pauses = Vec::new();
        for _ in 0..8 {
            pauses.push(call(&limiter, &refusal).await.as_secs());
        }
        assert_eq!(pauses, [1, 2, 4, 8, 16, 32, 60, 60]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_503_that_asks_for_no_wait_does_not_spin() {
    let limiter = after(&response(503, &[("retry-after", "0")])).await;
    assert_waited(next_wait(&limiter).await, secs(1));
}

#[tokio::test(start_paused = true)]
async fn replies_in_flight_neither_lift_nor_grow_a_pause() {
    let limiter = after(&response(200, &[])).await;
    let mut permits: Vec<_> = (0..10)
        .map(|_| limiter.try_acquire(SCOPE, KEY).unwrap())
        .collect();
    permits[0]
        .observe(&response(429, &[("retry-after", "10")]))
        .await;
    permits[1]
        .observe(&response(429, &[("retry-after", "2")]))
        .await;
    permits[2].observe(&response(200, &[])).await;
    for permit in &mut permits[3..] {
        permit.observe(&response(429, &[])).await;
    }
    assert_waited(next_wait(&limiter).await, secs(10));
}

#[tokio::test(start_paused = true)]
async fn a_bare_status_pauses() {
    let limiter = Limiter::default();
    let settled = permit(&limiter)
        .await
        .observe_status(StatusCode::TOO_MANY_REQUESTS);
    assert!(settled.is_refusal());
    assert_waited(next_wait(&limiter).await, secs(1));
}

#[tokio::test(start_paused = true)]
async fn stray_refusals_slow_nothing_after_their_pauses() {
    let ok = response(200, &[]);
    let limiter = after(&ok).await;
    for _ in 0..2 {
        call(&limiter, &response(429, &[("retry-after", "30")])).await;
        assert_waited(call(&limiter, &ok).await, secs(30));
    }
    for _ in 0..100 {
        assert_eq!(call(&limiter, &ok).await, Duration::ZERO);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stated_wait_that_keeps_proving_too_short_grows() {
    let refusal = response(429, &[("retry-after", "1")]);
    let limiter = after(&refusal).await;
    let mut pauses = Vec::new();
    for _ in 0..7 {
        pauses.push(call(&limiter, &refusal).await.as_secs());
    }
    assert_eq!(pauses, [1, 1, 1, 1, 2, 4, 8]);
}

#[tokio::test(start_paused = true)]
async fn a_stray_refusal_is_forgotten_by_an_account_that_stays_in_use() {
    let limiter = after(&response(429, &[])).await;
    for _ in 0..30 {
        call(&limiter, &response(200, &[])).await;
        tokio::time::sleep(secs(30)).await;
    }
    assert_eq!(drain(&limiter).len(), 10_000);
}
