//! Servers that announce nothing until they refuse.

use throttle_mock::{Latency, Style};
use throttle_tests::front::Front;
use throttle_tests::sim::{Goal, Load, check};

use crate::servers::{EXACT, styled};

throttle_tests::test_each_front! {
    the_rate_is_learned_from_retry_after,
    the_rate_is_learned_from_bare_refusals,
}

const LOADS: [Load; 5] = [
    Load::new(100, 64, Latency::FAR),
    Load::new(10, 64, Latency::NEAR),
    Load::new(100, 64, Latency::LLM),
    Load::new(300, 64, Latency::NEAR),
    Load::new(60, 64, Latency::LAN),
];

fn the_rate_is_learned_from_retry_after<F: Front>() {
    learns::<F>(true);
}

fn the_rate_is_learned_from_bare_refusals<F: Front>() {
    learns::<F>(false);
}

fn learns<F: Front>(retry_after: bool) {
    let goal = Goal {
        max_refused: 2.0,
        grace: 2,
        min_used: 85.0,
    };
    let hint = if retry_after {
        "Retry-After"
    } else {
        "no-hint"
    };
    check::<F>(goal, |matrix| {
        let algorithms = EXACT.into_iter().flat_map(|algorithm| [algorithm; 3]);
        let rows =
            algorithms.map(|algorithm| styled(algorithm, Style::Silent, matrix.deal(&LOADS)));
        rows.map(|row| row.with(hint, |policy| policy.retry_after(retry_after)))
            .collect()
    });
}
