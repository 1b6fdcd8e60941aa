//! The middleware and the tower layer.

mod accounts;
mod layer;
mod retries;
mod routes;

use std::sync::Arc;
use std::time::Duration;

use http::Response;
use parking_lot::Mutex;
use reqwest_middleware::ClientWithMiddleware;
use throttle_runtime::{Limiter, OnMaxBlock};
use throttle_tests::adapters::client_answered_by;
use tokio::time::Instant;

const MINUTE: Duration = Duration::from_mins(1);

type Reply = (u16, &'static [(&'static str, &'static str)]);

const OK: Reply = (200, &[]);
const LAST_FOR_A_MINUTE: Reply = (200, &[("ratelimit", "limit=5, remaining=0, reset=60")]);

/// A server that gives these replies in turn, then the last for ever, and notes each arrival.
#[derive(Clone)]
struct Script {
    replies: Arc<[Reply]>,
    start: Instant,
    arrivals: Arc<Mutex<Vec<Duration>>>,
}

impl Script {
    fn new(replies: &[Reply]) -> Self {
        Self {
            replies: replies.into(),
            start: Instant::now(),
            arrivals: Arc::default(),
        }
    }

    fn answer(&self) -> Response<()> {
        let mut arrivals = self.arrivals.lock();
        let (status, headers) = self.replies[arrivals.len().min(self.replies.len() - 1)];
        arrivals.push(self.start.elapsed());
        let response = Response::builder().status(status);
        let response = headers.iter().fold(response, |r, &(n, v)| r.header(n, v));
        response.body(()).unwrap()
    }

    fn client(&self, limiter: &Limiter) -> ClientWithMiddleware {
        let script = self.clone();
        client_answered_by(limiter.clone(), move |_, _| {
            std::future::ready(Ok(script.answer()))
        })
    }

    /// When each request arrived, in whole seconds.
    fn seconds(&self) -> Vec<u64> {
        self.arrivals.lock().iter().map(Duration::as_secs).collect()
    }
}

/// A limiter that fails a call rather than hold it for more than five seconds.
fn impatient() -> Limiter {
    let builder = Limiter::builder().max_block(Duration::from_secs(5));
    builder.on_max_block(OnMaxBlock::Fail).build().unwrap()
}

async fn scopes(limiter: &Limiter) -> Vec<String> {
    let accounts = limiter.accounts().await.unwrap();
    accounts.into_iter().map(|status| status.scope).collect()
}
