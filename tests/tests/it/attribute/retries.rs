//! Sending again after a refusal.

use std::sync::atomic::{AtomicU32, Ordering};

use throttle_runtime::{Duration, Limiter, throttle};

use super::{Response, Script, ok, refusal, response};

#[tokio::test(start_paused = true)]
async fn a_callers_own_retry_loop_waits_for_retry_after() {
    #[throttle(limiter = limiter, scope = "api")]
    async fn get(limiter: &Limiter, script: &Script) -> Response {
        script.send().await
    }

    for status in [429, 503] {
        let limiter = Limiter::builder().limits("100/1h").build().unwrap();
        let script = Script::new([response(status, &[("retry-after", "10")]), ok()]);
        let mut attempts = 1;
        while get(&limiter, &script).await.status() != 200 {
            attempts += 1;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }

        assert_eq!((attempts, script.arrivals()), (2, vec![0, 10]));
        let status = limiter.status("api", "global").await.unwrap().unwrap();
        assert_eq!(status.windows[0].remaining, 98);
    }
}

#[throttle(limiter = limiter, retries = 2)]
async fn retried(limiter: &Limiter, script: &Script) -> Response {
    script.send().await
}

#[tokio::test(start_paused = true)]
async fn a_refused_call_is_sent_again_after_retry_after() {
    let script = Script::new([refusal(10), ok()]);
    assert_eq!(retried(&Limiter::default(), &script).await.status(), 200);
    assert_eq!(script.arrivals(), [0, 10]);
}

#[tokio::test(start_paused = true)]
async fn the_caller_gets_the_last_refusal_when_retries_run_out() {
    let script = Script::new([refusal(10), refusal(20), refusal(30)]);
    let last = retried(&Limiter::default(), &script).await;

    assert_eq!(last.headers()["retry-after"], "30");
    assert_eq!(script.arrivals(), [0, 10, 30]);
}

#[tokio::test(start_paused = true)]
async fn other_failures_are_not_sent_again() {
    for status in [403, 500, 503] {
        let script = Script::new([response(status, &[]), ok()]);
        assert_eq!(retried(&Limiter::default(), &script).await.status(), status);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_marked_expression_is_repeated() {
    #[throttle(retries = 1)]
    async fn get(script: &Script, runs: &AtomicU32) -> [u16; 2] {
        runs.fetch_add(1, Ordering::Relaxed);
        [
            throttled!(script.send().await),
            throttled!(script.send().await),
        ]
        .map(|reply| reply.status().as_u16())
    }

    let (script, runs) = (
        Script::new([refusal(10), ok(), refusal(10), ok()]),
        AtomicU32::new(0),
    );

    assert_eq!(get(&script, &runs).await, [200, 200]);
    assert_eq!((runs.into_inner(), script.arrivals().len()), (1, 4));
}
