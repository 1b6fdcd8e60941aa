//! The speed and scale benchmarks, each figure beside its goal.
//!
//! ```sh
//! cargo bench --manifest-path tests/benches/speed/Cargo.toml             # every row
//! cargo bench --manifest-path tests/benches/speed/Cargo.toml -- warm     # rows whose name holds "warm"
//! ```
//!
//! # Method
//!
//! There are two programs. `time` runs on the system allocator, and `weight` on one that counts, so
//! counting slows nothing that is timed. Bytes are those asked for, without the allocator's overhead.
//!
//! The sides of a ratio take turns for many short rounds and each keeps its best, so that a busy
//! spell on the machine spoils neither.
//!
//! A round of warm calls takes a new 40-byte key and replies whose counts fall with each call. The
//! first calls are not measured. Replies are built, and dropped, between measured batches of 16, so
//! they are as fresh in the cache as one that was just received. Each batch includes one reading of
//! the clock, about 2 ns a call on every side.
//!
//! The baseline is a keyed governor limiter with its default features, asked through
//! `until_key_ready` with a borrowed key, and then `rate_limits::RateLimit::new` on the same reply.
//! It is not charged for acting on what it parsed. Where it cannot read the headers, the row says
//! so and has no goal.
//!
//! The middleware's and the layer's figures are what they add to the same client without a limiter.
//! Nothing reaches a socket.

pub mod callers;
#[path = "../../../src/replies.rs"]
pub mod replies;
pub mod report;
