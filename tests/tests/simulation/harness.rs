//! The harness itself: a client that misbehaves must not pass.

use std::time::Duration;

use throttle_mock::{Algorithm, Latency, Style};
use throttle_tests::front::Front;
use throttle_tests::sim::{Load, check};
use throttle_tests::wire::{Request, Wire};
use tokio::time::sleep;

use crate::servers::{PROMISE, styled};

#[test]
fn a_client_at_the_right_pace_passes() {
    simulate::<Sleeper<6000>>();
}

#[test]
#[should_panic(expected = "1 of 1 rows missed")]
fn a_client_that_is_too_fast_misses() {
    simulate::<Sleeper<5900>>();
}

#[test]
#[should_panic(expected = "1 of 1 rows missed")]
fn a_client_that_is_too_slow_misses() {
    simulate::<Sleeper<6300>>();
}

#[test]
#[should_panic(expected = "stalled")]
fn a_client_that_never_wakes_is_noticed() {
    simulate::<Sleeper<1_000_000_000>>();
}

#[test]
#[should_panic(expected = "spun")]
fn a_client_that_spins_is_noticed() {
    simulate::<Spinner>();
}

fn simulate<F: Front>() {
    let load = Load::new(10, 1, Latency::NONE);
    check::<F>(PROMISE, |_| {
        vec![styled(Algorithm::SlidingLog, Style::Silent, load.clone())]
    });
}

struct Sleeper<const MILLIS: u64>(Wire);

impl<const MILLIS: u64> Front for Sleeper<MILLIS> {
    fn new(_: &[Duration], wire: Wire) -> Self {
        Self(wire)
    }

    async fn call(&self, request: &Request) {
        self.0.send(request).await.unwrap();
        sleep(Duration::from_millis(MILLIS)).await;
    }
}

struct Spinner;

impl Front for Spinner {
    fn new(_: &[Duration], _: Wire) -> Self {
        Self
    }

    async fn call(&self, _: &Request) {
        loop {
            tokio::task::yield_now().await;
        }
    }
}
