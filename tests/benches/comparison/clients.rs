//! The ways of keeping to a limit that are compared.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::clock::Clock;
use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{Quota, RateLimiter};
use http::header::RETRY_AFTER;
use throttle_mock::{Call, Link, Policy, TOKENS, Window};
use throttle_runtime::Limiter;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

/// The most tokens that a call costs.
pub const MAX_TOKENS: u64 = 4000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Client {
    Throttle,
    Governor,
    GovernorBurstOne,
    RetryAfter,
}

impl Client {
    pub const ALL: [Self; 4] = [
        Self::Throttle,
        Self::Governor,
        Self::GovernorBurstOne,
        Self::RetryAfter,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Throttle => "throttle",
            Self::Governor => "governor",
            Self::GovernorBurstOne => "governor, burst 1",
            Self::RetryAfter => "Retry-After loop",
        }
    }

    pub fn start(self, policy: &Policy) -> Pacer {
        let governors = |burst_one| {
            let windows = policy.windows().iter();
            let governors = windows.map(|window| Governor::new(window, burst_one));
            Pacer::Governors(Mutex::new(governors.collect()))
        };
        match self {
            Self::Throttle => Pacer::Throttle(Limiter::default()),
            Self::Governor => governors(false),
            Self::GovernorBurstOne => governors(true),
            Self::RetryAfter => Pacer::RetryAfter,
        }
    }
}

/// What all the callers of a run share.
pub enum Pacer {
    Throttle(Limiter),
    /// Callers take turns, so that small calls do not starve large ones.
    Governors(Mutex<Vec<Governor>>),
    RetryAfter,
}

impl Pacer {
    /// Makes one attempt, with the waits that belong to it.
    pub async fn send(&self, link: &Link, call: Call) {
        match self {
            Self::Throttle(limiter) => {
                let mut asking = limiter.call("api", &call.key);
                if let tokens @ 1.. = call.cost_in(TOKENS) {
                    asking = asking.cost(TOKENS, tokens);
                }
                let mut permit = asking.acquire().await.expect("by default a call waits");
                permit.observe(&link.send(call).await).await;
            }
            Self::Governors(governors) => {
                for governor in governors.lock().await.iter() {
                    governor.until_ready(&call).await;
                }
                link.send(call).await;
            }
            Self::RetryAfter => {
                if let Some(wait) = link.send(call).await.headers().get(RETRY_AFTER) {
                    let seconds = wait.to_str().ok().and_then(|wait| wait.parse().ok());
                    sleep(Duration::from_secs(seconds.expect("whole seconds"))).await;
                }
            }
        }
    }
}

pub struct Governor {
    dimension: &'static str,
    limiter: RateLimiter<NotKeyed, InMemoryState, TokioClock, NoOpMiddleware<Duration>>,
}

impl Governor {
    fn new(window: &Window, burst_one: bool) -> Self {
        let burst = match (burst_one, window.dimension) {
            (false, _) => window.limit,
            (true, TOKENS) => MAX_TOKENS,
            (true, _) => 1,
        };
        let quota = Quota::with_period(window.period / cells(window.limit).get());
        let quota = quota.expect("a gap").allow_burst(cells(burst));
        Self {
            dimension: window.dimension,
            limiter: RateLimiter::direct_with_clock(quota, TokioClock(Instant::now())),
        }
    }

    /// Governor's own `until_ready` sleeps on a real clock.
    async fn until_ready(&self, call: &Call) {
        let cost = cells(call.cost_in(self.dimension));
        while let Err(not_until) = self.limiter.check_n(cost).expect("it fits the burst") {
            sleep(not_until.wait_time_from(self.limiter.clock().now())).await;
        }
    }
}

struct TokioClock(Instant);

impl Clock for TokioClock {
    type Instant = Duration;

    fn now(&self) -> Duration {
        self.0.elapsed()
    }
}

fn cells(amount: u64) -> NonZeroU32 {
    let cells = u32::try_from(amount).ok().and_then(NonZeroU32::new);
    cells.expect("governor can count it")
}
