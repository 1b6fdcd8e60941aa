//! Long waits, their order, and what is said of them.

use futures_util::{FutureExt, StreamExt, stream};
use throttle_runtime::{Confidence, OnMaxBlock, Reason};

use super::*;

fn failing_after(seconds: u64) -> throttle_runtime::LimiterBuilder {
    Limiter::builder()
        .max_block(secs(seconds))
        .on_max_block(OnMaxBlock::Fail)
}

#[tokio::test(start_paused = true)]
async fn a_wait_known_to_be_too_long_fails_at_once_and_spends_nothing() {
    let limiter = failing_after(5).build().unwrap();
    call(&limiter, &triple(200, "100", "0", "86400")).await;
    let before = windows(&limiter);

    let error = limiter
        .acquire(SCOPE, KEY)
        .now_or_never()
        .unwrap()
        .unwrap_err();
    assert_eq!(
        (error.reason(), error.wait()),
        (Reason::Exhausted, Some(secs(86_400)))
    );
    assert_eq!(windows(&limiter), before);
}

#[tokio::test(start_paused = true)]
async fn the_error_and_the_status_name_the_binding_window() {
    let limiter = failing_after(5)
        .windows([secs(60), secs(3600)])
        .build()
        .unwrap();
    call(&limiter, &triple(200, "10/500", "6/0", "20/1800")).await;

    let error = limiter.acquire(SCOPE, KEY).await.unwrap_err();
    let hourly = windows(&limiter)[1];
    assert_eq!(error.window(), Some(&hourly));
    assert_eq!(
        (hourly.limit, hourly.period, hourly.reset_in),
        (Some(500), secs(3600), Some(secs(1800)))
    );
    assert_eq!(hourly.confidence, Confidence::Configured);
    assert_eq!(
        error.to_string(),
        "rate limit for \"api\": the quota is used up (500 requests per 1h); the wait is 30m"
    );
    assert_eq!(remaining(&limiter), [6, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_reset_beyond_the_stated_period_is_obeyed() {
    let limiter = Limiter::builder().windows([secs(60)]).build().unwrap();
    call(&limiter, &triple(200, "100", "0", "86400")).await;
    assert_waited(next_wait(&limiter).await, secs(86_400));
}

#[tokio::test(start_paused = true)]
async fn queueing_counts_towards_max_block() {
    let limiter = failing_after(15).limits("2/10s").build().unwrap();
    let ok = response(200, &[]);
    call(&limiter, &ok).await;
    let start = Instant::now();
    let outcomes = futures_util::future::join_all((0..5).map(|_| async {
        let sent = limiter
            .acquire(SCOPE, KEY)
            .await
            .map(|mut permit| permit.observe(&ok));
        (sent.is_ok(), start.elapsed().as_secs())
    }));
    assert_eq!(
        outcomes.await,
        [(true, 0), (true, 10), (true, 10), (false, 0), (false, 0)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_wait_of_unknown_length_fails_at_max_block() {
    let limiter = failing_after(2).build().unwrap();
    let _scout = permit(&limiter).await;
    let start = Instant::now();
    let error = limiter.acquire(SCOPE, KEY).await.unwrap_err();
    assert_eq!(error.reason(), Reason::AwaitingReply);
    assert_waited(start.elapsed(), secs(2));
}

#[tokio::test(start_paused = true)]
async fn one_event_announces_a_wait_before_it_starts() {
    let (log, _guard) = Log::capture();
    let limiter = after(&triple(200, "2", "1", "3")).await;
    call(&limiter, &triple(200, "2", "0", "3")).await;
    assert_eq!(log.lines(), [""; 0]);

    let mut waiting = Box::pin(permit(&limiter));
    assert!((&mut waiting).now_or_never().is_none());
    let announced = log.lines();
    drop(waiting.await);

    assert_eq!(log.lines(), announced);
    let [line] = &announced[..] else {
        panic!("{announced:?}")
    };
    assert!(
        line.contains("scope=\"api\" wait=3s reason=the quota is used up"),
        "{line}"
    );
}

#[tokio::test(start_paused = true)]
async fn an_overlong_wait_warns_once_and_is_not_cut_short() {
    let (log, _guard) = Log::capture();
    let limiter = after(&triple(200, "100", "0", "600")).await;
    assert_waited(next_wait(&limiter).await, secs(600));

    let warnings: Vec<_> = log
        .lines()
        .into_iter()
        .filter(|line| line.contains("WARN"))
        .collect();
    assert_eq!(warnings.len(), 1);
    assert!(warnings[0].contains("the wait is 10m"), "{warnings:?}");
}

#[tokio::test(start_paused = true)]
async fn callers_are_served_in_order_of_arrival() {
    let limiter = Limiter::builder().limits("7/10s").build().unwrap();
    let order = Arc::new(Mutex::new(Vec::new()));
    let mut tasks = tokio::task::JoinSet::new();
    for number in 0..200 {
        let (limiter, order) = (limiter.clone(), Arc::clone(&order));
        tasks.spawn(async move {
            call(&limiter, &response(200, &[])).await;
            order.lock().push(number);
        });
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    tasks.join_all().await;
    assert!(order.lock().is_sorted());
}

#[tokio::test(start_paused = true)]
async fn waiters_that_nobody_polls_do_not_hold_up_the_line() {
    let limiter = Limiter::builder().limits("2/10s").build().unwrap();
    let ok = response(200, &[]);
    let mut buffered = stream::iter(0..10).map(|_| call(&limiter, &ok)).buffered(5);
    let start = Instant::now();
    while buffered.next().await.is_some() {
        call(&limiter, &ok).await;
    }
    assert!(start.elapsed() < secs(150), "{:?}", start.elapsed());
}

#[test]
fn blocking_callers_wait_with_no_runtime() {
    let limiter = Limiter::default();
    let mut scout = limiter.try_acquire(SCOPE, KEY).unwrap();
    std::thread::scope(|threads| {
        let waiter = threads.spawn(|| limiter.call(SCOPE, KEY).acquire_blocking().is_ok());
        while limiter.status(SCOPE, KEY).wait().unwrap().unwrap().waiting == 0 {
            std::thread::yield_now();
        }
        scout.observe(&triple(200, "10", "9", "60")).wait();
        assert!(waiter.join().unwrap());
    });
    assert_eq!(remaining(&limiter), [8]);
}
