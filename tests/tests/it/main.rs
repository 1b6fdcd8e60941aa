//! Integration tests, one module for each subject.

mod real_servers;
