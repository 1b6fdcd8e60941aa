//! What a limiter knows, as values.

use std::time::Duration;

use crate::{Confidence, Dimension, IdentityDigest};

/// One account, as [`Limiter::status`](crate::Limiter::status) finds it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// The account's scope.
    pub scope: String,
    /// The digest of the account's identity.
    pub identity: IdentityDigest,
    /// Every window that is known.
    pub windows: Vec<WindowStatus>,
    /// How much longer the account is paused.
    pub paused_for: Option<Duration>,
    /// The callers that are waiting, in this process.
    pub waiting: usize,
}

/// One window of an account.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct WindowStatus {
    /// What the window counts.
    pub dimension: Dimension,
    /// How much it allows in one period, if that was stated.
    pub limit: Option<u64>,
    /// How much is left, after the calls in flight.
    pub remaining: u64,
    /// The length of the window.
    pub period: Duration,
    /// The time until more is allowed, or until a token bucket is full, if that is known.
    pub reset_in: Option<Duration>,
    /// How the period is known.
    pub confidence: Confidence,
}
