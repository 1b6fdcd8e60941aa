//! Paces an API in the style of a language model, where tokens run out before requests do.
//!
//! Run it with `cargo run -p throttle-examples --bin tokens`.

use anyhow::Result;
use reqwest::Client;
use throttle_examples::{Watch, summarize};
use throttle_mock::{Algorithm, Policy, Server, Style, TOKENS, Window};
use throttle_runtime::{Duration, throttle};

const TASKS: usize = 64;
const TOKENS_A_MINUTE: u64 = 600_000;

#[derive(Clone)]
struct Model {
    client: Client,
    url: String,
    api_key: String,
}

impl Model {
    /// Waits until both a request and enough tokens are free. `throttled!` marks the send, so the
    /// function can return whatever it likes.
    #[throttle(identity = self.api_key, cost(tokens = estimate(prompt, max_tokens)))]
    async fn complete(&self, prompt: &str, max_tokens: usize) -> Result<String> {
        let request = self
            .client
            .post(&self.url)
            .bearer_auth(&self.api_key)
            // A real API would count the prompt itself.
            .header("x-cost-tokens", estimate(prompt, max_tokens))
            .body(prompt.to_owned());
        Ok(throttled!(request.send().await)?.text().await?)
    }
}

/// A token is about four bytes of English.
fn estimate(prompt: &str, max_tokens: usize) -> usize {
    prompt.len() / 4 + max_tokens
}

#[tokio::main]
async fn main() -> Result<()> {
    let minute = Duration::from_mins(1);
    let policy = Policy::new([
        Window::new(Algorithm::TokenBucket, 5000, minute),
        Window::new(Algorithm::TokenBucket, TOKENS_A_MINUTE, minute).counting(TOKENS),
    ]);
    let server = Server::with_delay(policy.style(Style::OpenAi), Duration::from_millis(300))?;
    let model = Model {
        client: Client::builder().no_proxy().build()?,
        url: server.url(),
        api_key: "example-key".into(),
    };

    println!(
        "{TASKS} tasks share {TOKENS_A_MINUTE} tokens a minute, at 100 to 4,000 tokens a call."
    );
    println!("They spend the full bucket, then keep pace with its refill.\n");
    let tasks = (0..TASKS).map(|task| {
        let (model, prompt) = (model.clone(), "word ".repeat(task * 49));
        async move {
            loop {
                model.complete(&prompt, 100).await?;
            }
        }
    });
    let watch = Watch {
        server: &server,
        keys: 1,
        dimension: TOKENS,
        seconds: 10,
    };
    summarize(&[("#[throttle]", watch.run(tasks).await?)]);
    Ok(())
}
