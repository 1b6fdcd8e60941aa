//! Reads a response's status and headers into a [`Reading`].
//!
//! `gather` sorts the headers into families by `name`. A `pass` turns each family into windows,
//! through `lists` and `fields`. `merge` joins those that were stated twice, and `refusal` decides
//! what the status means.

mod builder;
mod counts;
mod duration;
mod fields;
mod gather;
mod lists;
mod memo;
mod merge;
mod name;
mod parsed;
mod pass;
mod problem;
mod profile;
mod refusal;
mod time;
mod value;
mod words;

use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderName, StatusCode, Uri};

pub use self::builder::DetectorBuilder;
use self::gather::Gathered;
use self::name::{Family, Name, Role};
pub use self::parsed::Parsed;
use self::pass::Pass;
pub use self::profile::Profile;
use self::time::Clock;
#[cfg(any(feature = "middleware", feature = "tower"))]
pub(crate) use self::value::Digest;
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
        let profiles = self.settings.profiles.iter().map(|profile| &profile.layout);
        let mut layouts = profiles.chain([&self.settings.layout]);
        layouts.any(|layout| {
            layout
                .names
                .iter()
                .flatten()
                .any(|named| named.name == name)
        }) || Name::parse(name.as_str()).is_some_and(|n| !matches!(n.role, Role::Date | Role::Age))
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
        self.read_with(reading, status, headers, host, &now);
    }

    /// Not generic, so it is compiled once, here.
    fn read_with(
        &self,
        reading: &mut Reading,
        status: StatusCode,
        headers: &HeaderMap,
        host: Option<&str>,
        now: &dyn Fn() -> SystemTime,
    ) {
        let settings = &self.settings;
        let profile = Profile::find(&settings.profiles, host);
        let mut named = settings.layout.names.each_ref().map(Option::as_ref);
        if let Some(profile) = profile {
            for (own, given) in named.iter_mut().zip(&profile.layout.names) {
                *own = own.or(given.as_ref());
            }
        }
        let mut gathered = Gathered::new();
        gathered.collect(headers, &named);

        let ages = gathered.lines(&gathered.general, Role::Age);
        let age = |line: &&[u8]| value::split(line, |b| b == b',').find_map(value::decimal);
        reading.cached = ages.iter().filter_map(age).any(|age| age.as_secs() > 0);
        reading.success = status.as_u16() < 400;
        reading.problem = gathered.problem;

        let mut pass = Pass {
            reading,
            gathered: &gathered,
            clock: Clock::new(gathered.lines(&gathered.general, Role::Date), now),
            settings,
            profile,
            family: &Family::PLAIN,
            first: 0,
            stray_reset: None,
            unpaired: None,
        };
        if !pass.reading.cached {
            pass.read_groups();
            pass.merge();
        }
        pass.read_refusal(status, headers);
        pass.reading.date = pass.clock.date_used();
    }
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use super::*;

    fn read(host: Option<&str>, lines: &[&str]) -> Reading {
        let lines = lines.iter().map(|line| line.split_once(": ").unwrap());
        let headers = lines.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let (detector, mut reading) = (Detector::default(), Reading::default());
        let now = || -> SystemTime { panic!("the clock was read") };
        let headers: Vec<(HeaderName, _)> = headers.collect();
        detector.read_into(
            &mut reading,
            StatusCode::OK,
            &headers.into_iter().collect(),
            host,
            now,
        );
        reading
    }

    #[test]
    fn a_time_is_measured_against_date_without_reading_the_clock() {
        let date = httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(1_767_225_601));
        let date = format!("date: {date}");
        let with_reset = |reset| read(None, &[&date, "ratelimit-remaining: 1", reset]);

        let absolute = with_reset("ratelimit-reset: 1767225661");
        let form = absolute.windows[0].reset_form;
        assert_eq!(absolute.date, Some(1_767_225_601));
        assert!(form.from_date && form.whole_seconds);

        let relative = with_reset("ratelimit-reset: 1.5");
        let form = relative.windows[0].reset_form;
        assert_eq!(relative.date, None);
        assert!(!form.from_date && !form.whole_seconds);
    }

    #[test]
    fn names_and_profiles_show_token_buckets() {
        let refill = |host, lines: &[&str]| read(host, lines).windows[0].refill;
        let tokens = "x-ratelimit-limit-tokens: 9";
        let openai = refill(None, &[tokens, "x-ratelimit-reset-tokens: 1s"]);
        let azure = refill(None, &[tokens, "x-ratelimit-reset-tokens: 1"]);
        let twitch = refill(Some("api.twitch.tv"), &["ratelimit-limit: 9"]);
        assert_eq!(
            [openai, azure, twitch],
            [Refill::Continuous, Refill::Unknown, Refill::Continuous]
        );

        for (unit, rounding) in [("requests", 0), ("input-tokens", 500)] {
            let window = read(None, &[&format!("anthropic-ratelimit-{unit}-limit: 9")]).windows[0];
            assert_eq!(
                (window.refill, window.rounding),
                (Refill::EachMinute, rounding)
            );
        }
    }

    #[test]
    fn a_window_keeps_its_family_whichever_one_the_plain_headers_repeat() {
        let families = |plain| {
            let lines = [
                plain,
                "x-ratelimit-limit-second: 5",
                "x-ratelimit-limit-minute: 90",
            ];
            let reading = read(None, &lines);
            reading.windows.iter().map(|w| w.family).collect::<Vec<_>>()
        };
        assert_eq!(families("ratelimit-limit: 5").len(), 2);
        assert_eq!(
            families("ratelimit-limit: 5"),
            families("ratelimit-limit: 90")
        );
    }

    #[test]
    fn windows_of_one_period_get_families_of_their_own() {
        for lines in [
            ["x-app-rate-limit: 20:1", "x-method-rate-limit: 20:1"],
            ["x-ratelimit-limit-hour: 10", "x-ratelimit-limit-hour: 500"],
        ] {
            let reading = read(None, &lines);
            assert_ne!(reading.windows[0].family, reading.windows[1].family);
        }
    }

    #[test]
    fn the_servers_name_for_a_bucket_is_kept() {
        let bucket = |lines: &[&str]| read(None, lines).windows[0].bucket;
        let search = Some(value::digest(b"search"));
        assert_eq!(
            bucket(&["x-ratelimit-limit: 9", "x-ratelimit-resource: search"]),
            search
        );
        assert_eq!(bucket(&["ratelimit: \"search\";r=1"]), search);
        assert_eq!(bucket(&["x-ratelimit-limit: 9"]), None);
    }
}
