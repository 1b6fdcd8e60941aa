//! A store whose faults a test chooses, and checks that several modules make.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use http::Response;
use parking_lot::{Condvar, Mutex};
use throttle_runtime::store::{Change, Page, Store};
use throttle_runtime::{Limiter, LimiterBuilder, Reason, StoreError};
use throttle_tests::stores::wait_for;
use tracing::subscriber::DefaultGuard;

pub const SCOPE: &str = "api";
pub const KEY: &str = "marker-secret-key";
pub const HOUR: u64 = 3_600;

/// Makes one call that needs no wait, and has the store take its reply.
pub fn call(limiter: &Limiter, response: &Response<()>) -> Result<()> {
    limiter.try_acquire(SCOPE, KEY)?.observe(response).wait();
    Ok(())
}

/// What is left in the account's first window.
pub fn remaining(limiter: &Limiter) -> Result<Option<u64>> {
    let status = limiter.status(SCOPE, KEY).wait()?;
    Ok(status.and_then(|status| Some(status.windows.first()?.remaining)))
}

/// Takes permits, and drops them, until there is none.
pub fn drain(limiter: &Limiter) -> usize {
    std::iter::from_fn(|| limiter.try_acquire(SCOPE, KEY).ok().map(drop))
        .take(10_000)
        .count()
}

/// Checks that a call would wait, for `seconds` less the time that the test has taken.
#[track_caller]
pub fn assert_held(limiter: &Limiter, reason: Reason, seconds: u64) {
    let error = limiter.try_acquire(SCOPE, KEY).unwrap_err();
    assert_eq!(error.reason(), reason, "{error}");
    let wait = error.wait().unwrap().as_secs();
    assert!((seconds - 30..=seconds).contains(&wait), "{error}");
}

pub fn await_rejoining(limiter: &Limiter) -> Result<()> {
    wait_for("the limiter to rejoin", || Ok(remaining(limiter).is_ok()))
}

/// A store in memory. Clones are the same store.
#[derive(Clone, Default)]
pub struct Faulty(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
pub struct State {
    pub values: HashMap<String, Vec<u8>>,
    pub fault: Option<Fault>,
    pub updates: usize,
    /// Added to the system's time, in seconds.
    pub skew: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Down,
    /// Never answers, whatever the timeout.
    Frozen,
    Panicking,
    /// Writes, then reports a failure.
    Unconfirmed,
    /// Writes, then tries again as after a conflict.
    Repeating,
}

impl Faulty {
    pub fn with<T>(&self, act: impl FnOnce(&mut State) -> T) -> T {
        let result = act(&mut self.0.0.lock());
        self.0.1.notify_all();
        result
    }

    pub fn set(&self, fault: Option<Fault>) {
        self.with(|state| state.fault = fault);
    }

    pub fn builder(&self) -> LimiterBuilder {
        let builder = Limiter::builder().custom_store(self.clone());
        builder.store_timeout(Duration::from_secs(20))
    }

    pub fn limiter(&self) -> Result<Limiter> {
        Ok(self.builder().build()?)
    }

    /// How many limiters and threads hold the store.
    pub fn holders(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }

    fn reach(&self, act: impl FnOnce(&mut State, SystemTime)) -> Result<(), StoreError> {
        let mut state = self.0.0.lock();
        (self.0.1).wait_while(&mut state, |state| state.fault == Some(Fault::Frozen));
        assert!(state.fault != Some(Fault::Panicking), "a planned panic");
        let skew = Duration::from_secs(state.skew.unsigned_abs());
        let now = match state.skew {
            0.. => SystemTime::now() + skew,
            _ => SystemTime::now() - skew,
        };
        if state.fault != Some(Fault::Down) {
            act(&mut state, now);
        }
        match state.fault {
            Some(Fault::Down | Fault::Unconfirmed) => Err(StoreError::new("a planned fault")),
            _ => Ok(()),
        }
    }
}

impl Store for Faulty {
    fn update(&self, key: &str, _: Duration, change: &mut Change) -> Result<(), StoreError> {
        self.reach(|state, now| {
            state.updates += 1;
            for _ in 0..=u8::from(state.fault == Some(Fault::Repeating)) {
                if let Some(put) = change(state.values.get(key).map(Vec::as_slice), now) {
                    state.values.insert(key.to_owned(), put.bytes);
                }
            }
        })
    }

    fn list(&self, _: Duration, page: &mut Page) -> Result<(), StoreError> {
        self.reach(|state, now| page(state.values.values().cloned().collect(), now))
    }
}

/// What is logged for this thread's calls.
pub struct Log {
    text: Text,
    _guard: DefaultGuard,
}

#[derive(Clone, Default)]
struct Text(Arc<Mutex<Vec<u8>>>);

impl Log {
    pub fn capture() -> Self {
        // With a single subscriber, tracing asks only the thread that first reaches a call site.
        static SECOND: std::sync::OnceLock<tracing::Dispatch> = std::sync::OnceLock::new();
        SECOND.get_or_init(|| tracing::Dispatch::new(tracing_subscriber::fmt().finish()));
        let text = Text::default();
        let writer = text.clone();
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(tracing::Level::TRACE)
            .with_writer(move || writer.clone());
        Self {
            text,
            _guard: tracing::subscriber::set_default(subscriber.finish()),
        }
    }

    pub fn count(&self, needle: &str) -> usize {
        let text = self.text.0.lock();
        String::from_utf8_lossy(&text).matches(needle).count()
    }
}

impl io::Write for Text {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
