//! Stores to test on, and processes that share them.

pub mod fixture;
mod fleet;
mod redis_server;

use std::time::Duration;

use anyhow::Result;
use http::Response;
use tempfile::TempDir;
use throttle_runtime::{Limiter, LimiterBuilder};

pub use self::fleet::{Fleet, await_start};
pub use self::redis_server::{RedisServer, wait_for};

/// An empty store, which lasts until this is dropped.
#[derive(Debug)]
pub enum Backend {
    /// One limiter's memory.
    Memory(Limiter),
    /// A file in this directory.
    Sqlite(TempDir),
    /// One server, or the nodes of a Cluster.
    Redis(Vec<RedisServer>),
}

#[expect(clippy::missing_errors_doc, reason = "any failure fails the test")]
impl Backend {
    /// A limiter with no store.
    pub fn memory() -> Result<Self> {
        Ok(Self::Memory(Limiter::builder().build()?))
    }

    /// A path at which there is no database yet.
    pub fn sqlite() -> Result<Self> {
        Ok(Self::Sqlite(tempfile::tempdir()?))
    }

    /// A lone server.
    pub fn redis() -> Result<Self> {
        Ok(Self::Redis(vec![RedisServer::start(&[])?]))
    }

    /// A Cluster of three nodes.
    pub fn cluster() -> Result<Self> {
        RedisServer::cluster().map(Self::Redis)
    }

    /// The store's URL; empty for memory.
    #[must_use]
    pub fn url(&self) -> String {
        match self {
            Self::Memory(_) => String::new(),
            Self::Sqlite(directory) => format!("sqlite:{}/limits.db", directory.path().display()),
            Self::Redis(nodes) if nodes.len() == 1 => nodes[0].url(),
            Self::Redis(nodes) => {
                let addresses: Vec<_> = nodes.iter().map(RedisServer::address).collect();
                format!("redis+cluster://{}", addresses.join(","))
            }
        }
    }

    /// Settings for the store, with a timeout that a busy machine does not reach.
    pub fn builder(&self) -> LimiterBuilder {
        let builder = Limiter::builder().store(self.url());
        builder.store_timeout(Duration::from_secs(20))
    }

    /// A limiter that shares nothing with earlier ones but the store.
    pub fn limiter(&self) -> Result<Limiter> {
        match self {
            Self::Memory(limiter) => Ok(limiter.clone()),
            Self::Sqlite(_) | Self::Redis(_) => Ok(self.builder().build()?),
        }
    }
}

/// A success that announces one window, with its reset in seconds.
#[must_use]
pub fn success(limit: u64, remaining: u64, reset: u64) -> Response<()> {
    let mut response = Response::new(());
    let headers = response.headers_mut();
    headers.insert("x-ratelimit-limit", limit.into());
    headers.insert("x-ratelimit-remaining", remaining.into());
    headers.insert("x-ratelimit-reset", reset.into());
    response
}

/// A 429 that asks for a pause of this many seconds.
#[must_use]
pub fn refusal(retry_after: u64) -> Response<()> {
    let mut response = Response::new(());
    *response.status_mut() = http::StatusCode::TOO_MANY_REQUESTS;
    (response.headers_mut()).insert("retry-after", retry_after.into());
    response
}
