//! A store in one SQLite file, for the processes of one machine.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, fs, thread};

use parking_lot::Mutex;
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE as KEEP_LOG;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior};

use super::{Change, Page, Store};
use crate::{ConfigError, StoreError};

/// Marks a database as ours.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"THRL");
/// The version of the table's layout. Each value has a version of its own.
const SCHEMA: i32 = 1;
/// How long opening waits for a lock. It may be on an async thread, and first use tries again.
const OPEN_WITHIN: Duration = Duration::from_millis(20);
const PURGE_EVERY: Duration = Duration::from_mins(1);
/// The most rows that one statement lists or purges, so that it holds up others only briefly.
const ROWS: u16 = 1_000;
/// SQLite's own checkpoints let other processes write on, so under load the log never starts over,
/// and every commit syncs it. A full one after this many writes comes first.
const CHECKPOINT_EVERY: u64 = 2_000;
/// Short-lived processes never write that often, and each reads the whole log as it opens the file.
/// One that finds more bytes than this there empties it.
const LONG_LOG: u64 = 1 << 20;

pub(super) struct Sqlite {
    path: PathBuf,
    create: bool,
    session: Mutex<Option<Session>>,
}

struct Session {
    connection: Connection,
    next_purge: Instant,
    writes: u64,
    found_long_log: bool,
}

enum Fault {
    Sqlite(rusqlite::Error),
    Locked,
    Missing,
    Foreign,
    Newer(i32),
}

impl Sqlite {
    pub(super) fn open(path: &str, create: bool) -> Result<Self, ConfigError> {
        let store = Self {
            // A later change of directory must not move it, nor `file:` make it a URI.
            path: std::path::absolute(path).map_err(super::url::invalid)?,
            create,
            session: Mutex::new(None),
        };
        match store.with_session(OPEN_WITHIN, |_| Ok(())) {
            Err(fault) if !fault.may_pass() => Err(ConfigError::new(store.describe(&fault))),
            _ => Ok(store),
        }
    }

    /// Tries `work` until the file is not locked. SQLite's own waiting sleeps up to 100 ms at a
    /// time, which starves a process beside a busy one, and does not cover the switch to WAL.
    fn with_session<T>(
        &self,
        timeout: Duration,
        mut work: impl FnMut(&mut Session) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let start = Instant::now();
        let mut slot = self.session.try_lock_for(timeout).ok_or(Fault::Locked)?;
        loop {
            let result = match &mut *slot {
                Some(session) => work(session),
                None => Session::open(&self.path, self.create).and_then(|s| work(slot.insert(s))),
            };
            match result {
                Err(Fault::Locked) if start.elapsed() < timeout => {
                    thread::sleep((start.elapsed() / 32).max(Duration::from_micros(50)));
                }
                // The file may have been mended or replaced by the next try.
                Err(Fault::Sqlite(_)) => {
                    *slot = None;
                    return result;
                }
                _ => return result,
            }
        }
    }

    fn describe(&self, fault: &Fault) -> String {
        format!(
            "cannot use the SQLite store {}: {fault}",
            self.path.display()
        )
    }
}

impl Store for Sqlite {
    fn update(&self, key: &str, timeout: Duration, change: &mut Change) -> Result<(), StoreError> {
        self.with_session(timeout, |session| session.update(key, change))
            .map_err(|fault| StoreError::new(self.describe(&fault)))
    }

    fn list(&self, timeout: Duration, page: &mut Page) -> Result<(), StoreError> {
        let mut after = String::new();
        loop {
            let rows = self
                .with_session(timeout, |session| session.rows_after(&after))
                .map_err(|fault| StoreError::new(self.describe(&fault)))?;
            let Some((last, _)) = rows.last() else {
                return Ok(());
            };
            after.clone_from(last);
            let values = rows.into_iter().map(|(_, value)| value);
            page(values.collect(), SystemTime::now());
        }
    }
}

