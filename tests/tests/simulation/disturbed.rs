//! Runs in which something happens: a late start, a new limit, cancellations, an outage.

use std::time::Duration;

use throttle_tests::front::Front;
use throttle_tests::sim::{Matrix, Rival, Scenario, check};

use crate::servers::{BOTH_EPOCH, EXACT, LOADS, MINUTE, PERIOD, PROMISE, RESET, one_window};

throttle_tests::test_each_front! {
    a_half_spent_first_window_is_not_overdrawn,
    a_raised_limit_is_taken_up,
    a_cut_limit_is_kept_once_announced,
    cancellations_waste_nothing,
    free_calls_waste_nothing,
    pacing_resumes_after_an_outage,
}

fn servers(matrix: &mut Matrix) -> impl Iterator<Item = Scenario> + use<> {
    one_window(matrix, &EXACT, &[RESET, PERIOD, BOTH_EPOCH], &LOADS).into_iter()
}

fn a_half_spent_first_window_is_not_overdrawn<F: Front>() {
    let rival = Some(Rival::HalfOfFirstWindow);
    check::<F>(PROMISE, |matrix| {
        servers(matrix)
            .map(|row| Scenario { rival, ..row })
            .collect()
    });
}

fn a_raised_limit_is_taken_up<F: Front>() {
    // The limit rises as a window starts: a caller that is rightly silent could not hear of quota
    // added to a spent window.
    let raise = |row: Scenario| {
        let limit = row.load.limit * 3 / 2;
        row.with("raised", |policy| {
            policy.change_limit(MINUTE * 10, 0, limit)
        })
    };
    check::<F>(PROMISE, |matrix| servers(matrix).map(raise).collect());
}

fn a_cut_limit_is_kept_once_announced<F: Front>() {
    let cut = |row: Scenario, at: Duration| {
        let limit = row.load.limit / 2;
        let row = row.with(&format!("cut@{at:?}"), |policy| {
            policy.change_limit(at, 0, limit)
        });
        Scenario {
            cut: Some(at),
            ..row
        }
    };
    check::<F>(PROMISE, |matrix| {
        let times = [MINUTE * 10, MINUTE * 10 + Duration::from_secs(25)];
        times
            .iter()
            .flat_map(|&at| servers(matrix).map(move |row| cut(row, at)))
            .collect()
    });
}

fn cancellations_waste_nothing<F: Front>() {
    let cancel_one_in = Some(5);
    check::<F>(PROMISE, |matrix| {
        servers(matrix)
            .map(|row| Scenario {
                cancel_one_in,
                ..row
            })
            .collect()
    });
}

fn free_calls_waste_nothing<F: Front>() {
    let free_one_in = Some(5);
    check::<F>(PROMISE, |matrix| {
        servers(matrix)
            .map(|row| Scenario { free_one_in, ..row })
            .collect()
    });
}

fn pacing_resumes_after_an_outage<F: Front>() {
    let span = MINUTE * 19 / 2..MINUTE * 12;
    check::<F>(PROMISE, |matrix| {
        let rows = servers(matrix).chain(servers(matrix)).enumerate();
        rows.map(|(i, row)| {
            // Thirty windows are left on offer.
            let row = Scenario { periods: 32, ..row };
            match i % 3 {
                0 => row.with("503+Retry-After", |policy| policy.outage(span.clone())),
                1 => row.with("503", |policy| {
                    policy.outage(span.clone()).retry_after(false)
                }),
                _ => Scenario {
                    broken: span.clone(),
                    ..row.noting("timeouts")
                },
            }
        })
        .collect()
    });
}
