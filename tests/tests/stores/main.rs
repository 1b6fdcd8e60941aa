//! Stores. They keep real time, so these tests use waits of an hour, or of a few seconds.

mod attribute;
mod conformance;
mod fixtures;
mod outages;
mod processes;
mod redis;
mod rejoining;
mod sqlite;
mod support;
mod urls;
