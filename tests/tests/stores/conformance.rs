//! What every store must do alike. Each limiter stands for a process of its own.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::{join_all, try_join_all};
use throttle_runtime::{Call, OnMaxBlock, Reason};
use throttle_tests::stores::{Backend, refusal, success, wait_for};

use crate::support::{HOUR, KEY, SCOPE, assert_held, call, drain, remaining};

macro_rules! suite {
    ($($case:ident),* $(,)?) => {
        suite!(memory [] $($case)*);
        suite!(sqlite [] $($case)*);
        suite!(redis [ignore = "needs redis-server"] $($case)*);

        /// A Cluster takes seconds to form, so one serves every case.
        #[test]
        #[ignore = "needs redis-server"]
        fn a_cluster_passes_every_case() -> Result<()> {
            let backend = Backend::cluster()?;
            let Backend::Redis(nodes) = &backend else { unreachable!() };
            $(
                $case(&backend)?;
                for node in nodes {
                    node.query::<()>(&::redis::cmd("FLUSHALL"))?;
                }
            )*
            Ok(())
        }
    };
    ($backend:ident $attribute:tt $($case:ident)*) => {
        mod $backend {
            $(suite!(@test $backend $attribute $case);)*
        }
    };
    (@test $backend:ident [$($attribute:meta)?] $case:ident) => {
        #[test]
        $(#[$attribute])?
        fn $case() -> anyhow::Result<()> {
            super::$case(&super::Backend::$backend()?)
        }
    };
}

suite!(
    a_scout_holds_the_others_until_its_reply,
    a_restart_keeps_an_exhausted_window,
    a_restart_keeps_a_retry_after,
    racing_callers_take_exactly_the_quota,
    waiters_go_in_order_at_the_reset,
    a_released_permit_is_free_and_a_dropped_one_is_not,
    a_cancelled_waiter_costs_nothing,
    replies_in_reverse_do_not_refill,
    a_corrected_cost_counts_everywhere,
    a_cost_above_the_limit_fails_alone,
    fail_gives_up_at_max_block,
    caps_and_pauses_reach_every_limiter,
    a_cleared_account_stays_cleared,
    scopes_and_identities_are_listed_apart,
);

fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().build()?.block_on(future)
}

fn a_scout_holds_the_others_until_its_reply(backend: &Backend) -> Result<()> {
    let (first, second) = (backend.limiter()?, backend.limiter()?);
    let mut scout = first.try_acquire(SCOPE, KEY)?;
    let held = second.try_acquire(SCOPE, KEY).unwrap_err();
    assert_eq!(held.reason(), Reason::AwaitingReply);

    thread::scope(|threads| {
        let waiter = threads.spawn(|| second.call(SCOPE, KEY).acquire_blocking().map(drop));
        wait_for("the caller to wait", || {
            let status = second.status(SCOPE, KEY).wait()?;
            Ok(status.is_some_and(|status| status.waiting == 1))
        })?;
        scout.observe(&success(10, 9, HOUR)).wait();
        anyhow::Ok(waiter.join().unwrap()?)
    })?;
    assert_eq!(remaining(&first)?, Some(8));
    Ok(())
}

fn a_restart_keeps_an_exhausted_window(backend: &Backend) -> Result<()> {
    call(&backend.limiter()?, &success(10, 0, HOUR))?;
    assert_held(&backend.limiter()?, Reason::Exhausted, HOUR);
    Ok(())
}

fn a_restart_keeps_a_retry_after(backend: &Backend) -> Result<()> {
    call(&backend.limiter()?, &refusal(600))?;
    assert_held(&backend.limiter()?, Reason::Paused, 600);
    Ok(())
}

fn racing_callers_take_exactly_the_quota(backend: &Backend) -> Result<()> {
    call(&backend.limiter()?, &success(201, 200, HOUR))?;
    let limiters: Vec<_> = (0..4).map(|_| backend.limiter()).collect::<Result<_>>()?;
    let taken: usize = thread::scope(|threads| {
        let racers = limiters.iter().chain(&limiters);
        let racers: Vec<_> = racers.map(|l| threads.spawn(|| drain(l))).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).sum()
    });
    assert_eq!(taken, 200);
    Ok(())
}

fn waiters_go_in_order_at_the_reset(backend: &Backend) -> Result<()> {
    let start = Instant::now();
    let limiter = backend.limiter()?;
    call(&limiter, &success(1_000, 0, 1))?;
    let order = std::sync::Mutex::new(Vec::new());
    let caller = async |number: u64| {
        let mut permit = limiter.acquire(SCOPE, KEY).await?;
        assert!(start.elapsed() >= Duration::from_secs(1));
        order.lock().unwrap().push(number);
        permit.observe(&success(1_000, 999 - number, HOUR)).await;
        anyhow::Ok(())
    };
    block_on(try_join_all((0..300).map(caller)))?;
    assert_eq!(order.into_inner()?, (0..300).collect::<Vec<_>>());
    assert_eq!(remaining(&backend.limiter()?)?, Some(700));
    Ok(())
}

fn a_released_permit_is_free_and_a_dropped_one_is_not(backend: &Backend) -> Result<()> {
    let limiter = backend.limiter()?;
    call(&limiter, &success(10, 9, HOUR))?;
    drop(limiter.try_acquire(SCOPE, KEY)?);
    limiter.try_acquire(SCOPE, KEY)?.release();
    drop(limiter);
    assert_eq!(remaining(&backend.limiter()?)?, Some(8));
    Ok(())
}

