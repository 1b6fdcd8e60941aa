//! Calls while the store cannot be used.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use throttle_runtime::{Limiter, OnMaxBlock, OnOutage, Reason, SetLimitError};
use throttle_tests::stores::{refusal, success, wait_for};

use crate::support::{
    Fault, Faulty, HOUR, KEY, Log, SCOPE, assert_held, await_rejoining, call, drain, remaining,
};

const TIMEOUT: Duration = Duration::from_millis(300);

#[test]
fn a_frozen_store_holds_the_first_call_for_the_timeout_and_no_later_one() -> Result<()> {
    let (store, log) = (Faulty::default(), Log::capture());
    let limiter = store.builder().store_timeout(TIMEOUT).build()?;
    store.set(Some(Fault::Frozen));
    let start = Instant::now();
    for key in 0..100 {
        let mut permit = limiter.try_acquire(SCOPE, key)?;
        permit.observe(&success(10, 9, HOUR)).wait();
    }
    assert!((TIMEOUT..20 * TIMEOUT).contains(&start.elapsed()));
    let error = limiter.accounts().wait().unwrap_err();
    assert!(error.to_string().contains("within 300ms"), "{error}");

    store.set(None);
    wait_for("every account to be shared", || {
        Ok(store.limiter()?.accounts().wait()?.len() == 100)
    })?;
    assert_eq!((log.count("WARN"), log.count("the store is back")), (1, 1));
    Ok(())
}

#[test]
fn a_reply_is_released_and_obeyed_when_the_store_freezes_mid_call() -> Result<()> {
    let store = Faulty::default();
    let limiter = store.builder().store_timeout(TIMEOUT).build()?;
    let mut permit = limiter.try_acquire(SCOPE, KEY)?;
    store.set(Some(Fault::Frozen));
    permit.observe(&refusal(600)).wait();
    assert_held(&limiter, Reason::Paused, 600);

    store.set(None);
    await_rejoining(&limiter)?;
    assert_held(&store.limiter()?, Reason::Paused, 600);
    Ok(())
}

#[test]
fn processes_that_fall_back_together_split_what_was_left() -> Result<()> {
    let store = Faulty::default();
    let build = |_| store.builder().limits("108/1h").build();
    let limiters: Vec<_> = (0..6).map(build).collect::<Result<_, _>>()?;
    for limiter in limiters.iter().chain(&limiters) {
        call(limiter, &http::Response::new(()))?;
    }
    for limiter in &limiters {
        assert_eq!(remaining(limiter)?, Some(96));
    }
    store.set(Some(Fault::Down));
    assert_eq!(limiters.iter().map(drain).collect::<Vec<_>>(), [16; 6]);

    store.set(None);
    limiters.iter().try_for_each(await_rejoining)?;
    assert_eq!(remaining(&store.limiter()?)?, Some(0));
    Ok(())
}

#[test]
fn a_process_that_never_reached_the_store_takes_a_quarter() -> Result<()> {
    let store = Faulty::default();
    store.set(Some(Fault::Down));
    assert_eq!(drain(&store.builder().limits("100/1h").build()?), 25);
    Ok(())
}

#[test]
fn fail_closed_holds_calls_until_the_store_is_back() -> Result<()> {
    let store = Faulty::default();
    let limiter = store.builder().on_outage(OnOutage::FailClosed).build()?;
    let mut permit = limiter.try_acquire(SCOPE, KEY)?;
    store.set(Some(Fault::Down));
    permit.observe(&success(10, 9, HOUR)).wait();

    let impatient = limiter.call(SCOPE, KEY).max_block(TIMEOUT);
    let error = impatient.on_max_block(OnMaxBlock::Fail).acquire_blocking();
    assert_eq!(error.unwrap_err().reason(), Reason::StoreUnavailable);

    std::thread::scope(|threads| {
        let patient = threads.spawn(|| limiter.call(SCOPE, KEY).acquire_blocking().map(drop));
        std::thread::sleep(TIMEOUT);
        let went_early = patient.is_finished();
        store.set(None);
        assert!(!went_early);
        patient.join().unwrap()
    })?;
    assert_eq!(remaining(&store.limiter()?)?, Some(8));
    Ok(())
}

#[test]
fn controls_report_an_outage_and_only_a_pause_holds() -> Result<()> {
    let store = Faulty::default();
    let limiter = store.limiter()?;
    call(&limiter, &success(10, 9, HOUR))?;
    store.set(Some(Fault::Down));
    let capped = limiter.set_limit(SCOPE, KEY, "1/1h").wait();
    assert!(matches!(capped, Err(SetLimitError::Store(_))));
    assert!(limiter.clear(SCOPE, KEY).wait().is_err());
    assert!(limiter.status(SCOPE, KEY).wait().is_err());
    assert!(limiter.accounts().wait().is_err());
    let paused = limiter.pause(SCOPE, KEY, Duration::from_mins(10)).wait();
    assert!(paused.is_err());

    store.set(None);
    await_rejoining(&limiter)?;
    let other = store.limiter()?;
    assert_held(&other, Reason::Paused, 600);
    assert_eq!(other.accounts().wait()?[0].windows.len(), 1);
    Ok(())
}

