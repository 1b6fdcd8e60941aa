//! What a simulation consists of, and what it must achieve.

use std::ops::Range;
use std::time::Duration;

use throttle_mock::{Latency, Policy};

/// One row of a simulation: a server, its callers and what befalls them.
///
/// Time zero is the start of the server's first window.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// What sets this row apart, its load aside.
    pub label: String,
    /// The server.
    pub policy: Policy,
    /// The callers.
    pub load: Load,
    /// The limiter is given the period of each window, as leading durations.
    pub told_periods: bool,
    /// The period that the run is measured in.
    pub period: Duration,
    /// How many of those the run lasts.
    pub periods: u32,
    /// How many functions, each unaware of the others, the callers are split between.
    pub functions: usize,
    /// Someone else who spends the same quota.
    pub rival: Option<Rival>,
    /// Calls cost from 100 to 4,000 tokens, and the share used is measured in tokens.
    pub tokens: Option<Stated>,
    /// One call in this many is cancelled, while queued or in flight.
    pub cancel_one_in: Option<u32>,
    /// One call in this many is a free 304.
    pub free_one_in: Option<u32>,
    /// While this lasts, requests get no response.
    pub broken: Range<Duration>,
    /// When the limit is cut. Calls sent before a reply announced it may be refused.
    pub cut: Option<Duration>,
}

impl Scenario {
    /// Thirty minutes of steady demand on a bare limiter.
    #[must_use]
    pub fn new(label: impl Into<String>, policy: Policy, load: Load) -> Self {
        Self {
            label: label.into(),
            policy,
            load,
            told_periods: false,
            period: Duration::from_mins(1),
            periods: 30,
            functions: 1,
            rival: None,
            tokens: None,
            cancel_one_in: None,
            free_one_in: None,
            broken: Duration::ZERO..Duration::ZERO,
            cut: None,
        }
    }

    /// Changes the server, and adds a word about it to the label.
    #[must_use]
    pub fn with(mut self, word: &str, change: impl FnOnce(Policy) -> Policy) -> Self {
        self.policy = change(self.policy);
        self.noting(word)
    }

    /// Adds a word to the label.
    #[must_use]
    pub fn noting(mut self, word: &str) -> Self {
        self.label = format!("{} {word}", self.label);
        self
    }

    pub(super) fn name(&self) -> String {
        let Load {
            limit,
            callers,
            latency,
            seed,
        } = &self.load;
        let settings = if self.told_periods { "told" } else { "bare" };
        let rtt = (
            latency.request.start() + latency.reply.start(),
            latency.request.end() + latency.reply.end(),
        );
        format!(
            "{} {settings} limit={limit} callers={callers} rtt={}-{}ms seed={seed}",
            self.label, rtt.0, rtt.1
        )
    }

    pub(super) fn end(&self) -> Duration {
        self.period * self.periods
    }
}

/// The size of a quota and the demand on it. Callers call again as soon as they have a reply.
#[derive(Clone, Debug)]
pub struct Load {
    /// What the server allows in one period.
    pub limit: u64,
    /// How many tasks call. They must be enough to spend the limit at this latency.
    pub callers: usize,
    /// The network between them.
    pub latency: Latency,
    /// Decides latencies, costs, cancellations and where in a window the run starts.
    pub seed: u64,
}

impl Load {
    /// A load for a [`Matrix`] to deal, which gives it its seed.
    #[must_use]
    pub const fn new(limit: u64, callers: usize, latency: Latency) -> Self {
        Self {
            limit,
            callers,
            latency,
            seed: 0,
        }
    }
}

/// Deals loads to the rows of one round.
///
/// Every server under every load would take many minutes, so loads are dealt in rotation, and each
/// further round starts the rotation one place on.
#[derive(Debug)]
pub struct Matrix {
    pub(super) round: usize,
    pub(super) dealt: usize,
}

impl Matrix {
    /// The next load from `loads`, with a seed of its own.
    pub fn deal(&mut self, loads: &[Load]) -> Load {
        let mut load = loads[(self.dealt + self.round) % loads.len()].clone();
        load.seed = (self.round * 1000 + self.dealt) as u64;
        self.dealt += 1;
        load
    }
}

/// Someone who spends the quota out of the limiter's sight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rival {
    /// Spends half of the first window before the callers start, and no more.
    HalfOfFirstWindow,
    /// Asks for a fifth of the quota, at even intervals.
    SteadyFifth,
    /// Asks for a fifth of the quota, at random moments.
    RandomFifth,
}

/// What callers say that a call costs in tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stated {
    /// The true cost.
    Truly,
    /// Nothing.
    Not,
    /// Half the true cost.
    Half,
    /// Twice the true cost.
    Double,
    /// Anything from half to twice the true cost, call by call.
    Roughly,
}

/// What every row of a simulation must achieve.
#[derive(Clone, Copy, Debug)]
pub struct Goal {
    /// The highest percentage of calls that may be refused.
    pub max_refused: f64,
    /// How many periods pass before refusals count.
    pub grace: u32,
    /// The lowest percentage of the quota on offer that must be used, over the whole run.
    pub min_used: f64,
}
