//! Sixty-four tasks on two API keys call a rate-limited API, without `#[throttle]` and then with it.
//!
//! Run it with `cargo run -p throttle-examples`.

use anyhow::Result;
use reqwest::{Client, Response};
use throttle_examples::{Outcome, Watch, summarize};
use throttle_mock::{Algorithm, Policy, REQUESTS, Server, Window};
use throttle_runtime::{Duration, throttle};

const TASKS: usize = 64;
const KEYS: [&str; 2] = ["first-key", "second-key"];
const LIMIT: u64 = 50;
const PERIOD: Duration = Duration::from_secs(2);

/// The attribute is all it takes. The limit is read from the server's headers.
#[throttle(identity = api_key)]
async fn fetch(client: &Client, url: &str, api_key: &str) -> reqwest::Result<Response> {
    client.get(url).header("x-api-key", api_key).send().await
}

async fn fetch_unthrottled(client: &Client, url: &str, api_key: &str) -> reqwest::Result<Response> {
    client.get(url).header("x-api-key", api_key).send().await
}

#[tokio::main]
async fn main() -> Result<()> {
    println!(
        "{TASKS} tasks share {} API keys. Each key may make {LIMIT} calls per {PERIOD:?}.",
        KEYS.len()
    );
    println!("\nUnthrottled");
    let unthrottled = run(false).await?;
    println!("\nWith #[throttle]");
    let throttled = run(true).await?;
    summarize(&[("unthrottled", unthrottled), ("#[throttle]", throttled)]);
    Ok(())
}

/// Starts a fresh API on loopback and lets every task call it as fast as it can.
async fn run(throttled: bool) -> Result<Outcome> {
    let policy = Policy::new([Window::new(Algorithm::FirstCall, LIMIT, PERIOD)]);
    let server = Server::with_delay(policy, Duration::from_millis(20))?;
    let client = Client::builder().no_proxy().build()?;

    let tasks = KEYS.into_iter().cycle().take(TASKS).map(|key| {
        let (client, url) = (client.clone(), server.url());
        async move {
            loop {
                let response = if throttled {
                    fetch(&client, &url, key).await?
                } else {
                    fetch_unthrottled(&client, &url, key).await?
                };
                response.bytes().await?;
            }
        }
    });
    let watch = Watch {
        server: &server,
        keys: KEYS.len() as u64,
        dimension: REQUESTS,
        seconds: 6,
    };
    watch.run(tasks).await
}
