//! Identities are kept apart, kept secret, and forgotten when idle.

use throttle_runtime::{Identity, OnMaxBlock};

use super::*;

#[tokio::test(start_paused = true)]
async fn identities_are_the_same_only_if_they_read_the_same() {
    fn exhausted(limiter: &Limiter, identity: impl Identity) -> bool {
        limiter.try_acquire(SCOPE, identity).is_err()
    }
    let limiter = Limiter::builder().limits("1/1h").build().unwrap();
    assert!(!exhausted(&limiter, ("ab", "c")));
    assert!(!exhausted(&limiter, ("a", "bc")));
    assert!(!exhausted(&limiter, "abc"));
    assert!(exhausted(&limiter, (String::from("ab"), b"c")));
    assert!(!exhausted(&limiter, 42_u8));
    assert!(exhausted(&limiter, Some("42")));
    assert!(limiter.try_acquire("another scope", "abc").is_ok());
}

#[tokio::test(start_paused = true)]
async fn an_identity_is_never_shown() {
    const SECRET: &str = "sk-marker-secret";
    let (log, _guard) = Log::capture();
    let limiter = Limiter::default();
    let call = limiter.call(SCOPE, SECRET);
    let mut permit = call.acquire().await.unwrap();
    let settled = permit.observe(&triple(429, "10", "0", "600"));
    let error = call
        .clone()
        .on_max_block(OnMaxBlock::Fail)
        .acquire()
        .await
        .unwrap_err();
    let accounts = limiter.accounts().await.unwrap();
    drop(call.acquire().await.unwrap());

    let lines = log.lines();
    assert!(!lines.is_empty());
    let shown =
        format!("{limiter:?}{call:?}{permit:?}{settled:?}{error:?}{error}{accounts:?}{lines:?}");
    assert!(!shown.contains("marker"), "{shown}");
}

#[tokio::test(start_paused = true)]
async fn idle_identities_are_evicted_under_further_traffic() {
    let limiter = Limiter::default();
    let reply = triple(200, "10", "9", "60");
    for identity in 0..20_000 {
        limiter
            .try_acquire(SCOPE, identity)
            .unwrap()
            .observe(&reply)
            .await;
    }
    let mut exhausted = limiter.try_acquire(SCOPE, "exhausted").unwrap();
    exhausted.observe(&triple(200, "10", "0", "3600")).await;
    limiter.pause(SCOPE, "paused", secs(3600)).await.unwrap();
    limiter.set_limit(SCOPE, "capped", "5/1s").await.unwrap();
    let _in_use = limiter.try_acquire(SCOPE, "in use").unwrap();
    assert_eq!(limiter.accounts().await.unwrap().len(), 20_004);

    tokio::time::sleep(secs(61)).await;
    for _ in 0..100 {
        call(&limiter, &response(200, &[])).await;
    }
    assert_eq!(limiter.accounts().await.unwrap().len(), 5);
    for kept in ["exhausted", "paused", "capped", "in use"] {
        assert!(
            limiter.status(SCOPE, kept).await.unwrap().is_some(),
            "{kept}"
        );
    }
}

#[test]
fn a_clock_that_has_run_ahead_leaves_other_clocks_accounts_alone() {
    let limiter = Limiter::default();
    paused(async {
        call(&limiter, &response(429, &[("retry-after", "30")])).await;
        let ahead = async {
            tokio::time::sleep(secs(3600)).await;
            for identity in 0..200 {
                drop(limiter.try_acquire(SCOPE, identity));
            }
            limiter.accounts().await.unwrap().len()
        };
        let listed = std::thread::scope(|threads| threads.spawn(|| paused(ahead)).join());
        assert_eq!(listed.unwrap(), 201);
        assert_waited(next_wait(&limiter).await, secs(30));
    });
}
