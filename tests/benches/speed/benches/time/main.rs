//! The rows that are timed. The library's docs give the method.

mod identities;
mod queue;
mod threads;

use std::time::{Duration, Instant};

use throttle_speed::callers::{self, ATTRIBUTE, BASELINE, CALLS, Caller};
use throttle_speed::replies::{Kind, SMALL};
use throttle_speed::report::{Goal, best_of, row, wanted};

const ROUNDS: u32 = 100;

fn main() {
    for kind in Kind::ALL {
        warm(kind);
    }
    for interface in callers::interfaces().filter(|interface| wanted(&interface.name)) {
        let side = |caller| move || time(caller, Kind::GitHub, interface.headers);
        let [with, without, baseline] = best_of(
            ROUNDS / 2,
            [
                &mut side(interface.with),
                &mut side(interface.without),
                &mut side(BASELINE),
            ],
        );
        let added = with - without;
        let detail = format!("the baseline takes {:.2} times as long", baseline / added);
        row(&interface.name, added, "ns", Goal::None, &detail);
    }
    threads::run();
    identities::run();
    queue::run();
}

fn warm(kind: Kind) {
    let name = format!("warm {kind:?}");
    if !wanted(&name) {
        return;
    }
    let side = |caller| move || time(caller, kind, SMALL);
    let [ours, baseline] = best_of(ROUNDS, [&mut side(ATTRIBUTE), &mut side(BASELINE)]);
    let (goal, note) = match kind {
        _ if !callers::baseline_reads(kind) => (Goal::None, ", which cannot read these headers"),
        Kind::GitHub => (Goal::AtLeast(3.0), ""),
        Kind::OpenAi => (Goal::AtLeast(2.0), ", which reads requests but not tokens"),
        _ => (Goal::AtLeast(2.0), ""),
    };
    let detail = format!("{ours:.0} ns; {baseline:.0} ns for the baseline{note}");
    row(&name, baseline / ours, "times faster", goal, &detail);
}

/// Nanoseconds a call, over one round.
fn time(caller: Caller, kind: Kind, headers: usize) -> f64 {
    let mut total = Duration::ZERO;
    callers::round(caller, kind, headers, &mut |calls| {
        let start = Instant::now();
        calls();
        total += start.elapsed();
    });
    nanos_each(total, CALLS)
}

fn nanos_each(total: Duration, count: u32) -> f64 {
    total.as_secs_f64() * 1e9 / f64::from(count)
}
