//! A store in Redis or Valkey, alone or as a Cluster, for a fleet.

mod connection;

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use redis::{
    ConnectionInfo, ErrorKind, IntoConnectionInfo, RedisError, RedisResult, Script,
    ServerErrorKind, cmd,
};

use self::connection::Connection;
use super::{Change, Page, Put, Store};
use crate::{ConfigError, StoreError};

const PREFIX: &str = "throttle:";

/// Sets the key to `ARGV[2]`, if that is given, provided that it still holds `ARGV[1]`. Answers
/// with whether it did hold that, the time, and if not, what it holds. An absent key reads as
/// empty, and one of another type as corrupt.
const COMPARE_AND_SET: &str = "
local held = redis.pcall('GET', KEYS[1]) or ''
if type(held) ~= 'string' then held = '?' end
local time = redis.call('TIME')
if held ~= ARGV[1] then return {0, time[1], time[2], held} end
if ARGV[2] then redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]) end
return {1, time[1], time[2], ''}";

/// How long the server's time is carried forward on the local clock.
const FRESH: Duration = Duration::from_secs(1);
/// Firewalls forget idle connections without a word, and using one would cost a whole timeout.
const MAX_IDLE: Duration = Duration::from_mins(1);

pub(super) struct Redis {
    nodes: Vec<ConnectionInfo>,
    idle: Mutex<Vec<Session>>,
}

struct Session {
    connection: Connection,
    used: Instant,
    /// The last update's result. If it still stands, the next one takes a single round trip.
    last: Option<Seen>,
}

struct Seen {
    key: String,
    bytes: Vec<u8>,
    time: SystemTime,
    at: Instant,
}

impl Redis {
    pub(super) fn new(urls: &[String]) -> Result<Self, ConfigError> {
        let nodes = urls.iter().map(|url| url.as_str().into_connection_info());
        let nodes = nodes.collect::<RedisResult<_>>().map_err(|error| {
            super::url::invalid(format_args!(
                "{error}; write \"redis://[USER:PASSWORD@]HOST[:PORT][/DATABASE]\""
            ))
        })?;
        Ok(Self {
            nodes,
            idle: Mutex::default(),
        })
    }

    /// A session that fails is closed, since a late reply would be taken for the next command's.
    fn with_session(
        &self,
        timeout: Duration,
        mut work: impl FnMut(&mut Session) -> RedisResult<()>,
    ) -> Result<(), StoreError> {
        let mut run = |mut session: Session| {
            work(&mut session)?;
            session.used = Instant::now();
            self.idle.lock().push(session);
            RedisResult::Ok(())
        };
        let idle = (self.idle.lock().pop()).filter(|session| session.used.elapsed() < MAX_IDLE);
        let result = match idle.map(&mut run) {
            Some(Ok(())) => Ok(()),
            Some(Err(error)) if error.is_timeout() => Err(error),
            // Servers close idle connections and change roles, and neither is an outage.
            Some(Err(_)) | None => Connection::open(&self.nodes, timeout).and_then(|connection| {
                run(Session {
                    connection,
                    used: Instant::now(),
                    last: None,
                })
            }),
        };
        result.map_err(|error| self.describe(&error))
    }

    fn describe(&self, error: &RedisError) -> StoreError {
        let node = &self.nodes[0];
        let mut cause = error.to_string();
        // A server repeats the arguments of a command that it does not know.
        if let Some(password) = node.redis_settings().password().filter(|p| !p.is_empty()) {
            cause = cause.replace(password, "***");
        }
        let cause = cause.replace(char::is_control, " ");
        StoreError::new(format_args!(
            "cannot use the Redis store {}: {cause}",
            node.addr()
        ))
    }
}

impl Store for Redis {
    fn update(&self, key: &str, timeout: Duration, change: &mut Change) -> Result<(), StoreError> {
        let (key, start) = (format!("{PREFIX}{key}"), Instant::now());
        self.with_session(timeout, |session| {
            while !session.try_update(&key, change)? {
                if start.elapsed() >= timeout {
                    return Err(std::io::Error::from(std::io::ErrorKind::TimedOut).into());
                }
            }
            Ok(())
        })
    }

    fn list(&self, timeout: Duration, page: &mut Page) -> Result<(), StoreError> {
        let pattern = format!("{PREFIX}{}", "[0-9a-f]".repeat(32));
        self.with_session(timeout, |Session { connection, .. }| {
            for node in connection.primaries()? {
                let mut cursor = Some(0_u64);
                while let Some(from) = cursor {
                    let mut scan = cmd("SCAN");
                    scan.arg((from, "MATCH", &pattern, "COUNT", 1_000));
                    let (next, keys): (u64, Vec<String>) = connection.query_at(&node, &scan)?;
                    cursor = (next != 0).then_some(next);
                    let mut values: Vec<Option<Vec<u8>>> = Vec::new();
                    if !keys.is_empty() {
                        values = connection.query(cmd("MGET").arg(keys))?;
                    }
                    let (seconds, micros) = connection.query_at(&node, &cmd("TIME"))?;
                    let values = values.into_iter().flatten().collect();
                    page(values, system_time(seconds, micros));
                }
            }
            Ok(())
        })
    }
}

impl Session {
    /// Applies `change` to what the key was last seen to hold, and says whether it still held that.
    fn try_update(&mut self, key: &str, change: &mut Change) -> RedisResult<bool> {
        let last = self.last.take();
        let (seen, just_read) = match last.filter(|s| s.key == key && s.at.elapsed() < FRESH) {
            Some(seen) => (seen, false),
            None => (self.compare_and_set(key, Vec::new(), None)?.1, true),
        };
        let stored = Some(&seen.bytes[..]).filter(|bytes| !bytes.is_empty());
        let (done, seen) = match change(stored, seen.time + seen.at.elapsed()) {
            None if just_read => (true, seen),
            put => self.compare_and_set(key, seen.bytes, put)?,
        };
        self.last = Some(seen);
        Ok(done)
    }

    fn compare_and_set(
        &mut self,
        key: &str,
        expected: Vec<u8>,
        put: Option<Put>,
    ) -> RedisResult<(bool, Seen)> {
        static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(COMPARE_AND_SET));
        let mut run = |command: &str, script: &str| {
            let mut command = cmd(command);
            command.arg((script, 1, key)).arg(&expected[..]);
            if let Some(put) = &put {
                let millis = put.time_to_live.as_millis();
                command.arg(&put.bytes[..]).arg(millis.to_string());
            }
            self.connection.query(&command)
        };
        // `Script::invoke` would load it on every node of a Cluster, and fail if one is down.
        let (matched, seconds, micros, held) = match run("EVALSHA", SCRIPT.get_hash()) {
            Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {
                run("EVAL", COMPARE_AND_SET)
            }
            result => result,
        }?;
        let seen = Seen {
            key: key.to_owned(),
            bytes: if matched {
                put.map_or(expected, |put| put.bytes)
            } else {
                held
            },
            time: system_time(seconds, micros),
            at: Instant::now(),
        };
        Ok((matched, seen))
    }
}

fn system_time(seconds: u32, micros: u32) -> SystemTime {
    let since = Duration::from_secs(seconds.into()) + Duration::from_micros(micros.into());
    SystemTime::UNIX_EPOCH + since
}
