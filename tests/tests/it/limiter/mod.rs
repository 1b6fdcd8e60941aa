//! The limiter, through its public API, on a paused clock.

mod cancellation;
mod control;
mod costs;
mod counts;
mod headers;
mod identities;
mod properties;
mod refusals;
mod waits;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use throttle_runtime::{Limiter, Permit, WindowStatus};
use tokio::time::Instant;

const SCOPE: &str = "api";
const KEY: &str = "key";

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn paused<T>(test: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(test)
}

fn response(status: u16, headers: &[(&str, &str)]) -> http::Response<()> {
    let builder = http::Response::builder().status(status);
    let builder = headers.iter().fold(builder, |builder, (name, value)| {
        builder.header(*name, *value)
    });
    builder.body(()).unwrap()
}

fn triple(status: u16, limit: &str, remaining: &str, reset: &str) -> http::Response<()> {
    response(
        status,
        &[
            ("x-ratelimit-limit", limit),
            ("x-ratelimit-remaining", remaining),
            ("x-ratelimit-reset", reset),
        ],
    )
}

async fn permit(limiter: &Limiter) -> Permit<'_> {
    limiter.acquire(SCOPE, KEY).await.unwrap()
}

/// Makes one call that is answered at once, and gives how long it waited.
async fn call(limiter: &Limiter, response: &http::Response<()>) -> Duration {
    let start = Instant::now();
    permit(limiter).await.observe(response).await;
    start.elapsed()
}

/// A default limiter whose first call was answered with `response`.
async fn after(response: &http::Response<()>) -> Limiter {
    let limiter = Limiter::default();
    call(&limiter, response).await;
    limiter
}

/// How long the next call waits. It is then dropped.
async fn next_wait(limiter: &Limiter) -> Duration {
    let start = Instant::now();
    drop(permit(limiter).await);
    start.elapsed()
}

/// Every permit that can be had without waiting.
fn drain(limiter: &Limiter) -> Vec<Permit<'_>> {
    std::iter::from_fn(|| limiter.try_acquire(SCOPE, KEY).ok())
        .take(10_000)
        .collect()
}

fn windows(limiter: &Limiter) -> Vec<WindowStatus> {
    limiter.status(SCOPE, KEY).wait().unwrap().unwrap().windows
}

fn remaining(limiter: &Limiter) -> Vec<u64> {
    windows(limiter)
        .iter()
        .map(|window| window.remaining)
        .collect()
}

/// Tokio's timer rounds up to a millisecond.
#[track_caller]
fn assert_waited(waited: Duration, expected: Duration) {
    let late = waited.checked_sub(expected);
    assert!(
        late.is_some_and(|late| late <= Duration::from_millis(2)),
        "waited {waited:?}, not {expected:?}"
    );
}

/// The log events of this thread, for as long as the guard lives.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    fn capture() -> (Self, impl Sized) {
        let log = Self::default();
        let writer = log.clone();
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(tracing::Level::TRACE)
            .with_writer(move || writer.clone())
            .finish();
        // With a single subscriber alive, tracing lets a test thread that has none switch a
        // call site off for everyone.
        let second = tracing::Dispatch::new(tracing_subscriber::fmt().finish());
        (log, (tracing::subscriber::set_default(subscriber), second))
    }

    fn lines(&self) -> Vec<String> {
        String::from_utf8_lossy(&self.0.lock())
            .lines()
            .map(str::to_owned)
            .collect()
    }
}

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
