//! Stores that lose writes, answers or time, and entries that cannot be read.

use anyhow::Result;
use throttle_runtime::Reason;
use throttle_tests::stores::{refusal, success};

use crate::support::{
    Fault, Faulty, HOUR, KEY, Log, SCOPE, assert_held, await_rejoining, call, drain, remaining,
};

#[test]
fn a_write_of_unknown_result_counts_once() -> Result<()> {
    for fault in [Fault::Unconfirmed, Fault::Repeating] {
        let store = Faulty::default();
        let limiter = store.limiter()?;
        call(&limiter, &success(10, 9, HOUR))?;
        let unsent = limiter.try_acquire(SCOPE, KEY)?;
        let _in_flight = limiter.try_acquire(SCOPE, KEY)?;
        store.set(Some(fault));
        unsent.release();
        assert_eq!(remaining(&limiter).is_ok(), fault == Fault::Repeating);
        store.set(None);
        await_rejoining(&limiter)?;
        assert_eq!(remaining(&store.limiter()?)?, Some(8));
    }
    Ok(())
}

#[test]
fn a_window_exhausted_in_an_outage_is_shared_afterwards() -> Result<()> {
    let store = Faulty::default();
    let limiter = store.limiter()?;
    call(&limiter, &success(10, 9, HOUR))?;
    store.set(Some(Fault::Down));
    call(&limiter, &success(10, 0, HOUR))?;
    store.set(None);
    await_rejoining(&limiter)?;
    let error = store.limiter()?.try_acquire(SCOPE, KEY).unwrap_err();
    assert_eq!(error.window().map(|window| window.remaining), Some(0));
    Ok(())
}

#[test]
fn a_cap_set_during_an_outage_is_not_undone_by_an_older_copy() -> Result<()> {
    let store = Faulty::default();
    let (operator, worker) = (store.limiter()?, store.limiter()?);
    worker.set_limit(SCOPE, KEY, "100/1h").wait()?;
    operator.set_limit(SCOPE, KEY, "5/1h").wait()?;
    store.set(Some(Fault::Down));
    call(&worker, &refusal(600))?;
    store.set(None);
    await_rejoining(&worker)?;
    assert_eq!(operator.accounts().wait()?[0].windows[0].limit, Some(5));
    assert_held(&operator, Reason::Paused, 600);
    Ok(())
}

#[test]
fn an_emptied_store_gets_its_state_back() -> Result<()> {
    let store = Faulty::default();
    let limiter = store.limiter()?;
    call(&limiter, &success(10, 0, HOUR))?;
    store.with(|state| state.values.clear());
    assert_held(&limiter, Reason::Exhausted, HOUR);
    assert_held(&store.limiter()?, Reason::Exhausted, HOUR);
    Ok(())
}

#[test]
fn a_pause_and_a_cap_come_back_although_a_newcomer_started_afresh() -> Result<()> {
    let store = Faulty::default();
    let (veteran, newcomer) = (store.limiter()?, store.limiter()?);
    veteran.set_limit(SCOPE, KEY, "5/1h").wait()?;
    call(&veteran, &refusal(600))?;
    store.with(|state| state.values.clear());
    call(&newcomer, &http::Response::new(()))?;
    assert_held(&veteran, Reason::Paused, 600);
    assert_held(&newcomer, Reason::Paused, 600);
    assert_eq!(remaining(&newcomer)?, Some(4));
    Ok(())
}

#[test]
fn a_store_restored_from_a_backup_does_not_refill() -> Result<()> {
    let store = Faulty::default();
    let limiter = store.builder().limits("10/1h").build()?;
    drop(limiter.try_acquire(SCOPE, KEY)?);
    let backup = store.with(|state| state.values.clone());
    assert_eq!(drain(&limiter), 9);
    store.with(|state| state.values = backup);
    assert_eq!(drain(&limiter), 0);
    assert_eq!(remaining(&store.limiter()?)?, Some(0));
    Ok(())
}

#[test]
fn a_reply_still_counts_after_the_store_was_emptied_mid_call() -> Result<()> {
    let store = Faulty::default();
    let limiter = store.limiter()?;
    call(&limiter, &success(10, 9, HOUR))?;
    let mut permit = limiter.try_acquire(SCOPE, KEY)?;
    store.with(|state| state.values.clear());
    permit.observe(&success(10, 2, HOUR)).wait();
    assert_eq!(remaining(&store.limiter()?)?, Some(2));
    Ok(())
}

#[test]
fn waits_are_right_whatever_the_stores_clock_says() -> Result<()> {
    for skew in [-86_400, 86_400] {
        let store = Faulty::default();
        store.with(|state| (state.fault, state.skew) = (Some(Fault::Down), skew));
        let limiter = store.limiter()?;
        call(&limiter, &refusal(600))?;
        store.set(None);
        await_rejoining(&limiter)?;
        assert_held(&store.limiter()?, Reason::Paused, 600);

        store.with(|state| state.skew += 500);
        assert_held(&limiter, Reason::Paused, 100);
        store.set(Some(Fault::Down));
        assert_held(&limiter, Reason::Paused, 100);
    }
    Ok(())
}

#[test]
fn a_clock_that_is_set_back_does_not_lengthen_a_wait() -> Result<()> {
    let store = Faulty::default();
    call(&store.limiter()?, &refusal(600))?;
    store.with(|state| state.skew = -86_400);
    assert_held(&store.limiter()?, Reason::Paused, 600);
    store.with(|state| state.skew += 601);
    call(&store.limiter()?, &success(10, 9, HOUR))
}

#[test]
fn a_corrupt_entry_is_reported_and_rebuilt() -> Result<()> {
    let (store, log) = (Faulty::default(), Log::capture());
    let limiter = store.limiter()?;
    call(&limiter, &success(10, 4, HOUR))?;
    store.with(|state| state.values.values_mut().for_each(|bytes| bytes[20] ^= 1));
    assert_eq!(limiter.accounts().wait()?, []);
    assert_eq!(remaining(&limiter)?, Some(4));
    assert_eq!(limiter.accounts().wait()?.len(), 1);
    assert_eq!(log.count("was corrupt, and has been rebuilt"), 1);
    Ok(())
}

#[test]
fn a_newer_entry_is_left_alone_and_others_are_still_shared() -> Result<()> {
    let (store, log) = (Faulty::default(), Log::capture());
    call(&store.limiter()?, &success(10, 4, HOUR))?;
    let newer = store.with(|state| {
        state.values.values_mut().for_each(|bytes| bytes[5] = 2);
        state.values.clone()
    });
    let limiter = store.limiter()?;
    call(&limiter, &success(10, 3, HOUR))?;
    let error = limiter.clear(SCOPE, KEY).wait().unwrap_err().to_string();
    assert!(error.contains("newer format 2"), "{error}");
    assert!(limiter.accounts().wait().is_err());
    assert_eq!(store.with(|state| state.values.clone()), newer);
    assert_eq!(log.count("upgrade throttle-runtime"), 1);

    Ok(limiter.set_limit(SCOPE, "another", "1/1h").wait()?)
}
