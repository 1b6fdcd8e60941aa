//! Servers that announce their limits, with the quota left to the callers alone.

use std::time::Duration;

use throttle_mock::Algorithm::{Aligned, FirstCall, SlidingCounter, SlidingLog, TokenBucket};
use throttle_mock::{Latency, Reset, ResetMeaning, Style, Window};
use throttle_tests::front::Front;
use throttle_tests::sim::{Goal, Load, Scenario, check};

use crate::servers::{
    BOTH, BOTH_EPOCH, EPOCH_RESET, EXACT, Knowledge, LOADS, MINUTE, PERIOD, PROMISE, RESET,
    each_server, one_window, styled, triple,
};

throttle_tests::test_each_front! {
    one_window_is_used_in_full,
    large_quotas_are_used_in_full,
    every_header_style_is_paced_alike,
    the_tightest_of_several_windows_binds,
    a_wrong_server_clock_costs_nothing,
    margins_stay_small_on_short_windows,
    a_sliding_window_counter_rarely_refuses,
}

fn one_window_is_used_in_full<F: Front>() {
    let exact = Knowledge {
        reset: Reset::ExactDelay,
        ..RESET
    };
    let knowledge = [RESET, EPOCH_RESET, exact, PERIOD, BOTH, BOTH_EPOCH];
    check::<F>(PROMISE, |matrix| {
        (0..3)
            .flat_map(|_| one_window(matrix, &EXACT, &knowledge, &LOADS))
            .collect()
    });
}

fn large_quotas_are_used_in_full<F: Front>() {
    let loads = [
        Load::new(1000, 64, Latency::FAR),
        Load::new(1000, 1000, Latency::LLM),
        Load::new(1000, 1, Latency::LAN),
    ];
    let servers = [
        (Aligned, ResetMeaning::WindowOver, EPOCH_RESET),
        (TokenBucket, ResetMeaning::Full, RESET),
        (FirstCall, ResetMeaning::WindowOver, BOTH),
        (SlidingLog, ResetMeaning::SlotFree, RESET),
    ];
    check::<F>(PROMISE, |matrix| {
        let rows = servers.map(|(algorithm, meaning, known)| {
            let load = matrix.deal(&loads);
            triple(
                &[Window::new(algorithm, load.limit, MINUTE)],
                meaning,
                known,
                load,
            )
        });
        rows.into()
    });
}

fn every_header_style_is_paced_alike<F: Front>() {
    let ietf = EXACT.map(|algorithm| {
        [
            (algorithm, Style::IetfDraft7),
            (algorithm, Style::IetfDraft8),
        ]
    });
    let vendors = [
        (FirstCall, Style::GitHub),
        (TokenBucket, Style::OpenAi),
        (TokenBucket, Style::Anthropic),
    ];
    check::<F>(PROMISE, |matrix| {
        let servers = ietf
            .as_flattened()
            .iter()
            .chain(&vendors)
            .flat_map(|server| [server; 2]);
        servers
            .map(|&(algorithm, style)| styled(algorithm, style, matrix.deal(&LOADS)))
            .collect()
    });
}

fn the_tightest_of_several_windows_binds<F: Front>() {
    // Each window is a period in seconds and a limit in tenths of the load's limit.
    let shapes: [(&str, &[(u64, u64)]); 3] = [
        ("1m+1h", &[(60, 10), (3600, 200)]),
        ("10s+1m", &[(10, 4), (60, 10)]),
        ("10s+1m+10m", &[(10, 5), (60, 10), (600, 60)]),
    ];
    let lists = [
        ("/", false),
        (",", true),
        (", ", false),
        ("/", true),
        (",", false),
    ];
    check::<F>(PROMISE, |matrix| {
        let mut lists = lists.iter().cycle();
        let mut rows = Vec::new();
        for (name, shape) in shapes {
            for ((algorithm, meaning, known), &(separator, one_reset)) in
                each_server(&EXACT, &[RESET, PERIOD, BOTH_EPOCH]).zip(&mut lists)
            {
                let load = matrix.deal(&LOADS);
                let window = |&(seconds, tenths)| {
                    Window::new(
                        algorithm,
                        load.limit * tenths / 10,
                        Duration::from_secs(seconds),
                    )
                };
                let windows: Vec<_> = shape.iter().map(window).collect();
                let resets = if one_reset { "one-reset" } else { "each-reset" };
                rows.push(triple(&windows, meaning, known, load).with(
                    &format!("{name} {separator:?} {resets}"),
                    |policy| {
                        policy.style(Style::Triple {
                            separator,
                            one_reset,
                        })
                    },
                ));
            }
        }
        rows
    });
}

fn a_wrong_server_clock_costs_nothing<F: Front>() {
    check::<F>(PROMISE, |matrix| {
        let mut rows = Vec::new();
        for skews in [[-90, 90, 1], [90, -90, -37]] {
            let servers = one_window(matrix, &EXACT, &[EPOCH_RESET, BOTH_EPOCH], &LOADS);
            let skewed = servers.into_iter().zip(skews.into_iter().cycle());
            rows.extend(
                skewed.map(|(row, skew)| {
                    row.with(&format!("skew={skew}s"), |policy| policy.skew(skew))
                }),
            );
        }
        rows
    });
}

fn margins_stay_small_on_short_windows<F: Front>() {
    let loads = [
        Load::new(30, 64, Latency::LAN),
        Load::new(10, 1, Latency::NEAR),
        Load::new(10, 1000, Latency::LAN),
        Load::new(30, 64, Latency::NEAR),
        Load::new(20, 8, Latency::LAN),
    ];
    let knowledge = [Reset::ExactDelay, Reset::ExactEpoch].map(|reset| {
        [false, true].map(|told_periods| Knowledge {
            reset,
            told_periods,
        })
    });
    check::<F>(
        Goal {
            min_used: 95.0,
            ..PROMISE
        },
        |matrix| {
            let mut rows = Vec::new();
            for period in [Duration::from_secs(2), Duration::from_secs(3)] {
                for (algorithm, meaning, known) in
                    each_server(&[Aligned, FirstCall], knowledge.as_flattened())
                {
                    let load = matrix.deal(&loads);
                    let row = triple(
                        &[Window::new(algorithm, load.limit, period)],
                        meaning,
                        known,
                        load,
                    );
                    rows.push(Scenario {
                        period,
                        periods: 60,
                        ..row.noting(&format!("{period:?}"))
                    });
                }
            }
            rows
        },
    );
}

fn a_sliding_window_counter_rarely_refuses<F: Front>() {
    let goal = Goal {
        max_refused: 1.0,
        grace: 0,
        min_used: 85.0,
    };
    let knowledge = [RESET, EPOCH_RESET, PERIOD, BOTH];
    check::<F>(goal, |matrix| {
        let rows = (0..6).flat_map(|_| one_window(matrix, &[SlidingCounter], &knowledge, &LOADS));
        let unhinted = |row: Scenario| row.with("no-hint", |policy| policy.retry_after(false));
        rows.enumerate()
            .map(|(i, row)| if i < 16 { row } else { unhinted(row) })
            .collect()
    });
}
