//! Functions that are not async block their thread, with no runtime.

use std::thread;
use std::time::Instant;

use throttle_mock::{Algorithm, Policy, Server, Verdict, Window};
use throttle_runtime::{Duration, Limiter, ThrottleError, throttle};

use super::{Response, Script, exhausted, ok, response};

/// Sends twelve calls from four threads to a server that allows five a second.
fn assert_never_refused(get: impl Fn(&str) -> u16 + Sync) {
    let window = Window::new(Algorithm::Aligned, 5, Duration::from_secs(1));
    let server = Server::start(Policy::new([window])).unwrap();
    thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| (0..3).for_each(|_| assert_eq!(get(&server.url()), 200)));
        }
    });
    let verdicts: Vec<_> = server.log().iter().map(|arrival| arrival.verdict).collect();
    assert_eq!(verdicts, [Verdict::Accepted; 12]);
}

#[test]
fn blocking_reqwest_is_paced() {
    #[throttle]
    fn get(
        client: &reqwest::blocking::Client,
        url: &str,
    ) -> reqwest::Result<reqwest::blocking::Response> {
        client.get(url).send()
    }

    let client = reqwest::blocking::Client::builder()
        .no_proxy()
        .build()
        .unwrap();
    assert_never_refused(|url| get(&client, url).unwrap().status().as_u16());
}

#[test]
fn ureq_is_paced_through_a_marker() {
    #[throttle]
    fn get(agent: &ureq::Agent, url: &str) -> Result<u16, ureq::Error> {
        Ok(throttled!(agent.get(url).call())?.status().as_u16())
    }

    let agent = ureq::Agent::config_builder()
        .proxy(None)
        .build()
        .new_agent();
    assert_never_refused(|url| get(&agent, url).unwrap());
}

#[test]
fn a_blocking_retry_comes_after_the_pause() {
    #[throttle(retries = 1)]
    fn get(script: &Script, times: &mut Vec<Instant>) -> Response {
        times.push(Instant::now());
        script.reply()
    }

    let (script, mut times) = (
        Script::new([response(429, &[("retry-after-ms", "50")]), ok()]),
        Vec::new(),
    );

    assert_eq!(get(&script, &mut times).status(), 200);
    assert!(times[1] - times[0] >= Duration::from_millis(50));
}

#[tokio::test]
async fn blocking_and_async_callers_share_an_account() {
    #[throttle(limiter = limiter, scope = "api")]
    async fn spend(limiter: &Limiter) {
        let task = tokio::task::spawn_blocking(move || throttled!(exhausted(3600)));
        task.await.unwrap();
    }
    #[throttle(limiter = limiter, scope = "api", on_max_block = fail)]
    fn blocking(limiter: &Limiter) -> Result<Response, ThrottleError> {
        Ok(ok())
    }
    #[throttle(limiter = limiter, scope = "api", on_max_block = fail)]
    async fn awaiting(limiter: &Limiter) -> Result<Response, ThrottleError> {
        Ok(ok())
    }

    let limiter = Limiter::default();
    spend(&limiter).await;

    assert!(blocking(&limiter).is_err());
    assert!(awaiting(&limiter).await.is_err());
}
