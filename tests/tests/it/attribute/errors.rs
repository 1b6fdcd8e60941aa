//! What is learned from a call that ends in an error.

use std::error::Error;
use std::net::TcpListener;
use std::{fmt, io};

use throttle_runtime::{Limiter, Status, throttle};

use super::refusal;

#[derive(Debug)]
struct Wrapped(reqwest::Error);

impl fmt::Display for Wrapped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the request failed")
    }
}

impl Error for Wrapped {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

/// Shows an error's text and hides its type, as thiserror's `#[error(transparent)]` does.
#[derive(Debug)]
struct Transparent(String);

impl fmt::Display for Transparent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for Transparent {}

fn refused() -> reqwest::Result<reqwest::Response> {
    reqwest::Response::from(refusal(30).map(|()| "")).error_for_status()
}

/// The one account that `call` uses, afterwards.
async fn status_after<T>(call: impl AsyncFn(&Limiter) -> T) -> Status {
    let limiter = Limiter::builder().limits("10/1h").build().unwrap();
    call(&limiter).await;
    limiter.accounts().await.unwrap().remove(0)
}

/// A loopback address where nothing listens.
fn closed_port() -> String {
    format!(
        "http://{}",
        TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
    )
}

#[tokio::test(start_paused = true)]
async fn a_429_that_survives_only_as_a_status_pauses_the_account() {
    macro_rules! check {
        ($($error:ty: $convert:expr;)*) => {$({
            #[throttle(limiter = limiter)]
            async fn get(limiter: &Limiter) -> Result<reqwest::Response, $error> {
                refused().map_err($convert)
            }
            assert!(status_after(get).await.paused_for.is_some(), stringify!($error));
        })*};
    }
    check! {
        reqwest::Error: std::convert::identity;
        anyhow::Error: |error| anyhow::Error::from(error).context("fetching");
        Box<dyn Error>: Box::from;
        Box<dyn Error + Send + Sync>: |error| Wrapped(error).into();
        Wrapped: Wrapped;
        io::Error: io::Error::other;
        Transparent: |error| Transparent(error.to_string());
        anyhow::Error: |_| Transparent(ureq::Error::StatusCode(429).to_string()).into();
    }
}

#[tokio::test(start_paused = true)]
async fn a_status_is_read_from_a_marked_result_with_no_response() {
    async fn sdk() -> reqwest::Result<String> {
        refused()?.text().await
    }
    #[throttle(scope = "errors-sdk")]
    async fn get() -> bool {
        throttled!(sdk().await).is_ok()
    }

    assert!(!get().await);
    let status = Limiter::global()
        .status("errors-sdk", "global")
        .await
        .unwrap()
        .unwrap();
    assert!(status.paused_for.is_some());
}

#[tokio::test(start_paused = true)]
async fn a_marker_keeps_the_retry_after_that_error_for_status_drops() {
    #[throttle(limiter = limiter)]
    async fn get(limiter: &Limiter) -> reqwest::Result<String> {
        let response = throttled!(reqwest::Response::from(refusal(30).map(|()| "")));
        response.error_for_status()?.text().await
    }

    assert_eq!(status_after(get).await.paused_for.unwrap().as_secs(), 30);
}

#[tokio::test]
async fn a_call_that_was_never_sent_costs_nothing() {
    #[throttle(limiter = limiter)]
    async fn get(limiter: &Limiter, url: &str) -> anyhow::Result<reqwest::Response> {
        Ok(reqwest::Client::builder()
            .no_proxy()
            .build()?
            .get(url)
            .send()
            .await?)
    }

    for url in [closed_port(), "not a URL".into()] {
        let status = status_after(async |limiter| get(limiter, &url).await.unwrap_err()).await;
        assert_eq!(status.windows[0].remaining, 10, "{url}");
    }
}

#[tokio::test(start_paused = true)]
async fn any_other_error_stays_charged() {
    #[throttle(limiter = limiter)]
    async fn get(limiter: &Limiter) -> Result<reqwest::Response, String> {
        Err("the connection broke".into())
    }

    let status = status_after(get).await;
    assert_eq!((status.windows[0].remaining, status.paused_for), (9, None));
}

#[tokio::test]
async fn ureq_errors_show_refusals_and_unsent_calls() {
    #[throttle(limiter = limiter)]
    fn refused(limiter: &Limiter) -> Result<http::Response<ureq::Body>, ureq::Error> {
        Err(ureq::Error::StatusCode(429))
    }
    #[throttle(limiter = limiter)]
    fn unsent(limiter: &Limiter) -> anyhow::Result<http::Response<ureq::Body>> {
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .build()
            .new_agent();
        Ok(agent.get(closed_port()).call()?)
    }

    assert!(
        status_after(async |limiter| refused(limiter))
            .await
            .paused_for
            .is_some()
    );
    assert_eq!(
        status_after(async |limiter| unsent(limiter)).await.windows[0].remaining,
        10
    );
}
