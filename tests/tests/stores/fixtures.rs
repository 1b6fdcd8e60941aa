//! Stores that an earlier build wrote.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use throttle_runtime::Limiter;
use throttle_tests::stores::{RedisServer, fixture, success, wait_for};

const ADVICE: &str = "The stored format has changed. Raise the format's version, keep reading \
    version 1, and add fixtures for the new one. If version 1 was never released, run \
    `cargo run -p throttle-tests --bin store-fixtures` instead.";

#[test]
fn the_stored_types_are_those_of_version_1() -> Result<()> {
    let (now, then) = (
        fixture::layout()?,
        fs::read_to_string(fixture::path("v1.layout"))?,
    );
    assert!(now.contains("struct Account {") && now.contains("struct Record {"));
    let changed = now
        .lines()
        .filter(|line| !then.lines().any(|old| old == *line));
    assert_eq!(changed.collect::<Vec<_>>(), [""; 0], "{ADVICE}");
    Ok(())
}

#[test]
fn a_version_1_database_opens() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let copy = directory.path().join("v1.sqlite");
    fs::copy(fixture::path("v1.sqlite"), &copy)?;
    check(&format!("sqlite:{}", copy.display()))
}

#[test]
#[ignore = "needs redis-server"]
fn a_version_1_redis_dump_opens() -> Result<()> {
    let mut server = RedisServer::start(&[])?;
    fs::copy(fixture::path("v1.rdb"), server.directory().join("dump.rdb"))?;
    server.restart()?;
    wait_for("the dump to load", || {
        Ok(server.query::<u64>(&redis::cmd("DBSIZE")).is_ok())
    })?;
    check(&server.url())
}

fn check(url: &str) -> Result<()> {
    let builder = Limiter::builder().store_timeout(Duration::from_secs(20));
    let limiter = builder.store(url).build()?;
    let accounts = limiter.accounts().wait()?;
    let found = accounts.iter().map(|status| {
        let windows = status.windows.iter().map(|w| (w.limit, w.remaining));
        (&*status.scope, windows.collect::<Vec<_>>())
    });
    let expected = [
        ("capped", vec![(Some(60), 60), (Some(9_000), 9_000)]),
        ("exhausted", vec![(Some(100), 0)]),
        ("half-spent", vec![(Some(100), 50)]),
        ("refused", vec![]),
    ];
    assert_eq!(found.collect::<Vec<_>>(), expected, "{ADVICE}");

    // These find the accounts by their keys, so the digests have not changed either.
    for (scope, seconds) in [("exhausted", 1_800), ("refused", 600)] {
        let error = limiter.try_acquire(scope, fixture::IDENTITY).unwrap_err();
        assert_eq!(error.wait().map(|w| w.as_secs() + 1 >= seconds), Some(true));
    }
    let mut permit = limiter.try_acquire("half-spent", fixture::IDENTITY)?;
    permit.observe(&success(100, 49, 1_800)).wait();
    assert_eq!(limiter.accounts().wait()?[2].windows[0].remaining, 49);
    Ok(())
}