#[test]
fn a_store_that_panics_is_an_outage() -> Result<()> {
    let store = Faulty::default();
    let limiter = store.limiter()?;
    store.set(Some(Fault::Panicking));
    call(&limiter, &success(10, 9, HOUR))?;
    assert!(limiter.accounts().wait().is_err());
    store.set(None);
    await_rejoining(&limiter)?;
    assert_eq!(remaining(&store.limiter()?)?, Some(9));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_neither_times_the_store_out_nor_spins() -> Result<()> {
    let (store, log) = (Faulty::default(), Log::capture());
    let limiter = store.limiter()?;
    let start = Instant::now();
    for _ in 0..2 {
        let mut permit = limiter.acquire(SCOPE, KEY).await?;
        permit.observe(&success(10, 0, 1)).await;
    }
    assert!(start.elapsed() >= Duration::from_secs(1));
    assert!(store.with(|state| state.updates) < 12);
    assert_eq!(log.count("WARN"), 0);
    assert_eq!(log.count("waiting for the rate limit"), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_stands_still_for_the_store_and_moves_for_a_slow_scout() -> Result<()> {
    let limiter = Faulty::default().limiter()?;
    let (start, latency) = (tokio::time::Instant::now(), Duration::from_secs(1));
    let calls = async {
        let mut scout = limiter.acquire(SCOPE, KEY).await?;
        let reply = async {
            tokio::time::sleep(latency).await;
            scout.observe(&success(10, 9, HOUR)).await;
        };
        let (second, ()) = tokio::join!(limiter.acquire(SCOPE, KEY), reply);
        second?.observe(&success(10, 8, HOUR)).await;
        anyhow::Ok(limiter.accounts().await?)
    };
    let accounts = tokio::time::timeout(Duration::from_mins(1), calls).await??;
    assert_eq!(accounts[0].windows[0].remaining, 8);
    assert_eq!(start.elapsed(), latency);
    Ok(())
}

#[tokio::test]
async fn one_update_serves_every_waiting_call() -> Result<()> {
    let store = Faulty::default();
    let limiter = store.limiter()?;
    call(&limiter, &success(1_000, 999, HOUR))?;
    store.with(|state| (state.fault, state.updates) = (Some(Fault::Frozen), 0));
    let calls = try_join_all((0..20).map(|_| limiter.acquire(SCOPE, KEY)));
    let (permits, ()) = tokio::join!(biased; calls, async { store.set(None) });
    assert!(store.with(|state| state.updates) <= 2);
    assert_eq!(permits?.len(), 20);
    Ok(())
}

#[test]
fn the_threads_end_with_the_last_clone_of_the_limiter() -> Result<()> {
    let store = Faulty::default();
    let limiter: Limiter = store.limiter()?.clone();
    call(&limiter, &success(10, 9, HOUR))?;
    store.set(Some(Fault::Down));
    drop(limiter.try_acquire(SCOPE, KEY)?);
    drop(limiter);
    wait_for("the store to be let go", || Ok(store.holders() == 0))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn faults_and_cancellations_strand_nobody_and_fail_closed_keeps_a_cap() -> Result<()> {
    let store = Faulty::default();
    store.limiter()?.set_limit(SCOPE, KEY, "3000/1h").wait()?;
    let mut callers = tokio::task::JoinSet::new();
    for process in 0..3 {
        let builder = store.builder().store_timeout(Duration::from_millis(20));
        let builder = builder.on_max_block(OnMaxBlock::Fail);
        let limiter = builder.on_outage(OnOutage::FailClosed).build()?;
        for task in 0..8 {
            callers.spawn(call_until_exhausted(limiter.clone(), 8 * process + task));
        }
    }
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..40 {
        let faults = [
            Fault::Down,
            Fault::Frozen,
            Fault::Unconfirmed,
            Fault::Repeating,
        ];
        store.set(random.choice(faults).filter(|_| random.u8(..4) == 0));
        tokio::time::sleep(Duration::from_millis(random.u64(..40))).await;
    }
    store.set(None);
    let sent = tokio::time::timeout(Duration::from_secs(30), callers.join_all()).await?;
    // Grants whose answers were lost stay charged.
    let sent: u32 = sent.into_iter().sum();
    assert!((2_000..=3_000).contains(&sent), "{sent}");
    Ok(())
}

async fn call_until_exhausted(limiter: Limiter, seed: u64) -> u32 {
    let (mut random, mut sent) = (fastrand::Rng::with_seed(seed), 0);
    loop {
        let permit = limiter.acquire(SCOPE, KEY);
        let permit = tokio::select! {
            permit = permit => permit,
            () = tokio::task::yield_now(), if random.u8(..8) == 0 => continue,
        };
        let Ok(mut permit) = permit else { return sent };
        tokio::time::sleep(Duration::from_millis(random.u64(..4))).await;
        if random.u8(..8) == 0 {
            permit.release();
        } else {
            sent += 1;
            permit.observe(&http::Response::new(())).await;
        }
    }
}
