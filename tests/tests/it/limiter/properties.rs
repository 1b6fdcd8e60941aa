//! What holds for any sequence of calls and replies.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use throttle_mock::{Algorithm, Latency, Link, Policy, Verdict, Window};

use super::*;

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Callers, as when each arrives and after how long it gives up on its reply, in milliseconds.
fn callers() -> impl Strategy<Value = Vec<(u64, u64)>> {
    prop::collection::vec((prop_oneof![Just(0), 0..200_000_u64], 0..3_000_u64), 1..80)
}

#[derive(Clone, Debug)]
enum Event {
    Acquire {
        tokens: Option<u64>,
    },
    Reply {
        call: usize,
        status: u16,
        headers: Vec<(&'static str, String)>,
    },
    Correct {
        call: usize,
        tokens: u64,
    },
    Drop(usize),
    Release(usize),
    Sleep(u64),
    Cap(u64),
    Clear,
}

fn event() -> impl Strategy<Value = Event> {
    let count =
        || prop_oneof![4 => 0..4_u64, 4 => 0..200_u64, 1 => any::<u64>(), 1 => 0..1_u64 << 45];
    let name = prop::sample::select(vec![
        "x-ratelimit-limit",
        "x-ratelimit-remaining",
        "x-ratelimit-reset",
        "x-ratelimit-period",
        "x-ratelimit-resource",
        "x-ratelimit-limit-tokens",
        "x-ratelimit-remaining-tokens",
        "x-ratelimit-reset-tokens",
        "anthropic-ratelimit-tokens-limit",
        "anthropic-ratelimit-tokens-remaining",
        "retry-after",
    ]);
    let value = (
        count(),
        prop::sample::select(vec!["", "", "", "", "", "ms"]),
    )
        .prop_map(|(count, unit)| format!("{count}{unit}"));
    let headers = prop::collection::btree_map(name, value, 0..11).prop_map(Vec::from_iter);
    let status = prop::sample::select(vec![200, 200, 200, 304, 403, 429, 500, 503]);
    prop_oneof![
        8 => prop::option::of(count()).prop_map(|tokens| Event::Acquire { tokens }),
        8 => (0..8_usize, status, headers).prop_map(|(call, status, headers)| Event::Reply { call, status, headers }),
        1 => (0..8_usize, count()).prop_map(|(call, tokens)| Event::Correct { call, tokens }),
        1 => (0..8_usize).prop_map(Event::Drop),
        1 => (0..8_usize).prop_map(Event::Release),
        2 => (0..70_000_u64).prop_map(Event::Sleep),
        1 => (1..20_u64).prop_map(Event::Cap),
        1 => Just(Event::Clear),
    ]
}

/// Plays `events`, and fails if some call has to wait beyond any wait that a header can ask for.
async fn play(events: Vec<Event>) {
    let limiter = Limiter::default();
    let mut permits: Vec<Permit> = Vec::new();
    for event in events {
        let out = permits.len();
        match event {
            Event::Acquire { tokens } => {
                let call = limiter.call(SCOPE, KEY);
                let call = tokens
                    .into_iter()
                    .fold(call, |call, n| call.cost("tokens", n));
                if let Err(error) = call.try_acquire() {
                    assert_ne!(error.wait(), Some(Duration::ZERO), "{error}");
                }
                let permit = tokio::time::timeout(secs(2 * 400 * 86_400), call.acquire()).await;
                permits.push(permit.expect("a caller was stranded").unwrap());
            }
            Event::Reply {
                call,
                status,
                headers,
            } if out > 0 => {
                let headers: Vec<_> = headers
                    .iter()
                    .map(|(name, value)| (*name, &**value))
                    .collect();
                permits
                    .remove(call % out)
                    .observe(&response(status, &headers))
                    .await;
            }
            Event::Correct { call, tokens } if out > 0 => {
                permits[call % out].correct_cost("tokens", tokens);
            }
            Event::Drop(call) if out > 0 => drop(permits.remove(call % out)),
            Event::Release(call) if out > 0 => permits.remove(call % out).release(),
            Event::Sleep(millis) => tokio::time::sleep(Duration::from_millis(millis)).await,
            Event::Cap(count) => limiter
                .set_limit(SCOPE, KEY, &format!("{count}/7s"))
                .await
                .unwrap(),
            Event::Clear => drop(limiter.clear(SCOPE, KEY).await.unwrap()),
            _ => drop(limiter.accounts().await.unwrap()),
        }
    }
}

/// Sends every caller through `limiter` to `link`, some of them giving up in flight.
async fn send_all(limiter: &Limiter, link: &Link, callers: Vec<(u64, u64)>) {
    futures_util::future::join_all(callers.into_iter().map(|(arrives, patience)| async move {
        tokio::time::sleep(Duration::from_millis(arrives)).await;
        let mut permit = permit(limiter).await;
        let reply = link.send(throttle_mock::Call::new(KEY));
        if let Ok(reply) = tokio::time::timeout(Duration::from_millis(patience), reply).await {
            permit.observe(&reply).await;
        }
    }))
    .await;
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_blocked_caller_always_wakes(events in prop::collection::vec(event(), 1..60)) {
        paused(play(events));
    }

    #[test]
    fn an_honest_server_never_refuses(
        algorithm in prop::sample::select(vec![
            Algorithm::Aligned, Algorithm::FirstCall, Algorithm::SlidingLog, Algorithm::TokenBucket,
        ]),
        limit in 5..40_u64,
        period in 2..90_u64,
        period_given: bool,
        callers in callers(),
        seed: u64,
    ) {
        let trips = paused(async {
            let policy = Policy::new([Window::new(algorithm, limit, secs(period))]);
            let link = Link::new(policy, Latency::FAR, seed);
            let limiter = Limiter::builder().windows(period_given.then_some(secs(period)));
            send_all(&limiter.build().unwrap(), &link, callers).await;
            link.trips()
        });
        prop_assert!(trips.iter().all(|trip| trip.arrival.verdict == Verdict::Accepted));
    }

    #[test]
    fn the_users_limit_holds_in_every_span_of_its_period(
        limit in 1..12_usize,
        period in 1..90_u64,
        as_cap: bool,
        callers in callers(),
        seed: u64,
    ) {
        let trips = paused(async {
            let generous = Window::new(Algorithm::Aligned, 1_000, secs(1));
            let limits = format!("{limit}/{period}s");
            let (limiter, policy) = if as_cap {
                let limiter = Limiter::default();
                limiter.set_limit(SCOPE, KEY, &limits).await.unwrap();
                (limiter, Policy::new([generous]))
            } else {
                let silent = Policy::new([generous]).style(throttle_mock::Style::Silent);
                (Limiter::builder().limits(limits).build().unwrap(), silent)
            };
            let link = Link::new(policy, Latency::SLOW, seed);
            send_all(&limiter, &link, callers).await;
            link.trips()
        });
        let mut times: Vec<_> = trips.iter().map(|trip| trip.arrival.at).collect();
        times.sort();
        prop_assert!(times.windows(limit + 1).all(|span| span[limit] >= span[0] + secs(period)));
    }
}
