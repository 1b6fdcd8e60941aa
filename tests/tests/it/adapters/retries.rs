//! When the middleware sends a request again.

use std::time::Duration;

use http::Method;
use throttle_runtime::Limiter;
use throttle_tests::adapters::{ORIGIN, client_answered_by};

use super::{OK, Reply, Script, impatient};

const REFUSED: Reply = (429, &[("retry-after", "10")]);
const UNAVAILABLE: Reply = (503, &[("retry-after", "10")]);

/// The status that the caller gets, and the second of each attempt.
async fn attempts(limiter: &Limiter, method: Method, replies: &[Reply]) -> (u16, Vec<u64>) {
    let script = Script::new(replies);
    let request = script.client(limiter).request(method, ORIGIN).body("text");
    let response = request.send().await.unwrap();
    (response.status().as_u16(), script.seconds())
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_retried_after_retry_after_and_each_attempt_is_charged() {
    let limiter = Limiter::builder().limits("100/1h").build().unwrap();
    let outcome = attempts(&limiter, Method::POST, &[REFUSED, REFUSED, OK]).await;
    assert_eq!(outcome, (200, vec![0, 10, 20]));
    let accounts = limiter.accounts().await.unwrap();
    assert_eq!(accounts[0].windows[0].remaining, 97);
}

#[tokio::test(start_paused = true)]
async fn the_last_response_is_returned_when_retries_run_out() {
    let outcome = attempts(&Limiter::default(), Method::GET, &[REFUSED]).await;
    assert_eq!(outcome, (429, vec![0, 10, 20, 30]));
    for (retries, seconds) in [(0, vec![0]), (1, vec![0, 10])] {
        let limiter = Limiter::builder().retries(retries).build().unwrap();
        let outcome = attempts(&limiter, Method::GET, &[REFUSED]).await;
        assert_eq!(outcome, (429, seconds));
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_response_is_returned_when_a_retry_would_wait_too_long() {
    let outcome = attempts(&impatient(), Method::GET, &[REFUSED, OK]).await;
    assert_eq!(outcome, (429, vec![0]));
}

#[tokio::test(start_paused = true)]
async fn a_503_is_retried_only_for_idempotent_methods() {
    for (method, expected) in [
        (Method::GET, (200, vec![0, 10])),
        (Method::PUT, (200, vec![0, 10])),
        (Method::DELETE, (200, vec![0, 10])),
        (Method::POST, (503, vec![0])),
        (Method::PATCH, (503, vec![0])),
    ] {
        let outcome = attempts(&Limiter::default(), method.clone(), &[UNAVAILABLE, OK]).await;
        assert_eq!(outcome, expected, "{method}");
    }
}

#[tokio::test(start_paused = true)]
async fn other_failures_are_not_retried() {
    for status in [401, 403, 404, 500, 502] {
        let outcome = attempts(&Limiter::default(), Method::GET, &[(status, &[]), OK]).await;
        assert_eq!(outcome, (status, vec![0]));
    }
}

#[tokio::test(start_paused = true)]
async fn retries_never_spin_when_no_wait_is_named() {
    let replies: [Reply; 5] = [
        (429, &[]),
        (429, &[("retry-after", "0")]),
        (429, &[("ratelimit", r#""default";r=0;t=0"#)]),
        (503, &[]),
        (503, &[("retry-after", "0")]),
    ];
    for reply in replies {
        let script = Script::new(&[reply]);
        let client = script.client(&Limiter::default());
        client.get(ORIGIN).send().await.unwrap();
        let arrivals = script.arrivals.lock();
        assert_eq!(arrivals.len(), 4, "{reply:?}");
        let apart = |pair: &[Duration]| pair[1] >= pair[0] + Duration::from_millis(500);
        assert!(arrivals.windows(2).all(apart), "{reply:?}: {arrivals:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_by_a_named_bucket_is_not_retried_before_retry_after() {
    let headers = &[("ratelimit", r#""search";r=0;t=2"#), ("retry-after", "10")];
    let outcome = attempts(&Limiter::default(), Method::GET, &[(429, headers), OK]).await;
    assert_eq!(outcome, (200, vec![0, 10]));
}

#[tokio::test(start_paused = true)]
async fn a_streamed_body_is_sent_once_and_its_refusal_still_pauses() {
    let script = Script::new(&[REFUSED, OK]);
    let client = script.client(&Limiter::default());
    let stream = reqwest::Body::wrap("text".to_owned());
    let response = client.post(ORIGIN).body(stream).send().await.unwrap();
    assert_eq!(response.status(), 429);
    client.get(ORIGIN).send().await.unwrap();
    assert_eq!(script.seconds(), [0, 10]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_is_the_same_request() {
    let script = Script::new(&[REFUSED, OK]);
    let client = client_answered_by(Limiter::default(), move |request, _| {
        assert_eq!(request.url().query(), Some("page=2"));
        assert_eq!(request.headers()["authorization"], "Bearer k1");
        assert_eq!(request.body().unwrap().as_bytes().unwrap(), b"text");
        std::future::ready(Ok(script.answer()))
    });
    let request = client.post(format!("{ORIGIN}/?page=2")).bearer_auth("k1");
    assert_eq!(request.body("text").send().await.unwrap().status(), 200);
}
