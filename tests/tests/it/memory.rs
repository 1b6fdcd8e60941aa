//! What a call allocates, and what idle identities give back.

use std::time::Duration;

use allocation_counter::measure;
use futures_util::FutureExt;
use http::Response;
use throttle_runtime::{Limiter, throttle};
use throttle_tests::replies::{Kind, SMALL, key, minute_reply, replies};

#[tokio::test(start_paused = true)]
async fn a_warm_call_allocates_nothing() {
    #[throttle(identity = key)]
    async fn fetch<'r>(key: &str, reply: &'r Response<()>) -> &'r Response<()> {
        std::future::ready(reply).await
    }

    for (kind, key) in Kind::ALL.into_iter().zip((0..).map(key)) {
        let mut replies = replies(kind, SMALL);
        for reply in replies.by_ref().take(8) {
            fetch(&key, &reply).await;
        }
        for reply in replies.take(500) {
            let made = measure(|| assert!(fetch(&key, &reply).now_or_never().is_some()));
            assert_eq!(made.count_total, 0, "{kind:?}: {:?}", reply.headers());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn identities_seen_once_give_their_memory_back_after_their_window() {
    const IDENTITIES: u64 = 100_000;
    let (limiter, reply) = (Limiter::default(), minute_reply());
    let bytes_kept = |identities| {
        let calls = measure(|| {
            for identity in identities {
                let mut permit = limiter.try_acquire("api", identity).unwrap();
                permit.observe(&reply).wait();
            }
        });
        calls.bytes_current
    };

    let held = bytes_kept(0..IDENTITIES);
    tokio::time::sleep(Duration::from_secs(63)).await;
    let left = held + bytes_kept(IDENTITIES..IDENTITIES + 100);
    assert!(left < held / 100, "{left} of {held} bytes are still held");
}
