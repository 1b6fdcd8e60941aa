//! Language-model servers on which tokens bind before requests do.

use throttle_mock::Algorithm::TokenBucket;
use throttle_mock::{Latency, Policy, Style, TOKENS, Window};
use throttle_tests::front::Front;
use throttle_tests::sim::{Goal, Load, Matrix, Scenario, Stated, check};

use crate::servers::{MINUTE, PROMISE};

throttle_tests::test_each_front! {
    true_costs_use_every_token,
    unstated_costs_are_learned,
    costs_off_by_a_factor_of_two_are_corrected,
}

const INEXACT: Goal = Goal {
    max_refused: 1.0,
    grace: 0,
    min_used: 90.0,
};

/// A call costs about 2,000 tokens, so these allow from 15 to 200 calls a minute.
const LOADS: [Load; 5] = [
    Load::new(30_000, 64, Latency::LLM),
    Load::new(200_000, 64, Latency::LLM),
    Load::new(90_000, 64, Latency::FAR),
    Load::new(400_000, 64, Latency::SLOW),
    Load::new(40_000, 64, Latency::NEAR),
];

fn true_costs_use_every_token<F: Front>() {
    check::<F>(PROMISE, |matrix| {
        [Style::OpenAi, Style::Anthropic]
            .into_iter()
            .flat_map(|style| rows(matrix, style, Stated::Truly))
            .collect()
    });
}

fn unstated_costs_are_learned<F: Front>() {
    check::<F>(INEXACT, |matrix| rows(matrix, Style::OpenAi, Stated::Not));
}

fn costs_off_by_a_factor_of_two_are_corrected<F: Front>() {
    check::<F>(INEXACT, |matrix| {
        let errors = [Stated::Half, Stated::Double, Stated::Roughly].into_iter();
        errors
            .flat_map(|stated| rows(matrix, Style::OpenAi, stated))
            .collect()
    });
}

fn rows(matrix: &mut Matrix, style: Style, stated: Stated) -> Vec<Scenario> {
    let row = |load: Load| {
        let windows = [
            Window::new(TokenBucket, 500, MINUTE),
            Window::new(TokenBucket, load.limit, MINUTE).counting(TOKENS),
        ];
        let label = format!("{style:?} stated={stated:?}");
        Scenario {
            tokens: Some(stated),
            ..Scenario::new(label, Policy::new(windows).style(style), load)
        }
    };
    LOADS.iter().map(|_| row(matrix.deal(&LOADS))).collect()
}
