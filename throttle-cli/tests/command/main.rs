//! The `throttle` command, run as a process.

mod attribute;
mod cases;
mod general;
mod live;
mod saved;
mod secrets;
mod store;
mod support;
