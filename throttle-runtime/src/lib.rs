//! Paces HTTP calls by the server's own rate-limit headers.

#![forbid(unsafe_code)]

mod dimension;
mod reading;

pub use dimension::Dimension;
pub use http;
pub use reading::{Reading, WindowReading};
pub use std::time::Duration;
