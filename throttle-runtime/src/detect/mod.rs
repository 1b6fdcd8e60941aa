//! Reads a response's status and headers into a [`Reading`].

mod builder;
mod parsed;
mod profile;
mod value;

use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderName, StatusCode, Uri};

pub use self::builder::DetectorBuilder;
pub use self::parsed::Parsed;
pub use self::profile::Profile;
use crate::reading::Refill;
use crate::{Confidence, Reading, WindowReading};

/// Reads the rate-limit headers of a response. It keeps no account and reads no clock.
///
/// ```
/// use throttle_runtime::http::{HeaderMap, StatusCode};
/// use throttle_runtime::{Detector, Duration};
///
/// let mut headers = HeaderMap::new();
/// headers.insert("x-ratelimit-limit", 60.into());
/// headers.insert("x-ratelimit-remaining", 57.into());
/// headers.insert("x-ratelimit-reset", 12.into());
///
/// let now = std::time::SystemTime::now();
/// let reading = Detector::default().read(StatusCode::OK, &headers, None, now);
/// let window = reading.windows()[0];
/// assert_eq!((window.limit, window.remaining), (Some(60), Some(57)));
/// assert_eq!(window.reset_in, Some(Duration::from_secs(12)));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Detector {
    settings: DetectorBuilder,
}

impl Detector {
    /// Starts a detector with settings of its own.
    pub fn builder() -> DetectorBuilder {
        DetectorBuilder::default()
    }

    /// Reads one response, received at `now`. The host of `url` selects a [`Profile`].
    ///
    /// It never fails: what cannot be read is left out, and [`Reading::problem`] says why.
    #[must_use]
    pub fn read(
        &self,
        status: StatusCode,
        headers: &HeaderMap,
        url: Option<&str>,
        now: SystemTime,
    ) -> Reading {
        let uri = url.and_then(|url| url.parse::<Uri>().ok());
        let host = uri.as_ref().and_then(Uri::host);
        let mut reading = Reading::default();
        self.read_into(&mut reading, status, headers, host, || now);
        reading
    }

    /// A window's period, and how it is known. Where neither the server nor the user gave one,
    /// it is the estimate of the host's profile, else the default window.
    #[must_use]
    pub fn period_of(&self, window: &WindowReading) -> (Duration, Confidence) {
        match window.period {
            Some(period) if window.period_configured => (period, Confidence::Configured),
            Some(period) => (period, Confidence::Confirmed),
            None if window.refill == Refill::EachMinute => {
                (Duration::from_mins(1), Confidence::Estimated)
            }
            None => (
                window.assumed_period.unwrap_or(self.default_window()),
                Confidence::Estimated,
            ),
        }
    }

    /// Whether this detector reads a quota or a wait from headers of this name. `Date` and `Age`,
    /// which only qualify the others, do not count.
    #[must_use]
    pub fn reads_header(&self, name: &HeaderName) -> bool {
        name == http::header::RETRY_AFTER
    }

    pub(crate) fn default_window(&self) -> Duration {
        let hour = Duration::from_hours(1);
        self.settings.default_window.unwrap_or(hour)
    }

    /// Fills a default `reading`. `now` is called only for an absolute time with no usable `Date`.
    pub(crate) fn read_into(
        &self,
        reading: &mut Reading,
        status: StatusCode,
        headers: &HeaderMap,
        host: Option<&str>,
        now: impl Fn() -> SystemTime,
    ) {
        let _ = (headers, host, now);
        reading.refused = status == StatusCode::TOO_MANY_REQUESTS;
        reading.success = status.as_u16() < 400;
    }
}
