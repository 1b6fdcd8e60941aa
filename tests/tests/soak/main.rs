//! One limiter under real threads and a real clock, with cancellations, panics, changing limits and
//! identity churn. It is a program of its own because it weighs the whole heap.
//!
//! `SOAK_SECONDS` sets its length (default 20). From 180 on, memory is judged too.

mod callers;
mod server;

use std::alloc::System;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{env, thread};

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

use crate::callers::{CALLERS_EACH, SCOPE, World};
use crate::server::{Kind, LIMIT, PERIOD};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// Idle accounts go within a minute and a half, so by now the heap has been as large as it gets.
const SETTLED: Duration = Duration::from_mins(2);
/// A heap that grew steadily would by now be half as large again as when it should have settled.
const LONG_ENOUGH: Duration = Duration::from_mins(3);
/// Dropped permits hold their quota for a few seconds, so an account may rightly stand still a while.
const MAX_STANDSTILL: Duration = Duration::from_secs(15);
/// Less than a caller that missed its scout's reply would sleep.
const MAX_HANDOVER: Duration = Duration::from_millis(1500);

#[test]
#[ignore = "takes 20 seconds of real time, or SOAK_SECONDS"]
fn a_soak_loses_no_wake_up_overshoots_no_limit_and_keeps_memory_flat() {
    let length = Duration::from_secs(env::var("SOAK_SECONDS").map_or(20, |seconds| {
        seconds.parse().expect("SOAK_SECONDS should be a number")
    }));
    let world = Arc::new(World::new(length));
    let threads = callers::start(&world);

    let (mut early_peak, mut late_peak) = (0, 0);
    while !threads.iter().all(thread::JoinHandle::is_finished) {
        let now = world.start.elapsed();
        let accounts = world.limiter.accounts().wait().unwrap();
        let waiting: usize = accounts.iter().map(|account| account.waiting).sum();
        assert!(
            now < length + MAX_STANDSTILL,
            "{waiting} callers never woke"
        );
        drop(accounts);

        world.cap(fastrand::usize(LIMIT / 2..=LIMIT));
        let peak = if now < SETTLED {
            &mut early_peak
        } else {
            &mut late_peak
        };
        let heap = HEAP.stats();
        *peak = (heap.bytes_allocated.saturating_sub(heap.bytes_deallocated)).max(*peak);
        thread::sleep(Duration::from_millis(250));
    }
    for thread in threads {
        thread.join().unwrap();
    }

    let mishaps = [&world.cancelled, &world.panicked].map(|count| count.load(Relaxed));
    let (handovers, slowest) = *world.handovers.lock();
    println!("cancelled and panicked: {mishaps:?}");
    println!("{handovers} calls on new identities; the longest wait was {slowest:.1?}");
    println!("peak heap: {early_peak} bytes before {SETTLED:?}, and {late_peak} after");
    for server in &world.servers {
        println!("{:?}: {:?}", server.kind, server.score());
    }

    assert!(
        handovers > 0 && !mishaps.contains(&0),
        "too little happened"
    );
    assert!(slowest < MAX_HANDOVER, "a scout's reply woke nobody");
    for server in &world.servers {
        let (kind, score) = (server.kind, server.score());
        assert_eq!(score.overshot, 0, "{kind:?} was overshot");
        // Until a reply tells of a cut, each caller can be refused once.
        assert!(score.surprised <= score.cuts * CALLERS_EACH, "{kind:?}");
        assert!(score.standstill < MAX_STANDSTILL, "{kind:?} stood still");
        let offered = LIMIT as u128 * length.as_millis() / PERIOD.as_millis();
        assert!(score.accepted as u128 > offered / 5, "{kind:?} starved");
        let status = world.limiter.status(SCOPE, kind.key()).wait().unwrap();
        assert_eq!(status.map(|status| status.waiting), Some(0), "{kind:?}");
    }
    assert!(world.server(Kind::Changing).score().cuts > 0, "too short");
    if length >= LONG_ENOUGH {
        assert!(late_peak <= early_peak + early_peak / 4, "the heap grew");
    }
}
