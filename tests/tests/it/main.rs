//! Integration tests, one module for each subject.

mod adapters;
mod attribute;
mod limiter;
mod memory;
mod real_servers;
mod recipes;
