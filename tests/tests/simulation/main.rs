//! Callers against rate-limited servers in virtual time, through each front end.
//!
//! `throttle_tests::sim` lists the variables that pick rows and add seeds.

mod announced;
mod disturbed;
mod harness;
mod servers;
mod shared_quota;
mod silent;
mod tokens;
