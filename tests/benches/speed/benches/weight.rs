//! The rows that count allocations and bytes. The library's docs give the method.

#![expect(clippy::cast_precision_loss, reason = "counts are far below 2^52")]

use std::thread;
use std::time::{Duration, Instant};

use allocation_counter::measure;
use http::Response;
use throttle_runtime::Limiter;
use throttle_speed::callers::{self, ATTRIBUTE, BASELINE, CALLS, Caller, call};
use throttle_speed::replies::{Kind, SMALL, key, minute_reply, replies};
use throttle_speed::report::{Goal, row, wanted};

const MILLION: u64 = 1_000_000;
const UNIT: &str = "allocations";

fn main() {
    for kind in Kind::ALL {
        let name = format!("warm {kind:?}");
        if wanted(&name) {
            let (count, bytes) = weigh(ATTRIBUTE, kind, SMALL);
            let (theirs, their_bytes) = weigh(BASELINE, kind, SMALL);
            let detail =
                format!("{bytes:.0} B; {theirs:.0} and {their_bytes:.0} B for the baseline");
            row(&name, count, UNIT, Goal::AtMost(0.0), &detail);
        }
    }
    for interface in callers::interfaces().filter(|interface| wanted(&interface.name)) {
        let with = weigh(interface.with, Kind::GitHub, interface.headers);
        let without = weigh(interface.without, Kind::GitHub, interface.headers);
        let (count, bytes) = (with.0 - without.0, format!("{:.0} B", with.1 - without.1));
        row(&interface.name, count, UNIT, Goal::None, &bytes);
    }
    for kind in Kind::ALL {
        identities(kind);
    }
    eviction();
}

/// Allocations and bytes a call, over one round.
fn weigh(caller: Caller, kind: Kind, headers: usize) -> (f64, f64) {
    let (mut count, mut bytes) = (0, 0);
    callers::round(caller, kind, headers, &mut |calls| {
        let made = measure(calls);
        count += made.count_total;
        bytes += made.bytes_total;
    });
    let each = |total| total as f64 / f64::from(CALLS);
    (each(count), each(bytes))
}

fn identities(kind: Kind) {
    let name = format!("identities 1M bytes {kind:?}");
    if wanted(&name) {
        let replies: Vec<_> = replies(kind, SMALL).take(3).collect();
        let limiter = Limiter::default();
        let once = visit_million(&limiter, &replies[..1]);
        let thrice = once + visit_million(&limiter, &replies[1..]);
        let detail = format!("after three calls each; {:.0} after one", once / 1e6);
        let goal = Goal::AtMost(400.0);
        row(&name, thrice / 1e6, "bytes each", goal, &detail);
    }
}

/// This takes over a minute, as the clock is real.
fn eviction() {
    const NAME: &str = "eviction of 1M";
    if !wanted(NAME) {
        return;
    }
    let (limiter, reply) = (Limiter::default(), [minute_reply()]);
    let held = visit_million(&limiter, &reply);
    thread::sleep(Duration::from_secs(63));
    let mut slowest = Duration::ZERO;
    let traffic = measure(|| {
        for number in MILLION..MILLION + 100 {
            let start = Instant::now();
            call(&limiter, &key(number), &reply[0]);
            slowest = slowest.max(start.elapsed());
        }
    });
    let returned = -100.0 * traffic.bytes_current as f64 / held;
    let megabytes = held / 1e6;
    let detail = format!("of {megabytes:.0} MB, by 100 calls; the slowest took {slowest:.1?}");
    row(NAME, returned, "% returned", Goal::AtLeast(99.0), &detail);
}

/// Gives each of a million identities these replies, and says how many more bytes are then held.
fn visit_million(limiter: &Limiter, replies: &[Response<()>]) -> f64 {
    let visits = measure(|| {
        for key in (0..MILLION).map(key) {
            for reply in replies {
                call(limiter, &key, reply);
            }
        }
    });
    visits.bytes_current as f64
}