fn a_cancelled_waiter_costs_nothing(backend: &Backend) -> Result<()> {
    let limiter = backend.limiter()?;
    let mut scout = limiter.try_acquire(SCOPE, KEY)?;
    block_on(async {
        let mut waiters: Vec<_> = (0..5)
            .map(|_| Box::pin(limiter.acquire(SCOPE, KEY)))
            .collect();
        let mut context = std::task::Context::from_waker(std::task::Waker::noop());
        for waiter in &mut waiters {
            assert!(waiter.as_mut().poll(&mut context).is_pending());
        }
        // A store grants their permits along with this reply, and they never take them.
        scout.observe(&success(10, 9, HOUR)).await;
        Ok(())
    })?;
    assert_eq!(remaining(&limiter)?, Some(9));
    Ok(())
}

fn replies_in_reverse_do_not_refill(backend: &Backend) -> Result<()> {
    let limiters = [backend.limiter()?, backend.limiter()?];
    call(&limiters[0], &success(11, 10, HOUR))?;
    let permits = (limiters.iter().cycle().take(10)).map(|limiter| limiter.try_acquire(SCOPE, KEY));
    let permits: Vec<_> = permits.collect::<Result<_, _>>()?;
    for (left, mut permit) in (0..).zip(permits.into_iter().rev()) {
        permit.observe(&success(11, left, HOUR)).wait();
    }
    assert_held(&limiters[1], Reason::Exhausted, HOUR);
    Ok(())
}

fn a_corrected_cost_counts_everywhere(backend: &Backend) -> Result<()> {
    let limiter = backend.limiter()?;
    limiter.set_limit(SCOPE, KEY, "100 tokens/1h").wait()?;
    let mut permit = limiter.call(SCOPE, KEY).cost("tokens", 60).try_acquire()?;
    permit.correct_cost("tokens", 90);
    permit.observe(&http::Response::new(())).wait();
    assert_eq!(remaining(&backend.limiter()?)?, Some(10));
    Ok(())
}

fn a_cost_above_the_limit_fails_alone(backend: &Backend) -> Result<()> {
    (backend.limiter()?.set_limit(SCOPE, KEY, "1000 tokens/1h")).wait()?;
    let limiter = backend.limiter()?;
    let call = limiter.call(SCOPE, KEY).on_max_block(OnMaxBlock::Fail);
    let calls = [1_025, 10].map(|cost| call.clone().cost("tokens", cost));
    let results = block_on(async { Ok(join_all(calls.iter().map(Call::acquire)).await) })?;
    let (cost, limit) = (1_025, 1_000);
    let reason = results[0].as_ref().unwrap_err().reason();
    assert_eq!(reason, Reason::TooLarge { cost, limit });
    assert!(results[1].is_ok());
    Ok(())
}

fn fail_gives_up_at_max_block(backend: &Backend) -> Result<()> {
    let (first, second) = (backend.limiter()?, backend.limiter()?);
    let _scout = first.try_acquire(SCOPE, KEY)?;
    let (start, longest) = (Instant::now(), Duration::from_millis(100));
    let call = second.call(SCOPE, KEY).max_block(longest);
    let call = call.on_max_block(OnMaxBlock::Fail);
    let results = block_on(async { Ok(join_all((0..300).map(|_| call.acquire())).await) })?;
    assert!(start.elapsed() >= longest);
    for result in results {
        assert_eq!(result.unwrap_err().reason(), Reason::AwaitingReply);
    }
    Ok(())
}

fn caps_and_pauses_reach_every_limiter(backend: &Backend) -> Result<()> {
    let (operator, worker) = (backend.limiter()?, backend.limiter()?);
    call(&worker, &success(100, 99, HOUR))?;
    operator.set_limit(SCOPE, KEY, "3/1h").wait()?;
    assert_eq!(drain(&worker), 3);
    operator.set_limit(SCOPE, KEY, "").wait()?;
    operator.pause(SCOPE, KEY, Duration::from_mins(10)).wait()?;
    assert_held(&worker, Reason::Paused, 600);
    Ok(())
}

fn a_cleared_account_stays_cleared(backend: &Backend) -> Result<()> {
    let (operator, worker) = (backend.limiter()?, backend.limiter()?);
    assert!(!operator.clear(SCOPE, KEY).wait()?);
    call(&worker, &refusal(HOUR))?;
    assert!(operator.clear(SCOPE, KEY).wait()?);
    assert_eq!(worker.status(SCOPE, KEY).wait()?, None);
    assert_eq!(operator.accounts().wait()?, []);
    call(&worker, &success(10, 9, HOUR))
}

fn scopes_and_identities_are_listed_apart(backend: &Backend) -> Result<()> {
    let limiter = backend.limiter()?;
    let scopes = ["'; DROP TABLE accounts; --", "a*{b}\0", "größe"];
    for (scope, key) in scopes.iter().flat_map(|s| (0..10).map(move |key| (s, key))) {
        let mut permit = limiter.try_acquire(scope, key)?;
        permit.observe(&success(100, key, HOUR)).wait();
    }
    let operator = backend.limiter()?;
    let accounts = operator.accounts().wait()?;
    assert_eq!(accounts.len(), 30);
    for (scope, accounts) in scopes.iter().zip(accounts.chunks(10)) {
        assert!(accounts.iter().all(|account| account.scope == *scope));
        let left = accounts.iter().map(|account| account.windows[0].remaining);
        assert_eq!(left.sum::<u64>(), 45);
    }
    let listed = &accounts[0];
    assert!(operator.clear(&listed.scope, listed.identity).wait()?);
    let key = listed.windows[0].remaining;
    assert_eq!(limiter.status(&listed.scope, key).wait()?, None);
    Ok(())
}
