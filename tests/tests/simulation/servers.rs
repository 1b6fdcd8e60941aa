//! The servers and loads that the simulations draw on.

use std::time::Duration;

use throttle_mock::Algorithm::{self, Aligned, FirstCall, SlidingLog, TokenBucket};
use throttle_mock::{Latency, Policy, Reset, ResetMeaning, Style, Window};
use throttle_tests::sim::{Goal, Load, Matrix, Scenario};

pub const MINUTE: Duration = Duration::from_mins(1);

/// No refusals, and the whole quota.
pub const PROMISE: Goal = Goal {
    max_refused: 0.0,
    grace: 0,
    min_used: 97.0,
};

/// The algorithms whose `remaining` can be taken at its word.
pub const EXACT: [Algorithm; 4] = [Aligned, FirstCall, SlidingLog, TokenBucket];

/// Their number is prime, so that rotation pairs every load with every kind of row. Small limits
/// are the most common because they are both the hardest and the quickest.
pub const LOADS: [Load; 11] = [
    Load::new(10, 1, Latency::FAR),
    Load::new(100, 64, Latency::FAR),
    Load::new(10, 64, Latency::LAN),
    Load::new(100, 1, Latency::NEAR),
    Load::new(10, 1000, Latency::FAR),
    Load::new(100, 64, Latency::LLM),
    Load::new(10, 8, Latency::SLOW),
    Load::new(100, 1000, Latency::SLOW),
    Load::new(10, 8, Latency::LLM),
    Load::new(30, 4, Latency::NEAR),
    Load::new(60, 16, Latency::LAN),
];

/// What the limiter can know about when quota comes back.
#[derive(Clone, Copy)]
pub struct Knowledge {
    pub reset: Reset,
    pub told_periods: bool,
}

pub const RESET: Knowledge = Knowledge {
    reset: Reset::Delay,
    told_periods: false,
};
pub const EPOCH_RESET: Knowledge = Knowledge {
    reset: Reset::Epoch,
    told_periods: false,
};
pub const PERIOD: Knowledge = Knowledge {
    reset: Reset::Absent,
    told_periods: true,
};
pub const BOTH: Knowledge = Knowledge {
    reset: Reset::Delay,
    told_periods: true,
};
pub const BOTH_EPOCH: Knowledge = Knowledge {
    reset: Reset::Epoch,
    told_periods: true,
};

/// A server that announces these windows in the triple.
pub fn triple(windows: &[Window], meaning: ResetMeaning, known: Knowledge, load: Load) -> Scenario {
    let label = match (windows[0].algorithm, known.reset) {
        (algorithm, Reset::Absent) => format!("{algorithm:?} NoReset"),
        (algorithm @ (SlidingLog | TokenBucket), reset) => {
            format!("{algorithm:?} {reset:?} {meaning:?}")
        }
        (algorithm, reset) => format!("{algorithm:?} {reset:?}"),
    };
    let policy = Policy::new(windows.iter().copied())
        .reset(known.reset)
        .reset_meaning(meaning);
    Scenario {
        told_periods: known.told_periods,
        ..Scenario::new(label, policy, load)
    }
}

/// A server with one window of a minute, in another style.
pub fn styled(algorithm: Algorithm, style: Style, load: Load) -> Scenario {
    let policy = Policy::new([Window::new(algorithm, load.limit, MINUTE)]).style(style);
    Scenario::new(format!("{algorithm:?} {style:?}"), policy, load)
}

/// What a reset can mean under this algorithm.
pub fn meanings(algorithm: Algorithm) -> &'static [ResetMeaning] {
    match algorithm {
        SlidingLog | TokenBucket => &[ResetMeaning::SlotFree, ResetMeaning::Full],
        _ => &[ResetMeaning::WindowOver],
    }
}

/// One window of a minute: a row for each algorithm, meaning of its reset and kind of knowledge.
pub fn one_window(
    matrix: &mut Matrix,
    algorithms: &[Algorithm],
    knowledge: &[Knowledge],
    loads: &[Load],
) -> Vec<Scenario> {
    each_server(algorithms, knowledge)
        .map(|(algorithm, meaning, known)| {
            let load = matrix.deal(loads);
            triple(
                &[Window::new(algorithm, load.limit, MINUTE)],
                meaning,
                known,
                load,
            )
        })
        .collect()
}

/// Each combination that makes a different server.
pub fn each_server(
    algorithms: &[Algorithm],
    knowledge: &[Knowledge],
) -> impl Iterator<Item = (Algorithm, ResetMeaning, Knowledge)> {
    algorithms.iter().flat_map(move |&algorithm| {
        knowledge.iter().flat_map(move |&known| {
            let all = meanings(algorithm);
            let distinct = if known.reset == Reset::Absent {
                &all[..1]
            } else {
                all
            };
            distinct
                .iter()
                .map(move |&meaning| (algorithm, meaning, known))
        })
    })
}
