//! Dropped futures and panics strand nobody.

use futures_util::FutureExt;

use super::*;

#[tokio::test(start_paused = true)]
async fn calls_that_were_never_sent_cost_nothing() {
    let limiter = after(&triple(200, "10", "9", "60")).await;
    drop(limiter.acquire(SCOPE, KEY));
    permit(&limiter).await.release();
    assert_eq!(remaining(&limiter), [9]);

    drop(permit(&limiter).await);
    assert_eq!(remaining(&limiter), [8]);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_waiter_passes_its_turn_on() {
    let limiter = after(&triple(200, "10", "0", "30")).await;
    let mut first = Box::pin(permit(&limiter));
    assert!((&mut first).now_or_never().is_none());

    let (waited, ()) = tokio::join!(next_wait(&limiter), async move {
        tokio::time::sleep(secs(5)).await;
        drop(first);
    });
    assert_waited(waited, secs(30));
    assert_eq!(
        limiter.status(SCOPE, KEY).await.unwrap().unwrap().waiting,
        0
    );
}

#[tokio::test(start_paused = true)]
async fn a_dropped_scout_is_followed_by_another_at_once() {
    let limiter = Limiter::default();
    let scout = permit(&limiter).await;
    let (waited, ()) = tokio::join!(next_wait(&limiter), async move {
        tokio::time::sleep(secs(1)).await;
        drop(scout);
    });
    assert_waited(waited, secs(1));
}

#[tokio::test(start_paused = true)]
async fn a_hung_or_leaked_scout_is_given_up_on() {
    let limiter = Limiter::default();
    std::mem::forget(permit(&limiter).await);
    assert_waited(next_wait(&limiter).await, secs(3));
}

#[tokio::test(start_paused = true)]
async fn a_panic_settles_its_permit() {
    let limiter = Limiter::default();
    let clone = limiter.clone();
    let task = tokio::spawn(async move {
        let _scout = permit(&clone).await;
        std::panic::resume_unwind(Box::new(()));
    });
    assert!(task.await.unwrap_err().is_panic());
    assert_eq!(next_wait(&limiter).await, Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_permit_is_settled_once() {
    let limiter = Limiter::default();
    let mut permit = permit(&limiter).await;
    permit.observe(&triple(200, "10", "9", "60")).await;
    permit.observe(&triple(200, "10", "2", "60")).await;
    permit.release();
    assert_eq!(remaining(&limiter), [9]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_does_not_hold_a_shared_window_past_its_end() {
    let limiter = after(&triple(200, "100", "99", "2")).await;
    let mut last = permit(&limiter).await;
    drop(permit(&limiter).await);
    last.observe(&triple(200, "100", "0", "2")).await;
    assert_waited(next_wait(&limiter).await, secs(2));
}
