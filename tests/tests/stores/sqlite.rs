//! What is particular to a database file.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rusqlite::Connection;
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use throttle_runtime::store::{self, Put};
use throttle_runtime::{Limiter, LimiterBuilder, Reason};
use throttle_tests::stores::{refusal, success};

use crate::support::{HOUR, KEY, Log, assert_held, await_rejoining, call, remaining};

const LONG: Duration = Duration::from_secs(20);

fn url(path: &Path) -> String {
    format!("sqlite://{}", path.display())
}

fn at(path: &Path) -> LimiterBuilder {
    Limiter::builder().store(url(path)).store_timeout(LONG)
}

/// Runs `sql` as a process would that exits without closing the database.
fn leave_in_log(path: &Path, sql: &str) -> Result<()> {
    let connection = Connection::open(path)?;
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection.execute_batch(&format!("PRAGMA journal_mode = WAL; {sql}"))?)
}

#[test]
fn another_programs_log_is_left_untouched() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let files = ["theirs", "theirs-wal"].map(|name| directory.path().join(name));
    leave_in_log(&files[0], "CREATE TABLE notes (text TEXT)")?;
    let read = || files.each_ref().map(|file| fs::read(file).ok());
    let before = read();
    assert!(at(&files[0]).build().is_err());
    assert!(before[1].is_some() && read() == before);
    Ok(())
}

#[test]
fn a_long_log_that_earlier_processes_left_is_emptied() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("limits.db");
    at(&path).build()?;
    leave_in_log(
        &path,
        "INSERT INTO accounts VALUES ('', 1e15, zeroblob(2e6))",
    )?;
    let limiter = at(&path).build()?;
    call(&limiter, &success(10, 9, HOUR))?;
    assert!(fs::metadata(path.with_extension("db-wal"))?.len() < 100_000);
    Ok(())
}

#[test]
fn a_file_that_is_not_ours_is_left_untouched() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let [byte, text, foreign, newer] =
        ["byte", "text", "foreign", "newer"].map(|name| directory.path().join(name));
    fs::write(&byte, "7")?;
    fs::write(&text, "Not a database, but somebody's notes.\n".repeat(9))?;
    Connection::open(&foreign)?.execute_batch("CREATE TABLE accounts (name TEXT)")?;
    at(&newer).build()?;
    Connection::open(&newer)?.execute_batch("PRAGMA user_version = 2")?;

    for (path, cause) in [
        (byte, "not a throttle database"),
        (text, "not a throttle database"),
        (foreign, "not a throttle database"),
        (newer, "newer format 2"),
    ] {
        let before = fs::read(&path)?;
        let error = at(&path).build().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(fs::read(&path)?, before);
    }
    assert_eq!(fs::read_dir(&directory)?.count(), 4);
    Ok(())
}

#[test]
fn a_mistyped_path_creates_nothing() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let error = at(&directory.path().join("no/limits.db")).build();
    assert!(error.unwrap_err().to_string().contains("directory"));

    let path = directory.path().join("limits.db");
    let error = store::open_existing(&url(&path))
        .err()
        .map(|e| e.to_string());
    assert!(error.is_some_and(|error| error.contains("no store at that path")));
    assert_eq!(fs::read_dir(&directory)?.count(), 0);

    at(&path).build()?;
    store::open_existing(&url(&path))?;
    Ok(())
}

#[test]
fn the_files_hold_no_identity() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let limiter = at(&directory.path().join("limits.db")).build()?;
    call(&limiter, &success(10, 9, HOUR))?;
    let mut bytes = Vec::new();
    for file in fs::read_dir(&directory)? {
        bytes.extend(fs::read(file?.path())?);
    }
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains("api") && !text.contains(KEY));
    Ok(())
}

#[test]
fn a_locked_file_is_an_outage_even_at_start_up() -> Result<()> {
    let (directory, log) = (tempfile::tempdir()?, Log::capture());
    let path = directory.path().join("limits.db");
    let lock = Connection::open(&path)?;
    lock.execute_batch("BEGIN EXCLUSIVE")?;
    let timeout = Duration::from_millis(300);
    let limiter = at(&path).store_timeout(timeout).build()?;
    call(&limiter, &refusal(600))?;
    assert_eq!(log.count("pacing calls locally"), 1);

    drop(lock);
    await_rejoining(&limiter)?;
    assert_held(&at(&path).build()?, Reason::Paused, 600);
    Ok(())
}

#[test]
fn a_value_of_another_type_is_rebuilt() -> Result<()> {
    let (directory, log) = (tempfile::tempdir()?, Log::capture());
    let path = directory.path().join("limits.db");
    call(&at(&path).build()?, &success(10, 0, HOUR))?;
    Connection::open(&path)?.execute_batch("UPDATE accounts SET value = 7")?;
    let limiter = at(&path).build()?;
    call(&limiter, &success(10, 9, HOUR))?;
    assert_eq!((remaining(&limiter)?, log.count("corrupt")), (Some(9), 1));
    Ok(())
}

#[test]
fn expired_rows_are_not_listed_and_are_purged() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("limits.db");
    let put = |store: &dyn store::Store, key: u32| {
        let (bytes, time_to_live) = (vec![1], Duration::from_hours(1));
        let put = Put {
            bytes,
            time_to_live,
        };
        store.update(&format!("{key:032x}"), LONG, &mut |_, _| Some(put.clone()))
    };
    let first = store::open(&url(&path))?;
    (0..2_500).try_for_each(|key| put(&*first, key))?;
    let database = Connection::open(&path)?;
    database.execute_batch("UPDATE accounts SET expires_ms = 1 WHERE rowid % 2 = 0")?;
    let mut listed = 0;
    first.list(LONG, &mut |values, _| listed += values.len())?;
    assert_eq!(listed, 1_250);

    let second = store::open(&url(&path))?;
    (0..2).try_for_each(|_| put(&*second, 0))?;
    let rows: u32 = database.query_row("SELECT count(*) FROM accounts", (), |row| row.get(0))?;
    assert_eq!(rows, 1_250);
    Ok(())
}
