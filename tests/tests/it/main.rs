//! Integration tests, one module for each subject.

mod adapters;
mod real_servers;
