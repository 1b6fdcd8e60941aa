//! A detector's settings, and their checks.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName, StatusCode};

use super::name::{Family, Name};
use super::parsed::Parser;
use super::{Detector, Parsed, Profile};
use crate::ConfigError;
use crate::reading::{MAX_WINDOWS, is_period};

/// The settings of a [`Detector`]. Each is optional.
#[derive(Clone, Default)]
#[must_use]
pub struct DetectorBuilder {
    pub(super) layout: Layout,
    pub(super) parse_counts: Option<Parser>,
    pub(super) parse_resets: Option<Parser>,
    pub(super) default_window: Option<Duration>,
    pub(super) profiles: Vec<Profile>,
    pub(super) refusal_test: Option<Arc<RefusalTest>>,
}

type RefusalTest = dyn Fn(StatusCode, &HeaderMap) -> bool + Send + Sync;

impl DetectorBuilder {
    /// The period of each window, in the order that the headers list them. A period that the
    /// server states comes first, and a list of another length is left unread.
    pub fn windows(mut self, periods: impl IntoIterator<Item = Duration>) -> Self {
        self.layout.periods = periods.into_iter().collect();
        self
    }

    /// The header that gives the limit. Detected by default.
    pub fn limit_header(mut self, name: impl AsRef<str>) -> Self {
        self.layout.name(Layout::LIMIT, name.as_ref());
        self
    }

    /// The header that gives what is left. Detected by default.
    pub fn remaining_header(mut self, name: impl AsRef<str>) -> Self {
        self.layout.name(Layout::REMAINING, name.as_ref());
        self
    }

    /// The header that gives the reset. Detected by default.
    pub fn reset_header(mut self, name: impl AsRef<str>) -> Self {
        self.layout.name(Layout::RESET, name.as_ref());
        self
    }

    /// Reads a limit or remaining header as one count for each window. If it fails or panics,
    /// the header counts as malformed.
    pub fn parse_counts<F, R>(mut self, parse: F) -> Self
    where
        F: Fn(&str) -> R + Send + Sync + 'static,
        R: Parsed,
    {
        self.parse_counts = Some(Parser::new(parse));
        self
    }

    /// Reads a reset header as Unix times, one for each window or one for all. A number below
    /// 10⁹ is a delay in seconds. Defaults to the function given to
    /// [`parse_counts`](Self::parse_counts).
    pub fn parse_resets<F, R>(mut self, parse: F) -> Self
    where
        F: Fn(&str) -> R + Send + Sync + 'static,
        R: Parsed,
    {
        self.parse_resets = Some(Parser::new(parse));
        self
    }

    /// The period to assume for a window that has none. One hour by default.
    pub fn default_window(mut self, period: Duration) -> Self {
        self.default_window = Some(period);
        self
    }

    /// Adds a host's profile. The first that matches is used, in place of a built-in one.
    pub fn profile(mut self, profile: Profile) -> Self {
        self.profiles.push(profile);
        self
    }

    /// Also counts as a refusal any response for which `test` is true.
    pub fn refusal_test(
        mut self,
        test: impl Fn(StatusCode, &HeaderMap) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.refusal_test = Some(Arc::new(test));
        self
    }

    /// Makes the detector.
    ///
    /// # Errors
    ///
    /// If a header name or a profile's host is not valid, if a period is zero or above 400 days,
    /// or if there are more than 16 windows.
    pub fn build(self) -> Result<Detector, ConfigError> {
        self.layout.check()?;
        check_periods(self.default_window)?;
        for profile in &self.profiles {
            check_host(&profile.host)?;
            profile.layout.check()?;
            check_periods(profile.assumed.iter().map(|&(_, period)| period))?;
        }
        Ok(Detector { settings: self })
    }
}

impl fmt::Debug for DetectorBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DetectorBuilder")
            .field("layout", &self.layout)
            .field("default_window", &self.default_window)
            .field("profiles", &self.profiles)
            .finish_non_exhaustive()
    }
}

/// Where the user or a profile says that the counts are, and what periods they cover.
#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    pub(super) periods: Vec<Duration>,
    pub(super) names: [Option<Named>; 3],
    error: Option<ConfigError>,
}

impl Layout {
    pub(super) const LIMIT: usize = 0;
    pub(super) const REMAINING: usize = 1;
    pub(super) const RESET: usize = 2;

    pub(super) fn name(&mut self, which: usize, name: &str) {
        self.names[which] = name.parse().ok().map(Named::new);
        if self.names[which].is_none() {
            let setting = ["limit_header", "remaining_header", "reset_header"][which];
            self.error = Some(ConfigError::new(format!(
                "`{setting}` is {name:?}, which is not a header name: \
                 write the name alone, with no colon or spaces"
            )));
        }
    }

    fn check(&self) -> Result<(), ConfigError> {
        if let Some(error) = &self.error {
            return Err(error.clone());
        }
        if self.periods.len() > MAX_WINDOWS {
            return Err(ConfigError::new(format!(
                "{} windows were given: give at most {MAX_WINDOWS}",
                self.periods.len()
            )));
        }
        check_periods(self.periods.iter().copied())
    }
}

/// A header that was named, and what the grammars make of its name.
#[derive(Clone, Debug)]
pub(super) struct Named {
    pub(super) name: HeaderName,
    pub(super) family: Option<Family>,
    pub(super) millis: bool,
}

impl Named {
    fn new(name: HeaderName) -> Self {
        let meaning = Name::parse(name.as_str());
        Self {
            family: meaning.filter(|m| m.role.is_of_window()).map(|m| m.family),
            millis: meaning.is_some_and(|m| m.millis) || name.as_str().ends_with("-ms"),
            name,
        }
    }
}

fn check_periods(periods: impl IntoIterator<Item = Duration>) -> Result<(), ConfigError> {
    match periods.into_iter().find(|&period| !is_period(period)) {
        Some(period) => Err(ConfigError::new(format!(
            "a window's period is {period:?}: give one above zero and of at most 400 days"
        ))),
        None => Ok(()),
    }
}

fn check_host(host: &str) -> Result<(), ConfigError> {
    let has_port = host.contains(':') && !host.ends_with(']');
    if has_port || host.contains(['/', '*', '@', ' ']) {
        // The text is left out, since a URL can hold a password.
        return Err(ConfigError::new(
            "a profile's host is not valid: write `api.example.com`, `*.example.com` or `*`, \
             with no scheme, port or path",
        ));
    }
    Ok(())
}