impl Session {
    fn open(path: &Path, create: bool) -> Result<Self, Fault> {
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, create);
        match length(path, "") {
            None if !create => return Err(Fault::Missing),
            // SQLite takes a file of one byte for an empty one. On some file systems it writes an
            // `S` into a new file itself.
            Some(1) if fs::read(path).is_ok_and(|bytes| bytes.len() == 1 && bytes != b"S") => {
                return Err(Fault::Foreign);
            }
            _ => {}
        }
        let log = length(path, "-wal").unwrap_or(0);
        let mut connection = Connection::open_with_flags(path, flags)?;
        connection.busy_timeout(Duration::ZERO)?;
        // Nothing is written until the file is known to be empty or ours, not even its own log.
        connection.set_db_config(KEEP_LOG, log > 0)?;
        let blank = is_blank(&connection)?;
        if blank && !create {
            return Err(Fault::Missing);
        }
        connection.set_db_config(KEEP_LOG, false)?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = NORMAL;
             PRAGMA wal_autocheckpoint = 10000",
        )?;
        if blank {
            let creation = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            if is_blank(&creation)? {
                creation.execute_batch(&format!(
                    "CREATE TABLE accounts (
                         key TEXT PRIMARY KEY,
                         expires_ms INTEGER NOT NULL,
                         value BLOB NOT NULL
                     );
                     PRAGMA application_id = {APPLICATION_ID};
                     PRAGMA user_version = {SCHEMA}"
                ))?;
            }
            creation.commit()?;
        }
        Ok(Self {
            connection,
            next_purge: Instant::now(),
            writes: 0,
            found_long_log: log > LONG_LOG,
        })
    }

    fn update(&mut self, key: &str, change: &mut Change) -> Result<(), Fault> {
        let write = (self.connection).transaction_with_behavior(TransactionBehavior::Immediate)?;
        let now = SystemTime::now();
        let stored: Option<Vec<u8>> = write
            .prepare_cached(
                "SELECT CAST(value AS BLOB) FROM accounts WHERE key = ?1 AND expires_ms > ?2",
            )?
            .query_row((key, unix_ms(now)), |row| row.get(0))
            .optional()?;
        let Some(put) = change(stored.as_deref(), now) else {
            return Ok(());
        };
        write
            .prepare_cached(
                "INSERT INTO accounts (key, expires_ms, value) VALUES (?1, ?2, ?3)
                 ON CONFLICT (key) DO UPDATE SET expires_ms = ?2, value = ?3",
            )?
            .execute((key, unix_ms(now + put.time_to_live), put.bytes))?;
        if Instant::now() >= self.next_purge {
            let purged = write.execute(
                "DELETE FROM accounts
                 WHERE rowid IN (SELECT rowid FROM accounts WHERE expires_ms <= ?1 LIMIT ?2)",
                (unix_ms(now), ROWS),
            )?;
            if purged < ROWS.into() {
                self.next_purge = Instant::now() + PURGE_EVERY;
            }
        }
        write.commit()?;
        self.writes += 1;
        // The write stands whatever becomes of these.
        if std::mem::take(&mut self.found_long_log) {
            let _ = (self.connection).execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        } else if self.writes.is_multiple_of(CHECKPOINT_EVERY) {
            let _ = self.connection.execute_batch("PRAGMA wal_checkpoint(FULL)");
        }
        Ok(())
    }

    fn rows_after(&self, key: &str) -> Result<Vec<(String, Vec<u8>)>, Fault> {
        let mut select = self.connection.prepare_cached(
            "SELECT key, CAST(value AS BLOB) FROM accounts
             WHERE key > ?1 AND expires_ms > ?2 ORDER BY key LIMIT ?3",
        )?;
        let arguments = (key, unix_ms(SystemTime::now()), ROWS);
        let rows = select.query_map(arguments, |row| row.try_into())?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}

/// Whether the database holds nothing yet. One that is not blank must be ours.
fn is_blank(connection: &Connection) -> Result<bool, Fault> {
    let marks = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        (),
        |row| <(i32, i32, i64)>::try_from(row),
    )?;
    match marks {
        (0, 0, 0) => Ok(true),
        (APPLICATION_ID, SCHEMA, _) => Ok(false),
        (APPLICATION_ID, schema, _) if schema > SCHEMA => Err(Fault::Newer(schema)),
        _ => Err(Fault::Foreign),
    }
}

/// The bytes in the database, or in the file beside it that has this suffix.
fn length(path: &Path, suffix: &str) -> Option<u64> {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    fs::metadata(path).ok().map(|file| file.len())
}

fn unix_ms(time: SystemTime) -> i64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    i64::try_from(since.unwrap_or_default().as_millis()).unwrap_or(i64::MAX)
}

impl Fault {
    /// Whether it is an outage, and no fault of the settings.
    fn may_pass(&self) -> bool {
        use ErrorCode::{DiskFull, FileLockingProtocolFailed, SystemIoFailure};
        match self {
            Self::Sqlite(error) => matches!(
                error.sqlite_error_code(),
                Some(DiskFull | FileLockingProtocolFailed | SystemIoFailure)
            ),
            Self::Locked => true,
            Self::Missing | Self::Foreign | Self::Newer(_) => false,
        }
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            Some(ErrorCode::NotADatabase) => Self::Foreign,
            _ => Self::Sqlite(error),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(error) if error.sqlite_error_code() == Some(ErrorCode::CannotOpen) => {
                f.write_str("it cannot be opened; name a file in a writable directory that exists")
            }
            Self::Sqlite(error) => error.fmt(f),
            Self::Locked => f.write_str("it is locked"),
            Self::Missing => f.write_str("there is no store at that path"),
            Self::Foreign => f.write_str("it is not a throttle database; name a file of its own"),
            Self::Newer(schema) => write!(
                f,
                "it has the newer format {schema}, and this program reads format {SCHEMA}; \
                 upgrade throttle-runtime, or name another file"
            ),
        }
    }
}
