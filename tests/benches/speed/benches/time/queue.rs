//! 100,000 tasks queued on one paused identity, half of them cancelled, beside 10,000.
//!
//! The cost is the thread's CPU time to queue them, cancel every second one in a scattered order and
//! serve the rest, Tokio's share included. "The same cost" is taken as within half as much again,
//! since the longer queue does not fit in the cache.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use cpu_time::ThreadTime;
use http::Response;
use throttle_runtime::Limiter;
use throttle_speed::callers::SCOPE;
use throttle_speed::report::{Goal, best_of, row, wanted};
use tokio::task::yield_now;

use crate::nanos_each;

const COST: &str = "queue 100k beside 10k";
const IDLE: &str = "queue CPU while waiting";
const ORDER: &str = "queue order";
const KEY: &str = "key";
const WAIT: Duration = Duration::from_secs(1);
/// A prime, so that it reaches every task.
const STRIDE: usize = 7919;

pub fn run() {
    if wanted(COST) {
        let cost = |callers| move || play(callers, Duration::ZERO).nanos_each;
        let [short, long] = best_of(7, [&mut cost(10_000), &mut cost(100_000)]);
        let (ratio, goal) = (long / short, Goal::AtMost(1.5));
        let detail = format!("{long:.0} ns and {short:.0} ns a caller");
        row(COST, ratio, "times as long", goal, &detail);
    }
    if wanted(IDLE) || wanted(ORDER) {
        let outcome = play(100_000, WAIT);
        let percent = 100.0 * outcome.idle.div_duration_f64(WAIT);
        let detail = format!("{:?} in {WAIT:?}, with 100,000 waiting", outcome.idle);
        row(IDLE, percent, "% of a core", Goal::AtMost(0.1), &detail);
        let overtaken = f64::from(outcome.overtaken);
        row(ORDER, overtaken, "out of turn", Goal::AtMost(0.0), "");
    }
}

struct Outcome {
    nanos_each: f64,
    idle: Duration,
    overtaken: u32,
}

#[derive(Default)]
struct Turns {
    queued: u32,
    latest_served: u32,
    overtaken: u32,
}

fn play(callers: u32, wait: Duration) -> Outcome {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().build().unwrap();
    let limiter = Limiter::default();
    let turns = Arc::new(Mutex::new(Turns::default()));
    let replies: Arc<[_]> = (0..=callers / 2).map(reply).collect();
    let waiting = async |count| {
        let status = || limiter.status(SCOPE, KEY).wait().unwrap().unwrap();
        while status().waiting != count {
            yield_now().await;
        }
    };
    let caller = |number: usize| {
        let (limiter, turns, replies) = (limiter.clone(), turns.clone(), replies.clone());
        tokio::spawn(async move {
            let turn = turns.lock().unwrap().join();
            let mut permit = limiter.acquire(SCOPE, KEY).await.unwrap();
            turns.lock().unwrap().serve(turn);
            permit.observe(&replies[number / 2]).await;
        })
    };

    runtime.block_on(async {
        let count = callers as usize;
        let hour = Duration::from_hours(1);
        limiter.pause(SCOPE, KEY, hour).await.unwrap();
        let start = ThreadTime::now();
        let tasks: Vec<_> = (0..count).map(caller).collect();
        waiting(count).await;

        let asleep = ThreadTime::now();
        tokio::time::sleep(wait).await;
        let idle = asleep.elapsed();

        for step in 0..count / 2 {
            tasks[step * STRIDE % (count / 2) * 2].abort();
        }
        waiting(count / 2).await;
        limiter.clear(SCOPE, KEY).await.unwrap();
        for (number, task) in tasks.into_iter().enumerate() {
            assert_eq!(task.await.is_ok(), number % 2 == 1);
        }
        Outcome {
            nanos_each: nanos_each(start.elapsed().saturating_sub(idle), callers),
            idle,
            overtaken: turns.lock().unwrap().overtaken,
        }
    })
}

impl Turns {
    fn join(&mut self) -> u32 {
        self.queued += 1;
        self.queued
    }

    fn serve(&mut self, turn: u32) {
        self.overtaken += u32::from(turn < self.latest_served);
        self.latest_served = self.latest_served.max(turn);
    }
}

fn reply(earlier_calls: u32) -> Response<()> {
    let reply = Response::builder()
        .header("x-ratelimit-limit", 1_000_000)
        .header("x-ratelimit-remaining", 999_999 - earlier_calls)
        .header("x-ratelimit-reset", 3600);
    reply.body(()).unwrap()
}
