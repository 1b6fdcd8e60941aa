//! What the test binaries and benchmarks share.

pub mod adapters;
#[cfg(doctest)]
mod docs;
pub mod front;
pub mod real_server;
pub mod sim;
pub mod stores;
pub mod wire;

#[cfg(doctest)]
#[doc = include_str!("../../docs/attribute.md")]
mod attribute_page {}
