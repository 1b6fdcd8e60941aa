//! A warm call among a million identities, beside one among 100,000.
//!
//! Identities are visited in a scattered order, each once before any is visited again.

use std::time::Instant;

use http::Response;
use throttle_runtime::Limiter;
use throttle_speed::callers::call;
use throttle_speed::replies::{Kind, SMALL, key, replies};
use throttle_speed::report::{Goal, best_of, row, wanted};

use crate::nanos_each;

const NAME: &str = "identities 1M beside 100k";
const CALLS: u32 = 2000;
/// A prime, so that it reaches every identity.
const STRIDE: u64 = 611_953;

pub fn run() {
    if !wanted(NAME) {
        return;
    }
    let (mut few, mut many) = (Crowd::new(100_000), Crowd::new(1_000_000));
    let [few, many] = best_of(200, [&mut || few.time(), &mut || many.time()]);
    let detail = format!("{many:.0} ns and {few:.0} ns a call");
    row(
        NAME,
        many / few,
        "times as long",
        Goal::AtMost(2.0),
        &detail,
    );
}

struct Crowd {
    limiter: Limiter,
    size: u64,
    calls: u64,
    /// One for each visit to an identity.
    replies: Vec<Response<()>>,
}

impl Crowd {
    fn new(size: u64) -> Self {
        let replies: Vec<_> = replies(Kind::GitHub, SMALL).take(16).collect();
        let limiter = Limiter::default();
        for number in 0..size {
            let key = key(number);
            call(&limiter, &key, &replies[0]);
            call(&limiter, &key, &replies[1]);
        }
        Self {
            limiter,
            size,
            calls: 2 * size,
            replies,
        }
    }

    /// Nanoseconds a call, over one round.
    fn time(&mut self) -> f64 {
        let reply = &self.replies[usize::try_from(self.calls / self.size).unwrap()];
        let turns = self.calls..self.calls + u64::from(CALLS);
        self.calls = turns.end;
        let keys: Vec<_> = turns.map(|turn| key(turn * STRIDE % self.size)).collect();
        let start = Instant::now();
        for key in &keys {
            call(&self.limiter, key, reply);
        }
        nanos_each(start.elapsed(), CALLS)
    }
}
