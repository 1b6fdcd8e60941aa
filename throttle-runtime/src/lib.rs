//! Paces calls to a rate-limited HTTP API by the server's own rate-limit headers, per API key.
//!
//! ```
//! use throttle_runtime::throttle;
//!
//! #[throttle(identity = api_key)]
//! async fn fetch(client: &reqwest::Client, api_key: &str, url: &str) -> reqwest::Result<reqwest::Response> {
//!     client.get(url).bearer_auth(api_key).send().await
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | pace a function | [`#[throttle]`](throttle), with [`throttled!`] if it does not return the response |
//! | pace calls by hand, or see and set quotas | [`Limiter`] |
//! | see what a response says | [`Detector`] |
//!
//! | Feature | Adds |
//! |---|---|
//! | `reqwest` (default), `blocking`, `ureq` | those clients' responses and errors |
//! | `middleware` | [`Limiter`] as `reqwest-middleware` middleware, with retries |
//! | `tower` | [`Limiter`] as a tower layer |
//! | `sqlite`, `redis` | quotas that are shared between processes, and kept across restarts |
//! | `store` | the trait for a store of your own |
//! | `metrics` | calls, waits, refusals and remaining quota through the `metrics` facade |

#![forbid(unsafe_code)]

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;
mod account;
#[cfg(any(feature = "middleware", feature = "tower"))]
mod adapters;
mod config_error;
mod detect;
mod dimension;
mod error;
mod identity;
mod limiter;
mod reading;
mod response;
mod status;
#[cfg(feature = "store")]
pub mod store;
#[cfg(feature = "metrics")]
mod telemetry;

pub use __private::units::DurationUnits;
#[cfg(any(feature = "middleware", feature = "tower"))]
pub use adapters::RequestOptions;
#[cfg(feature = "tower")]
pub use adapters::tower;
pub use config_error::ConfigError;
pub use detect::{Detector, DetectorBuilder, Parsed, Profile};
pub use dimension::Dimension;
pub use error::{Reason, SetLimitError, StoreError, ThrottleError};
pub use http;
pub use identity::{Identity, IdentityDigest, IdentityHasher};
#[cfg(feature = "store")]
pub use limiter::OnOutage;
pub use limiter::{Amount, Call, Limiter, LimiterBuilder, OnMaxBlock, Pending, Permit, Settled};
pub use reading::{Confidence, Reading, WindowReading};
pub use response::HttpResponse;
pub use status::{Status, WindowStatus};
pub use std::time::Duration;
#[doc = include_str!("private/throttle.md")]
pub use throttle_macros::throttle;
