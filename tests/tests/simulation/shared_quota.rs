//! A quota that the limiter does not have to itself.

use throttle_mock::Latency;
use throttle_tests::front::Front;
use throttle_tests::sim::{Goal, Load, Matrix, Rival, Scenario, check};

use crate::servers::{BOTH_EPOCH, EXACT, PERIOD, RESET, one_window};

throttle_tests::test_each_front! {
    an_unseen_consumer_causes_few_refusals,
    two_unscoped_functions_cause_few_refusals,
}

const GOAL: Goal = Goal {
    max_refused: 1.0,
    grace: 1,
    min_used: 0.0,
};

const LOADS: [Load; 7] = [
    Load::new(100, 64, Latency::FAR),
    Load::new(10, 8, Latency::FAR),
    Load::new(100, 2, Latency::NEAR),
    Load::new(100, 64, Latency::LLM),
    Load::new(30, 16, Latency::LAN),
    Load::new(100, 1000, Latency::SLOW),
    Load::new(60, 8, Latency::NEAR),
];

fn servers(matrix: &mut Matrix) -> impl Iterator<Item = Scenario> + use<> {
    one_window(matrix, &EXACT, &[RESET, PERIOD, BOTH_EPOCH], &LOADS).into_iter()
}

fn an_unseen_consumer_causes_few_refusals<F: Front>() {
    let against = |rival: Rival, row: Scenario| Scenario {
        rival: Some(rival),
        ..row.noting(&format!("{rival:?}"))
    };
    check::<F>(GOAL, |matrix| {
        let rivals = [Rival::SteadyFifth, Rival::RandomFifth].into_iter();
        rivals
            .flat_map(|rival| servers(matrix).map(move |row| against(rival, row)))
            .collect()
    });
}

fn two_unscoped_functions_cause_few_refusals<F: Front>() {
    check::<F>(GOAL, |matrix| {
        let rows = servers(matrix).chain(servers(matrix));
        rows.map(|row| Scenario {
            functions: 2,
            ..row
        })
        .collect()
    });
}
