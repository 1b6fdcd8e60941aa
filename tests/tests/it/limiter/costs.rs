//! Costs in several dimensions.

use throttle_runtime::{Call, OnMaxBlock, Reason};

use super::*;

fn tokens(limiter: &Limiter, amount: u32) -> Call<'_, 'static> {
    limiter.call(SCOPE, KEY).cost("tokens", amount)
}

fn limited(limits: &str) -> Limiter {
    Limiter::builder().limits(limits).build().unwrap()
}

fn token_reply(limit: &str, left: &str) -> http::Response<()> {
    response(
        200,
        &[
            ("x-ratelimit-limit-tokens-minute", limit),
            ("x-ratelimit-remaining-tokens-minute", left),
        ],
    )
}

#[tokio::test(start_paused = true)]
async fn a_call_blocked_on_tokens_takes_no_request() {
    let limiter = limited("10/1m, 100 tokens/1m");
    drop(tokens(&limiter, 60).try_acquire().unwrap());
    for _ in 0..4 {
        assert_eq!(
            tokens(&limiter, 60).try_acquire().unwrap_err().reason(),
            Reason::Exhausted
        );
    }
    assert_eq!(remaining(&limiter), [9, 40]);
}

#[tokio::test(start_paused = true)]
async fn a_corrected_cost_is_handed_back_or_charged() {
    for (used, left) in [(20_u32, 80), (90, 10)] {
        for observed_first in [false, true] {
            let limiter = limited("100 tokens/1m");
            let mut permit = tokens(&limiter, 60).acquire().await.unwrap();
            if observed_first {
                permit.observe(&response(200, &[])).await;
                tokio::time::sleep(secs(10)).await;
            }
            permit.correct_cost("tokens", 75_u32);
            permit.correct_cost("tokens", used);
            assert_eq!(remaining(&limiter), [left]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_refund_that_the_reply_already_showed_is_not_given_twice() {
    let limiter = Limiter::default();
    let mut permit = tokens(&limiter, 60).acquire().await.unwrap();
    permit.observe(&token_reply("100", "40")).await;
    let mut permit = tokens(&limiter, 30).acquire().await.unwrap();
    permit.observe(&token_reply("100", "30")).await;
    permit.correct_cost("tokens", 10_u32);
    assert_eq!(remaining(&limiter), [30]);
}

#[tokio::test(start_paused = true)]
async fn a_cost_above_the_limit_fails_at_once_and_others_go_on() {
    let limiter = limited("1000 tokens/1m");
    let large = tokens(&limiter, 1025).on_max_block(OnMaxBlock::Fail);
    let error = large.acquire().await.unwrap_err();

    assert_eq!(
        error.reason(),
        Reason::TooLarge {
            cost: 1025,
            limit: 1000
        }
    );
    assert_eq!(error.wait(), None);
    assert!(tokens(&limiter, 1000).try_acquire().is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_waiting_call_fails_when_the_limit_shrinks_below_its_cost() {
    let limiter = Limiter::default();
    let mut scout = tokens(&limiter, 300).acquire().await.unwrap();
    scout.observe(&token_reply("1000", "700")).await;
    let mut out = tokens(&limiter, 10).acquire().await.unwrap();

    let start = Instant::now();
    let large = tokens(&limiter, 900)
        .on_max_block(OnMaxBlock::Fail)
        .max_block(secs(600));
    let (result, ()) = tokio::join!(large.acquire(), async {
        tokio::task::yield_now().await;
        out.observe(&token_reply("800", "490")).await;
    });
    assert_eq!(
        result.unwrap_err().reason(),
        Reason::TooLarge {
            cost: 900,
            limit: 800
        }
    );
    assert_eq!(start.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_cost_above_the_limit_waits_for_a_full_window_and_goes_alone() {
    let limiter = limited("1000 tokens/1m");
    tokens(&limiter, 1)
        .acquire()
        .await
        .unwrap()
        .observe(&response(200, &[]))
        .await;

    let start = Instant::now();
    let _large = tokens(&limiter, 1025).acquire().await.unwrap();
    assert_waited(start.elapsed(), secs(60));
    assert!(tokens(&limiter, 1).try_acquire().is_err());
}

#[tokio::test(start_paused = true)]
async fn a_large_call_is_not_starved_by_small_ones() {
    let limiter = limited("1000 tokens/1m");
    let small = async {
        loop {
            tokens(&limiter, 1)
                .acquire()
                .await
                .unwrap()
                .observe(&response(200, &[]))
                .await;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let large = async {
        tokio::time::sleep(secs(90)).await;
        let start = Instant::now();
        drop(tokens(&limiter, 900).acquire().await.unwrap());
        start.elapsed()
    };
    tokio::select! {
        _ = small => {}
        waited = large => assert!(waited <= secs(60), "{waited:?}"),
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_spends_no_tokens_passes_those_that_wait_for_them() {
    let limiter = limited("100 tokens/1m");
    drop(tokens(&limiter, 100).try_acquire().unwrap());
    let blocked = tokens(&limiter, 50);
    let mut blocked = Box::pin(blocked.acquire());
    assert!(futures_util::FutureExt::now_or_never(&mut blocked).is_none());

    assert!(tokens(&limiter, 0).try_acquire().is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_dimension_that_calls_do_not_spend_blocks_nothing() {
    for left in ["3000", "40", "0"] {
        let reply = response(
            200,
            &[
                ("x-ratelimit-limit-audio-seconds-minute", "3000"),
                ("x-ratelimit-remaining-audio-seconds-minute", left),
            ],
        );
        let limiter = after(&reply).await;
        for _ in 0..100 {
            assert_eq!(call(&limiter, &reply).await, Duration::ZERO, "{left} left");
        }
        assert_eq!(drain(&limiter).len(), 10_000);
    }
}

#[tokio::test(start_paused = true)]
async fn calls_that_count_several_times_over_are_not_overdrawn() {
    use throttle_mock::{Algorithm, Latency, Link, Policy, Verdict, Window};

    let policy = Policy::new([Window::new(Algorithm::FirstCall, 500, secs(60))]);
    let link = Link::new(policy, Latency::NEAR, 1);
    let limiter = Limiter::default();
    let start = Instant::now();
    futures_util::future::join_all((0..1000).map(|_| async {
        let mut permit = permit(&limiter).await;
        let weighted = throttle_mock::Call::new(KEY).cost("requests", 5);
        permit.observe(&link.send(weighted).await).await;
    }))
    .await;

    assert!(
        link.trips()
            .iter()
            .all(|trip| trip.arrival.verdict == Verdict::Accepted)
    );
    assert!(start.elapsed() < secs(11 * 60), "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_correction_counts_in_an_announced_window() {
    let limiter = Limiter::default();
    let mut first = tokens(&limiter, 100).acquire().await.unwrap();
    first.observe(&token_reply("1000", "900")).await;
    first.correct_cost("tokens", 150);
    assert_eq!(remaining(&limiter), [850]);

    let mut second = tokens(&limiter, 600).acquire().await.unwrap();
    second.observe(&response(200, &[])).await;
    second.correct_cost("tokens", 200);
    assert_eq!(remaining(&limiter), [650]);
}

#[tokio::test(start_paused = true)]
async fn a_stated_cost_that_fits_a_used_window_goes_at_once() {
    let limiter = Limiter::default();
    let mut first = tokens(&limiter, 100).acquire().await.unwrap();
    first.observe(&token_reply("1000", "500")).await;
    assert!(tokens(&limiter, 500).try_acquire().is_ok());
}
