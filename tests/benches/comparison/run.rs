//! Plays one client against one server, on a paused clock.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use throttle_mock::Algorithm::{Aligned, SlidingCounter};
use throttle_mock::{Api, Arrival, Call, Latency, Link, Policy, REQUESTS, TOKENS, Tally};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::clients::{Client, MAX_TOKENS};

pub const CALLERS: usize = 64;

#[derive(Clone, Copy)]
pub enum Demand {
    Steady,
    /// Callers give up at the end of each spell.
    Spells,
}

pub struct Outcome {
    pub arrivals: Vec<Arrival>,
    tally: Tally,
    offered: u64,
}

impl Outcome {
    #[expect(clippy::cast_precision_loss, reason = "counts are far below 2^52")]
    pub fn refused(&self) -> f64 {
        self.tally.refused as f64
    }

    pub fn percent_used(&self) -> f64 {
        self.tally.percent_used(self.offered)
    }
}

pub fn run(client: Client, policy: &Policy, demand: Demand, end: Duration, seed: u64) -> Outcome {
    let windows = policy.windows();
    let (dimension, latency) = if windows.iter().any(|window| window.dimension == TOKENS) {
        (TOKENS, Latency::LLM)
    } else {
        (REQUESTS, Latency::FAR)
    };
    // Windows that follow the clock are joined part-way.
    let aligned = matches!(windows[0].algorithm, Aligned | SlidingCounter);
    let spells = demand.spells(Duration::from_secs(if aligned { 15 } else { 0 })..end);

    let play = async {
        let epoch = UNIX_EPOCH + Duration::from_hours(500_000);
        let link = Link::to(Api::new(policy.clone(), epoch), latency, seed);
        let pacer = Arc::new(client.start(policy));
        let mut rng = Rng::with_seed(seed);
        for spell in &spells {
            sleep(spell.start.saturating_sub(link.now())).await;
            let mut callers = JoinSet::new();
            for _ in 0..CALLERS {
                let (link, pacer, mut rng) = (link.clone(), Arc::clone(&pacer), rng.fork());
                callers.spawn(async move {
                    loop {
                        let mut call = Call::new("key");
                        if dimension == TOKENS {
                            call = call.cost(TOKENS, rng.u64(100..=MAX_TOKENS));
                        }
                        pacer.send(&link, call).await;
                    }
                });
            }
            sleep(spell.end.saturating_sub(link.now())).await;
            assert!(callers.try_join_next().is_none(), "a caller panicked");
            callers.shutdown().await;
        }
        link.trips()
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build();
    let trips = runtime.expect("a runtime").block_on(play);

    let mut arrivals: Vec<_> = trips.into_iter().map(|trip| trip.arrival).collect();
    arrivals.retain(|arrival| arrival.at < end);
    // What cannot be had for want of demand is counted as if the server were down.
    let lulls = spells.windows(2).map(|pair| pair[0].end..pair[1].start);
    let wanted = lulls.fold(policy.clone(), Policy::outage);
    let span = spells[0].start..spells[spells.len() - 1].end;
    Outcome {
        tally: Tally::of(&arrivals, dimension),
        offered: wanted.offered("/", dimension, span),
        arrivals,
    }
}

impl Demand {
    fn spells(self, run: Range<Duration>) -> Vec<Range<Duration>> {
        match self {
            Self::Steady => vec![run],
            Self::Spells => (0..u32::MAX)
                .map(|spell| run.start + Duration::from_secs(90) * spell)
                .map(|start| start..start + Duration::from_secs(20))
                .take_while(|spell| spell.end <= run.end)
                .collect(),
        }
    }
}
