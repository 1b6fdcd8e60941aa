//! A rate-limited API for the tests, benchmarks and examples.
//!
//! A [`Policy`] says what the API allows and how it says so. An [`Api`] applies it, as a pure model
//! that takes `now`. A [`Link`] reaches the model in process, on Tokio's clock, and a [`Server`]
//! serves it over HTTP on loopback. Every time is a `Duration` on the model's own clock.
//!
//! ```
//! use std::time::{Duration, SystemTime};
//! use throttle_mock::{Algorithm, Api, Call, Policy, Window};
//!
//! let minute = Duration::from_mins(1);
//! let policy = Policy::new([Window::new(Algorithm::Aligned, 1, minute)]);
//! let mut api = Api::new(policy, SystemTime::now());
//!
//! assert_eq!(api.handle(Duration::ZERO, Call::new("key")).status(), 200);
//! assert_eq!(api.handle(minute / 2, Call::new("key")).status(), 429);
//! assert_eq!(api.handle(minute, Call::new("key")).status(), 200);
//! ```

mod api;
mod call;
mod headers;
mod link;
mod meter;
mod policy;
mod quota;
mod server;

pub use api::{Api, Arrival, Tally, Verdict};
pub use call::Call;
pub use headers::{Reset, ResetMeaning, Style};
pub use link::{Latency, Link, Trip};
pub use policy::{Algorithm, Policy, Window};
pub use server::Server;

/// The dimension in which every call costs one unless it says otherwise.
pub const REQUESTS: &str = "requests";
/// The dimension of a language-model API.
pub const TOKENS: &str = "tokens";
