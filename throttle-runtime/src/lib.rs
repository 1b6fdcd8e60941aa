//! Paces HTTP calls by the server's own rate-limit headers.

#![forbid(unsafe_code)]

mod config_error;
mod detect;
mod dimension;
mod reading;

pub use config_error::ConfigError;
pub use detect::{Detector, DetectorBuilder, Parsed, Profile};
pub use dimension::Dimension;
pub use http;
pub use reading::{Confidence, Reading, WindowReading};
pub use std::time::Duration;
