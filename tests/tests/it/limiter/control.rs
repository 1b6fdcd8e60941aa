//! Seeing and setting: status, limits, caps, pauses and spacing.

use futures_util::FutureExt;
use throttle_runtime::{Confidence, SetLimitError};

use super::*;

/// When each of `calls` calls went, one after the other.
async fn send_times(limiter: &Limiter, calls: usize, reply: &http::Response<()>) -> Vec<u64> {
    let start = Instant::now();
    let mut times = Vec::new();
    for _ in 0..calls {
        call(limiter, reply).await;
        times.push(start.elapsed().as_secs());
    }
    times
}

#[tokio::test(start_paused = true)]
async fn status_says_how_each_period_is_known() {
    let limiter = Limiter::builder().limits("900 tokens/1m").build().unwrap();
    let headers = [
        ("x-ratelimit-limit-day", "1000"),
        ("x-ratelimit-remaining-day", "999"),
        ("x-ratelimit-limit", "10"),
        ("x-ratelimit-remaining", "9"),
    ];
    call(&limiter, &response(200, &headers)).await;

    let mut known: Vec<_> = windows(&limiter)
        .iter()
        .map(|w| (w.period, w.confidence))
        .collect();
    known.sort_by_key(|&(period, _)| period);
    assert_eq!(
        known,
        [
            (secs(60), Confidence::Configured),
            (secs(3600), Confidence::Estimated),
            (secs(86_400), Confidence::Confirmed),
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn status_shows_the_pause_and_who_waits() {
    let limiter = Limiter::default();
    assert_eq!(limiter.status(SCOPE, KEY).await.unwrap(), None);
    limiter.pause(SCOPE, KEY, secs(20)).await.unwrap();
    limiter.pause(SCOPE, KEY, secs(5)).await.unwrap();
    let mut waiting = Box::pin(next_wait(&limiter));
    assert!((&mut waiting).now_or_never().is_none());

    let status = limiter.status(SCOPE, KEY).await.unwrap().unwrap();
    assert_eq!((status.paused_for, status.waiting), (Some(secs(20)), 1));
    assert_waited(waiting.await, secs(20));
}

#[tokio::test(start_paused = true)]
async fn a_listed_account_can_be_cleared_which_frees_its_waiters() {
    let limiter = after(&triple(200, "10", "0", "3600")).await;
    let (waited, cleared) = tokio::join!(next_wait(&limiter), async {
        tokio::time::sleep(secs(1)).await;
        let listed = limiter.accounts().await.unwrap().remove(0);
        limiter.clear(&listed.scope, listed.identity).await.unwrap()
    });
    assert!(cleared);
    assert_waited(waited, secs(1));
    assert!(!limiter.clear(SCOPE, "unknown").await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn limits_hold_until_the_server_announces_its_own() {
    let limiter = Limiter::builder().limits("2/1m").build().unwrap();
    assert_eq!(
        send_times(&limiter, 5, &response(200, &[])).await,
        [0, 0, 60, 60, 120]
    );
    assert_eq!(
        send_times(&limiter, 5, &triple(200, "100", "90", "60")).await,
        [0; 5]
    );
}

#[tokio::test(start_paused = true)]
async fn a_cap_holds_whatever_the_server_allows_until_it_is_lifted() {
    let plenty = triple(200, "100", "90", "60");
    let limiter = after(&plenty).await;
    limiter.set_limit(SCOPE, KEY, "2/10s").await.unwrap();
    assert_eq!(
        send_times(&limiter, 6, &plenty).await,
        [0, 0, 10, 10, 20, 20]
    );

    limiter.set_limit(SCOPE, KEY, "").await.unwrap();
    assert_eq!(send_times(&limiter, 6, &plenty).await, [0; 6]);
}

#[tokio::test(start_paused = true)]
async fn a_cap_replaces_an_estimated_period() {
    let limiter = after(&response(
        200,
        &[("x-ratelimit-limit", "60"), ("x-ratelimit-remaining", "0")],
    ))
    .await;
    limiter.set_limit(SCOPE, KEY, "50/1m").await.unwrap();

    let announced = windows(&limiter)[0];
    assert_eq!(
        (announced.period, announced.confidence),
        (secs(60), Confidence::Configured)
    );
    assert_waited(next_wait(&limiter).await, secs(60));
}

#[tokio::test(start_paused = true)]
async fn a_bad_cap_changes_nothing() {
    let limiter = Limiter::default();
    let error = limiter
        .set_limit(SCOPE, KEY, "60 a minute")
        .await
        .unwrap_err();
    assert!(matches!(error, SetLimitError::Config(_)));
    assert_eq!(limiter.status(SCOPE, KEY).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn even_spacing_spreads_calls_over_the_window() {
    let limiter = Limiter::builder()
        .limits("5/1m")
        .even_spacing(true)
        .build()
        .unwrap();
    assert_eq!(
        send_times(&limiter, 7, &response(200, &[])).await,
        [0, 12, 24, 36, 48, 60, 72]
    );
}

#[tokio::test(start_paused = true)]
async fn replies_to_a_cleared_account_are_counted_but_do_not_stand_for_its_scout() {
    let limiter = after(&triple(200, "100", "99", "60")).await;
    let (mut first, mut second) = (permit(&limiter).await, permit(&limiter).await);
    limiter.clear(SCOPE, KEY).await.unwrap();
    first.observe(&triple(200, "100", "50", "60")).await;
    second.observe(&triple(200, "100", "49", "60")).await;

    assert_eq!(remaining(&limiter), [49]);
    assert_eq!(drain(&limiter).len(), 1);
}
