//! Picks rows, takes turns between their sides, and prints them.

use std::env;

/// What a figure should be.
#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// This or more.
    AtLeast(f64),
    /// This or less.
    AtMost(f64),
    /// It is only for information.
    None,
}

/// Whether the row's name holds one of the program's arguments, or there are none.
#[must_use]
pub fn wanted(name: &str) -> bool {
    let parts = || env::args().skip(1).filter(|part| !part.starts_with("--"));
    parts().next().is_none() || parts().any(|part| name.contains(&part))
}

/// Prints one figure, its goal and what it was worked out from.
pub fn row(name: &str, figure: f64, unit: &str, goal: Goal, detail: &str) {
    let judge = |met, sign, bound| format!("{} {sign} {bound}", if met { "ok  " } else { "MISS" });
    let verdict = match goal {
        Goal::AtLeast(bound) => judge(figure >= bound, ">=", bound),
        Goal::AtMost(bound) => judge(figure <= bound, "<=", bound),
        Goal::None => String::new(),
    };
    println!("{name:34}{figure:8.2} {unit:15}{verdict:13}{detail}");
}

/// Runs the sides in turn, and gives the lowest figure of each.
pub fn best_of<const N: usize>(rounds: u32, mut sides: [&mut dyn FnMut() -> f64; N]) -> [f64; N] {
    let mut best = [f64::INFINITY; N];
    for _ in 0..rounds {
        for (side, best) in sides.iter_mut().zip(&mut best) {
            *best = best.min(side());
        }
    }
    best
}
