//! Stores as this version of the format writes them, for every later release to open.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use throttle_runtime::store::{self, Change, Page, Put, Store};
use throttle_runtime::{Limiter, StoreError};

use super::{RedisServer, refusal, success};

/// The identity of every account in the fixtures.
pub const IDENTITY: &str = "fixture-key";

const CENTURY: Duration = Duration::from_hours(100 * 365 * 24);

/// A checked-in file.
#[must_use]
pub fn path(name: &str) -> PathBuf {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/data/stores")).join(name)
}

/// Writes the fixtures of version 1.
///
/// # Errors
///
/// If redis-server is missing, or a file cannot be written.
pub fn write() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let file = directory.path().join("v1.sqlite");
    fill(&format!("sqlite:{}", file.display()))?;
    fs::copy(file, path("v1.sqlite"))?;

    let server = RedisServer::start(&[])?;
    fill(&server.url())?;
    server.query::<()>(&redis::cmd("SAVE"))?;
    fs::copy(server.directory().join("dump.rdb"), path("v1.rdb"))?;

    Ok(fs::write(path("v1.layout"), layout()?)?)
}

/// Every type that is stored, with its fields in order, as the runtime's source has them.
///
/// # Errors
///
/// If the source cannot be read.
pub fn layout() -> Result<String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../throttle-runtime/src");
    let (mut paths, mut types) = (vec![source], Vec::new());
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            for entry in fs::read_dir(path)? {
                paths.push(entry?.path());
            }
            continue;
        }
        let text = fs::read_to_string(path)?;
        let mut lines = text.lines().map(str::trim);
        while lines.any(|line| line.starts_with("#[") && line.contains("Deserialize")) {
            let mut words = Vec::new();
            let item = (lines.by_ref())
                .skip_while(|line| !line.contains("struct ") && !line.contains("enum "));
            for line in item.filter(|line| !line.starts_with("//") && !line.starts_with("#[expect"))
            {
                words.extend(line.split(' ').filter(|word| !word.starts_with("pub(")));
                if line.ends_with(['}', ';']) {
                    break;
                }
            }
            types.push(words.join(" ") + "\n");
        }
    }
    types.sort();
    Ok(types.concat())
}

fn fill(url: &str) -> Result<()> {
    let future = Future(store::open(url)?, SystemTime::now() + CENTURY);
    let limiter = Limiter::builder().custom_store(future).build()?;
    for (scope, response) in [
        ("exhausted", success(100, 0, 1_800)),
        ("half-spent", success(100, 50, 1_800)),
        ("refused", refusal(600)),
    ] {
        limiter
            .try_acquire(scope, IDENTITY)?
            .observe(&response)
            .wait();
    }
    Ok(limiter
        .set_limit("capped", IDENTITY, "60/1m, 9000 tokens/1h")
        .wait()?)
}

/// Writes a century ahead. Nothing expires, and a reader, for whom the store's clock has been set
/// back, finds every wait as it was left.
struct Future(Box<dyn Store>, SystemTime);

impl Store for Future {
    fn update(&self, key: &str, timeout: Duration, change: &mut Change) -> Result<(), StoreError> {
        self.0.update(key, timeout, &mut |bytes, _| {
            change(bytes, self.1).map(|put| Put {
                time_to_live: CENTURY,
                ..put
            })
        })
    }

    fn list(&self, timeout: Duration, page: &mut Page) -> Result<(), StoreError> {
        self.0.list(timeout, page)
    }
}
