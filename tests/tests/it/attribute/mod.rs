//! `#[throttle]` and `throttled!`, as users write them.

mod blocking;
mod errors;
mod markers;
mod options;
mod retries;
mod scopes;
mod shapes;
mod stores;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

type Response = http::Response<()>;

/// A server that gives prepared replies and notes when each call came.
#[derive(Clone)]
struct Script {
    start: Instant,
    replies: Arc<Mutex<VecDeque<Response>>>,
    arrivals: Arc<Mutex<Vec<u64>>>,
}

impl Script {
    /// The last reply is repeated for ever.
    fn new(replies: impl IntoIterator<Item = Response>) -> Self {
        Self {
            start: Instant::now(),
            replies: Arc::new(Mutex::new(replies.into_iter().collect())),
            arrivals: Arc::default(),
        }
    }

    /// Each call uses up the quota for ten seconds.
    fn one_in_ten_seconds() -> Self {
        Self::new([exhausted(10)])
    }

    fn reply(&self) -> Response {
        self.arrivals.lock().push(self.start.elapsed().as_secs());
        let mut replies = self.replies.lock();
        match replies.len() {
            1 => replies[0].clone(),
            _ => replies.pop_front().unwrap(),
        }
    }

    async fn send(&self) -> Response {
        tokio::task::yield_now().await;
        self.reply()
    }

    /// The whole seconds at which the calls came.
    fn arrivals(&self) -> Vec<u64> {
        self.arrivals.lock().clone()
    }
}

fn response(status: u16, headers: &[(&str, &str)]) -> Response {
    let mut response = http::Response::builder().status(status);
    for (name, value) in headers {
        response = response.header(*name, *value);
    }
    response.body(()).unwrap()
}

fn ok() -> Response {
    response(200, &[])
}

fn exhausted(reset: u64) -> Response {
    let reset = reset.to_string();
    response(
        200,
        &[
            ("x-ratelimit-limit", "1"),
            ("x-ratelimit-remaining", "0"),
            ("x-ratelimit-reset", &reset),
        ],
    )
}

fn refusal(retry_after: u64) -> Response {
    response(429, &[("retry-after", &retry_after.to_string())])
}

/// Runs a call twice, each of which must reach a [`Script::one_in_ten_seconds`] and be read.
async fn assert_paced<T>(call: impl AsyncFn(&Script) -> T) {
    let script = Script::one_in_ten_seconds();
    call(&script).await;
    call(&script).await;
    assert_eq!(script.arrivals(), [0, 10]);
}

/// Whether a call is still waiting after a second.
async fn waits(call: impl Future) -> bool {
    tokio::time::timeout(Duration::from_secs(1), call)
        .await
        .is_err()
}
