//! A limiter's settings.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, StatusCode};

use super::{Inner, Limiter, OnMaxBlock, limits};
use crate::account::Rules;
use crate::account::time::span;
use crate::{ConfigError, Detector, DetectorBuilder, Parsed, Profile};

/// The settings of a [`Limiter`], under the names that the attribute uses.
///
/// ```
/// use throttle_runtime::{Duration, Limiter, OnMaxBlock};
///
/// let limiter = Limiter::builder()
///     .limits("60/1m, 5000/1h")
///     .max_block(Duration::from_secs(30))
///     .on_max_block(OnMaxBlock::Fail)
///     .build()?;
/// # Ok::<(), throttle_runtime::ConfigError>(())
/// ```
#[must_use]
pub struct LimiterBuilder {
    detector: DetectorBuilder,
    limits: String,
    max_block: Duration,
    on_max_block: OnMaxBlock,
    even_spacing: bool,
    retries: Option<u32>,
    store: Option<String>,
    #[cfg(feature = "store")]
    sharing: super::shared::Settings,
}

impl Default for LimiterBuilder {
    fn default() -> Self {
        Self {
            detector: Detector::builder(),
            limits: String::new(),
            max_block: Duration::from_mins(1),
            on_max_block: OnMaxBlock::Wait,
            even_spacing: false,
            retries: None,
            store: None,
            #[cfg(feature = "store")]
            sharing: super::shared::Settings::default(),
        }
    }
}

impl LimiterBuilder {
    /// The period of each window, in the order that the headers list them.
    pub fn windows(self, periods: impl IntoIterator<Item = Duration>) -> Self {
        self.detect(|detector| detector.windows(periods))
    }

    /// The header that gives the limits. Detected by default.
    pub fn limit_header(self, name: impl AsRef<str>) -> Self {
        self.detect(|detector| detector.limit_header(name))
    }

    /// The header that gives what is left. Detected by default.
    pub fn remaining_header(self, name: impl AsRef<str>) -> Self {
        self.detect(|detector| detector.remaining_header(name))
    }

    /// The header that gives the resets. Detected by default.
    pub fn reset_header(self, name: impl AsRef<str>) -> Self {
        self.detect(|detector| detector.reset_header(name))
    }

    /// Reads a limit or remaining header as a list of counts.
    pub fn parse_counts<F, R>(self, parse: F) -> Self
    where
        F: Fn(&str) -> R + Send + Sync + 'static,
        R: Parsed,
    {
        self.detect(|detector| detector.parse_counts(parse))
    }

    /// Reads a reset header as a list of Unix times. Falls back to a given `parse_counts`.
    pub fn parse_resets<F, R>(self, parse: F) -> Self
    where
        F: Fn(&str) -> R + Send + Sync + 'static,
        R: Parsed,
    {
        self.detect(|detector| detector.parse_resets(parse))
    }

    /// The period to assume where nothing gives one. One hour by default.
    pub fn default_window(self, period: Duration) -> Self {
        self.detect(|detector| detector.default_window(period))
    }

    /// Adds what is known of one host's headers.
    pub fn profile(self, profile: Profile) -> Self {
        self.detect(|detector| detector.profile(profile))
    }

    /// Recognises further responses as refusals.
    pub fn refusal_test(
        self,
        test: impl Fn(StatusCode, &HeaderMap) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.detect(|detector| detector.refusal_test(test))
    }

    /// Limits to keep until the server announces its own in the same dimension, such as
    /// `"60/1m, 5000/1h"` or `"90000 tokens/1m"`.
    pub fn limits(mut self, limits: impl AsRef<str>) -> Self {
        limits.as_ref().clone_into(&mut self.limits);
        self
    }

    /// The longest that a call blocks, queueing included, before `on_max_block` applies. One minute
    /// by default.
    pub fn max_block(mut self, longest: Duration) -> Self {
        self.max_block = longest;
        self
    }

    /// What a call does at `max_block`. It waits by default.
    pub fn on_max_block(mut self, action: OnMaxBlock) -> Self {
        self.on_max_block = action;
        self
    }

    /// Spreads calls evenly over each window. By default they go as soon as there is room.
    pub fn even_spacing(mut self, even: bool) -> Self {
        self.even_spacing = even;
        self
    }

    /// How often the middleware sends a refused request again. Three times by default.
    pub fn retries(mut self, times: u32) -> Self {
        self.retries = Some(times);
        self
    }

    /// Shares quotas through `"sqlite:PATH"` or `"redis://..."`. Memory by default.
    ///
    /// It needs the `sqlite` or `redis` feature. `rediss://` uses TLS, and
    /// `redis+cluster://HOST:PORT,HOST:PORT` names several nodes of a Cluster.
    pub fn store(mut self, url: impl AsRef<str>) -> Self {
        self.store = Some(url.as_ref().to_owned());
        self
    }

    /// Shares quotas through a store that is not named by a URL. It replaces any earlier `store`.
    #[cfg(feature = "store")]
    pub fn custom_store(mut self, store: impl crate::store::Store) -> Self {
        self.sharing.custom = Some(Box::new(store));
        self.store = None;
        self
    }

    /// How long the store may take to answer before it counts as down. One second by default.
    #[cfg(feature = "store")]
    pub fn store_timeout(mut self, longest: Duration) -> Self {
        self.sharing.timeout = longest;
        self
    }

    /// What calls do while the store is down. They are paced locally by default.
    #[cfg(feature = "store")]
    pub fn on_outage(mut self, action: super::OnOutage) -> Self {
        self.sharing.on_outage = action;
        self
    }

    /// The limiter, with accounts of its own, or those in its store.
    ///
    /// # Errors
    ///
    /// If a header name, a period, the limits or the store cannot be used. A store that is only
    /// down or locked is an outage, and no error.
    pub fn build(self) -> Result<Limiter, ConfigError> {
        self.build_with(false)
    }

    /// The limiter, with the accounts of [`Limiter::global`], or one connection for each store URL.
    pub(crate) fn build_global(self) -> Result<Limiter, ConfigError> {
        self.build_with(true)
    }

    fn build_with(self, global: bool) -> Result<Limiter, ConfigError> {
        #[cfg(not(feature = "store"))]
        if self.store.is_some() {
            return Err(ConfigError::new(
                "`store` needs the `sqlite` or `redis` feature: add it to the `features` of \
                 throttle-runtime in Cargo.toml",
            ));
        }
        let detector = self.detector.build()?;
        let rules = Rules {
            limits: limits::parse(&self.limits)?,
            default_window: span(detector.default_window()),
            max_gap: span(self.max_block),
            even_spacing: self.even_spacing,
        };
        let inner = Inner {
            #[cfg(feature = "store")]
            shared: self.sharing.open(self.store, global, &rules)?,
            detector,
            rules,
            max_block: span(self.max_block),
            on_max_block: self.on_max_block,
            retries: self.retries,
            table: if global {
                Arc::clone(&Limiter::global().inner.table)
            } else {
                Arc::default()
            },
        };
        Ok(Limiter {
            inner: Arc::new(inner),
        })
    }

    fn detect(mut self, set: impl FnOnce(DetectorBuilder) -> DetectorBuilder) -> Self {
        self.detector = set(self.detector);
        self
    }
}

/// Shows nothing, since a store's URL may hold a password.
impl std::fmt::Debug for LimiterBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LimiterBuilder").finish_non_exhaustive()
    }
}
