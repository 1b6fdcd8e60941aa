//! The rows that are known to fall short of their goal, why, and what they are held to instead.

use throttle_mock::{Algorithm, Latency, ResetMeaning};

use super::{Goal, Scenario};

/// The lesser goal of a row that cannot reach `goal`. `docs/figures.md` lists these too.
pub(super) fn lesser_goal(scenario: &Scenario, goal: Goal) -> Option<Goal> {
    let policy = &scenario.policy;
    let algorithm = policy.windows()[0].algorithm;

    let using = |used: f64| Goal {
        min_used: goal.min_used.min(used),
        ..goal
    };
    let slow = scenario.load.latency == Latency::LLM && scenario.tokens.is_none();
    let slides = algorithm == Algorithm::SlidingLog && policy.meaning() == ResetMeaning::Full;

    if slides && !scenario.told_periods && policy.windows().len() > 1 {
        // Each reset counts from the newest call, which hides the periods from a bare limiter.
        Some(using(if slow { 55.0 } else { 70.0 }))
    } else if slow {
        // Nothing shows when within a reply time of seconds the server counted a call, so each
        // period is that much longer, and news of a second consumer is that much older.
        Some(Goal {
            max_refused: goal.max_refused * 4.0,
            ..using(70.0)
        })
    } else if slides && !scenario.told_periods && scenario.load.latency == Latency::SLOW {
        // The same on a small scale, with a period that is only known rounded up.
        Some(using(95.0))
    } else if algorithm == Algorithm::TokenBucket
        && !policy.sends_each_reset()
        && goal.max_refused == 0.0
    {
        // With no reset of its own, a bucket looks like a fixed window, so it is drained once a period. That
        // keeps its rate, but leaves the refill of the last period, 1 in 31, unspent at the end.
        Some(using(95.0))
    } else {
        None
    }
}
