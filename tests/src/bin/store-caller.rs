//! One process of a fleet: `store-caller STORE API MILLISECONDS` calls the API from 16 tasks on one
//! key for that long, and prints the limiter's log.

use std::env;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, bail};
use throttle_runtime::throttle;
use tokio::task::JoinSet;
use tracing::Level;

static ARGUMENTS: LazyLock<Vec<String>> = LazyLock::new(|| env::args().skip(1).collect());

#[throttle(store = ARGUMENTS[0].as_str(), scope = "api", identity = key)]
async fn fetch(client: &reqwest::Client, key: &str) -> reqwest::Result<reqwest::Response> {
    let url = format!("{}/{}", ARGUMENTS[1], std::process::id());
    client.get(url).header("x-api-key", key).send().await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let [_, _, length] = &ARGUMENTS[..] else {
        bail!("usage: store-caller STORE API MILLISECONDS");
    };
    let log = tracing_subscriber::fmt().with_max_level(Level::WARN);
    log.with_ansi(false).init();
    let client = reqwest::Client::builder().no_proxy().build()?;
    throttle_tests::stores::await_start()?;

    let mut tasks = JoinSet::new();
    for client in std::iter::repeat_n(client, 16) {
        tasks.spawn(async move {
            loop {
                if let Err(error) = fetch(&client, "key").await {
                    return error;
                }
            }
        });
    }
    match tokio::time::timeout(Duration::from_millis(length.parse()?), tasks.join_next()).await {
        Ok(ended) => bail!("a task ended: {ended:?}"),
        Err(_) => Ok(()),
    }
}
