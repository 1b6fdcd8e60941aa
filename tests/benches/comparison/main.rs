//! The same loads through throttle, governor and a `Retry-After` loop, against each kind of server.
//!
//! ```sh
//! cargo test -p throttle-tests --bench comparison              # prints the tables
//! cargo test -p throttle-tests --bench comparison -- --chart   # also writes docs/comparison.svg
//! ```
//!
//! # Method
//!
//! 64 callers share one key for 30 minutes of virtual time, and each calls again as soon as it has
//! a reply. Each direction takes from 10 to 150 ms, or seconds for the language model's replies.
//! Figures are means over five seeds. The quota used is a share of what a client that knew
//! everything and had no latency could have spent while there was demand.
//!
//! | Client | What it knows and does |
//! |---|---|
//! | throttle | No settings. It is told each call's tokens |
//! | governor | One limiter for each window, told its true limit and each call's tokens. The burst is the default: the whole limit |
//! | governor, burst 1 | The same with a burst of one call, which in tokens is the largest call |
//! | `Retry-After` loop | No pacing. A refused caller sleeps for `Retry-After` |
//!
//! Where the limit is halved, governor keeps the one that it was told at the start.

mod chart;
mod clients;
mod run;

use std::time::Duration;
use std::{env, fs, io};

use throttle_mock::Algorithm::{Aligned, FirstCall, SlidingCounter, SlidingLog, TokenBucket};
use throttle_mock::{Policy, Style, TOKENS, Window};

use crate::clients::Client;
use crate::run::{Demand, run};

const MINUTE: Duration = Duration::from_mins(1);
const LENGTH: Duration = Duration::from_mins(30);
const SEEDS: u32 = 5;

fn main() -> io::Result<()> {
    table("Steady demand", Demand::Steady);
    table("Demand for 20 seconds in every 90", Demand::Spells);
    if env::args().any(|argument| argument == "--chart") {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/comparison.svg");
        fs::write(path, chart::draw())?;
    }
    Ok(())
}

fn servers() -> [(&'static str, Policy); 9] {
    let window = |algorithm| Window::new(algorithm, 100, MINUTE);
    let one = |algorithm| Policy::new([window(algorithm)]);
    let two = [window(FirstCall), Window::new(FirstCall, 500, MINUTE * 10)];
    let model = [
        Window::new(TokenBucket, 500, MINUTE),
        Window::new(TokenBucket, 200_000, MINUTE).counting(TOKENS),
    ];
    [
        ("Fixed window, on the clock", one(Aligned)),
        ("Fixed window, from the first call", one(FirstCall)),
        ("Sliding log", one(SlidingLog)),
        ("Sliding-window counter", one(SlidingCounter)),
        ("Token bucket", one(TokenBucket)),
        (
            "Two windows, with 500 in 10 minutes",
            Policy::new(two).style(Style::IetfDraft8),
        ),
        (
            "Language model, 200,000 tokens a minute",
            Policy::new(model).style(Style::OpenAi),
        ),
        (
            "Limit halved after 15 minutes",
            one(FirstCall).change_limit(LENGTH / 2, 0, 50),
        ),
        (
            "Fixed window, only `Retry-After`",
            one(FirstCall).style(Style::Silent),
        ),
    ]
}

fn table(title: &str, demand: Demand) {
    println!("\n{title}: calls refused, and quota used.\n");
    let names = Client::ALL.map(Client::name).join(" | ");
    println!("| Server (100 a minute unless stated) | {names} |");
    println!("|---|{}", "--:|".repeat(Client::ALL.len()));
    for (name, policy) in servers() {
        let cells = Client::ALL.map(|client| {
            let (mut refused, mut used) = (0.0, 0.0);
            for seed in 0..SEEDS {
                let outcome = run(client, &policy, demand, LENGTH, seed.into());
                refused += outcome.refused() / f64::from(SEEDS);
                used += outcome.percent_used() / f64::from(SEEDS);
            }
            // Rounded up, so that 0 means none in any run.
            format!("{:.0} / {used:.1}%", f64::ceil(refused - 1e-9).abs())
        });
        println!("| {name} | {} |", cells.join(" | "));
    }
}
