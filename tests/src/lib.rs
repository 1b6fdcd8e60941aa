//! What the test binaries and benchmarks share.

pub mod adapters;
#[cfg(doctest)]
mod docs;
pub mod front;
pub mod real_server;
pub mod replies;
pub mod sim;
pub mod stores;
pub mod wire;
