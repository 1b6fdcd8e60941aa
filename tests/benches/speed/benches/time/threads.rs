//! Two threads on different identities, beside one.
//!
//! The detector alone shares nothing, so its ratio shows what the machine had to give.

use std::hint::{black_box, spin_loop};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::{Instant, SystemTime};

use http::Response;
use throttle_runtime::Detector;
use throttle_speed::callers::{at_once, attribute, new_key};
use throttle_speed::replies::{Kind, SMALL, replies};
use throttle_speed::report::{Goal, best_of, row, wanted};

use crate::nanos_each;

const NAME: &str = "threads 2 beside 1";
/// Replies are built beforehand, so a thread goes through few enough to keep in its cache, once for
/// each of its identities.
const REPLIES: u32 = 256;
const IDENTITIES: u32 = 16;

pub fn run() {
    if !wanted(NAME) {
        return;
    }
    let (detector, now) = (Detector::default(), SystemTime::now());
    let call = |key: &str, reply: &Response<()>| {
        black_box(at_once(attribute(key, reply)));
    };
    let read = |_: &str, reply: &Response<()>| {
        black_box(&detector.read(reply.status(), reply.headers(), None, now));
    };
    let [one, two, one_reads, two_read] = best_of(
        150,
        [
            &mut || time(1, call),
            &mut || time(2, call),
            &mut || time(1, read),
            &mut || time(2, read),
        ],
    );
    let (rate, rates, most) = (1e3 / one, 1e3 / two, one_reads / two_read);
    let detail = format!("{rates:.1} and {rate:.1} million a second; the machine gave {most:.2}");
    row(NAME, one / two, "times calls", Goal::AtLeast(1.7), &detail);
}

/// Nanoseconds a call, from the first thread's start to the last one's end.
fn time(threads: u32, call: impl Fn(&str, &Response<()>) + Sync) -> f64 {
    let ready = AtomicU32::new(0);
    let work = || {
        let keys: Vec<_> = (0..IDENTITIES).map(|_| new_key()).collect();
        let replies = replies(Kind::GitHub, SMALL).take(REPLIES as usize);
        let replies: Vec<_> = replies.collect();
        // Waking from a barrier would take a good part of the round.
        ready.fetch_add(1, SeqCst);
        while ready.load(SeqCst) < threads {
            spin_loop();
        }
        let start = Instant::now();
        for key in &keys {
            for reply in &replies {
                call(key, reply);
            }
        }
        (start, Instant::now())
    };
    let (start, end) = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        let spans = workers.into_iter().map(|worker| worker.join().unwrap());
        spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap()
    });
    nanos_each(end - start, threads * IDENTITIES * REPLIES)
}
