//! Integration tests, one module for each subject.

mod adapters;
mod attribute;
mod limiter;
mod real_servers;
mod recipes;
