//! Seeded simulations of callers and a rate-limited server, in virtual time.
//!
//! | Variable | Effect |
//! |---|---|
//! | `SIM_ROWS` | runs only the rows whose name holds each of these comma-separated strings |
//! | `SIM_SEEDS` | runs this many rounds (default 1), each with other seeds and other loads |
//! | `SIM_TRACE` | prints what each row's calls came to, period by period, or with `calls` one by one |
//!
//! Without either of the first two, the `Limiter` plays every row and the other front ends a
//! sample. With `--nocapture`, every row's figures are printed.

mod report;
mod run;
mod scenario;
mod shortfall;

pub use report::check;
pub use scenario::{Goal, Load, Matrix, Rival, Scenario, Stated};
