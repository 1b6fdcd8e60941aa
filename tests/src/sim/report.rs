//! Runs a table of scenarios and holds each to the goal.

use std::env;
use std::fmt::{self, Write};

use throttle_mock::{Tally, Trip, Verdict};

use super::run::{RIVAL_ROUTE, Record, run};
use super::shortfall::lesser_goal;
use super::{Goal, Matrix, Scenario};
use crate::front::Front;

/// Runs the rows through the front end `F` and prints the figures.
///
/// # Panics
///
/// After the last row, with a table of those that missed the goal or never settled.
#[track_caller]
pub fn check<F: Front>(goal: Goal, rows: impl Fn(&mut Matrix) -> Vec<Scenario>) {
    let rounds = env::var("SIM_SEEDS").map_or(1, |rounds| {
        rounds.parse().expect("SIM_SEEDS should be a number")
    });
    let wanted = env::var("SIM_ROWS").unwrap_or_default();
    let quick = wanted.is_empty() && env::var_os("SIM_SEEDS").is_none();
    let rows: Vec<_> = (0..rounds)
        .flat_map(|round| rows(&mut Matrix { round, dealt: 0 }))
        .step_by(if quick { F::SAMPLE } else { 1 })
        .filter(|scenario| wanted.split(',').all(|part| scenario.name().contains(part)))
        .map(|scenario| Row {
            name: scenario.name(),
            lesser_goal: lesser_goal(&scenario, goal),
            figures: run::<F>(&scenario).map(|record| Figures::of(&scenario, &record, goal)),
        })
        .collect();
    assert!(
        !rows.is_empty() || !wanted.is_empty(),
        "there were no rows to run"
    );

    let misses: Vec<_> = rows.iter().filter(|row| !row.passes(goal)).collect();
    let (lesser, full): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.lesser_goal.is_some());
    println!(
        "\n{}\n{}worst of {}; held to less, worst of {}; {} missed",
        std::thread::current().name().unwrap_or_default(),
        table(&rows, goal),
        worst(&full),
        worst(&lesser),
        misses.len(),
    );
    assert!(
        misses.is_empty(),
        "{} of {} rows missed the goal of {goal}\n{}",
        misses.len(),
        rows.len(),
        table(misses.iter().copied(), goal),
    );
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at most {}% refused", self.max_refused)?;
        if self.grace > 0 {
            write!(f, " after window {}", self.grace)?;
        }
        write!(f, " and at least {}% used", self.min_used)
    }
}

struct Row {
    name: String,
    lesser_goal: Option<Goal>,
    figures: Result<Figures, String>,
}

impl Row {
    fn passes(&self, goal: Goal) -> bool {
        self.meets(self.lesser_goal.unwrap_or(goal))
    }

    fn meets(&self, goal: Goal) -> bool {
        self.figures.as_ref().is_ok_and(|figures| {
            figures.counted.percent_refused() <= goal.max_refused && figures.used >= goal.min_used
        })
    }
}

struct Figures {
    /// All of the callers' calls.
    all: Tally,
    /// Without those that the goal excuses.
    counted: Tally,
    /// The percentage used of what the rival left.
    used: f64,
    trace: String,
}

impl Figures {
    fn of(scenario: &Scenario, record: &Record, goal: Goal) -> Self {
        let tally = |keep: &dyn Fn(&Trip) -> bool| {
            let kept = record.trips.iter().filter(|trip| keep(trip));
            Tally::of(kept.map(|trip| &trip.arrival), record.dimension)
        };
        let ours = |trip: &Trip| trip.arrival.call.route != RIVAL_ROUTE;
        let excused = |trip: &Trip| {
            let unannounced = |cut| trip.arrival.at >= cut && trip.news < Some(cut);
            trip.arrival.at < record.start + scenario.period * goal.grace
                || trip.arrival.verdict == Verdict::Refused && scenario.cut.is_some_and(unannounced)
        };
        let all = tally(&ours);
        let left = record
            .offered
            .saturating_sub(tally(&|trip| !ours(trip)).spent);

        let mut trace = String::new();
        if env::var_os("SIM_TRACE").is_some_and(|detail| detail == "calls") {
            for Trip { sent, arrival, .. } in &record.trips {
                let (call, verdict) = (&arrival.call, arrival.verdict);
                let cost = call.cost_in(record.dimension);
                let _ = writeln!(
                    trace,
                    "{sent:>14.3?} {:.3?} {} {cost} {verdict:?}",
                    arrival.at, call.route
                );
            }
        } else if env::var_os("SIM_TRACE").is_some() {
            for period in 0..scenario.periods {
                let span = scenario.period * period..scenario.period * (period + 1);
                let within = |trip: &Trip| ours(trip) && span.contains(&trip.arrival.at);
                let times = || {
                    record
                        .trips
                        .iter()
                        .filter(|trip| within(trip))
                        .map(|trip| trip.arrival.at)
                };
                let (first, last) = (
                    times().min().unwrap_or_default(),
                    times().max().unwrap_or_default(),
                );
                let _ = writeln!(
                    trace,
                    "{period:>14}: {:?} from {first:?} to {last:?}",
                    tally(&within)
                );
            }
        }
        Self {
            all,
            counted: tally(&|trip| ours(trip) && !excused(trip)),
            used: all.percent_used(left),
            trace,
        }
    }
}

fn worst(rows: &[&Row]) -> String {
    let figures = || rows.iter().filter_map(|row| row.figures.as_ref().ok());
    let refused = figures()
        .map(|row| row.counted.percent_refused())
        .fold(0.0, f64::max);
    match figures().map(|row| row.used).reduce(f64::min) {
        Some(used) => format!(
            "{} rows: {refused:.2}% refused, {used:.1}% used",
            rows.len()
        ),
        None => "0 rows".to_owned(),
    }
}

fn table<'a>(rows: impl IntoIterator<Item = &'a Row>, goal: Goal) -> String {
    let mut table = String::from("     accepted refused  counted against     used  row\n");
    for row in rows {
        let mark = match (row.passes(goal), row.meets(goal)) {
            (false, _) => "MISS",
            (true, false) => "less",
            (true, true) => "",
        };
        let _ = match &row.figures {
            Ok(Figures {
                all,
                counted,
                used,
                trace,
            }) => write!(
                table,
                "{mark:4} {:8} {:7} {:7} {:7.2}% {used:7.1}%  {}\n{trace}",
                all.accepted,
                all.refused,
                counted.refused,
                counted.percent_refused(),
                row.name,
            ),
            Err(why) => writeln!(
                table,
                "{mark:4} {:42}  {}: {why}",
                "did not settle", row.name
            ),
        };
    }
    table
}
