//! Integration tests, one module for each subject.

mod adapters;
mod attribute;
mod real_servers;
mod recipes;
