//! What is known of a host beyond what its headers say.

use std::sync::LazyLock;
use std::time::Duration;

use http::StatusCode;

use super::builder::Layout;
use super::value::digest;
use crate::reading::{Bucket, Refill};
use crate::{Dimension, WindowReading};

/// What one API's headers leave unsaid, applied to responses from its host.
///
/// ```
/// use throttle_runtime::http::{HeaderMap, StatusCode};
/// use throttle_runtime::{Detector, Duration, Profile};
///
/// let acme = Profile::new("*.acme.example")
///     .remaining_header("Acme-Calls-Left")
///     .windows([Duration::from_secs(10)]);
/// let detector = Detector::builder().profile(acme).build()?;
///
/// let mut headers = HeaderMap::new();
/// headers.insert("acme-calls-left", 7.into());
/// let url = Some("https://eu.acme.example/v1/items");
/// let reading = detector.read(StatusCode::OK, &headers, url, std::time::SystemTime::now());
/// assert_eq!(reading.windows()[0].remaining, Some(7));
/// assert_eq!(reading.windows()[0].period, Some(Duration::from_secs(10)));
/// # Ok::<(), throttle_runtime::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Profile {
    /// In lower case, without the leading `*.`.
    pub(super) host: String,
    subdomains: bool,
    /// The [`ending`] of `host`, which rules out most others in one comparison.
    ending: Option<u64>,
    pub(super) layout: Layout,
    pub(super) assumed: Vec<(Applies, Duration)>,
    pub(super) refusal_statuses: Vec<StatusCode>,
    pub(super) limit_per_seconds: bool,
    refill: Refill,
    resets_rounded_down: bool,
    rounding: u16,
}

/// The windows that an assumed period is for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Applies {
    Always,
    Dimension(Dimension),
    Bucket(Bucket),
    Position(usize),
}

impl Profile {
    /// A profile for one host (`api.example.com`), for a domain and all below it
    /// (`*.example.com`), or for every response, even one with no URL (`*`).
    pub fn new(host: impl AsRef<str>) -> Self {
        let host = host.as_ref();
        let domain = host.strip_prefix("*.").or((host == "*").then_some(""));
        Self {
            host: domain.unwrap_or(host).to_ascii_lowercase(),
            ending: ending(domain.unwrap_or(host).as_bytes()),
            subdomains: domain.is_some(),
            layout: Layout::default(),
            assumed: Vec::new(),
            refusal_statuses: Vec::new(),
            limit_per_seconds: false,
            refill: Refill::Unknown,
            resets_rounded_down: false,
            rounding: 0,
        }
    }

    /// The period of each window, in the order that the headers list them.
    pub fn windows(mut self, periods: impl IntoIterator<Item = Duration>) -> Self {
        self.layout.periods = periods.into_iter().collect();
        self
    }

    /// The header that gives the limit.
    pub fn limit_header(mut self, name: impl AsRef<str>) -> Self {
        self.layout.name(Layout::LIMIT, name.as_ref());
        self
    }

    /// The header that gives what is left.
    pub fn remaining_header(mut self, name: impl AsRef<str>) -> Self {
        self.layout.name(Layout::REMAINING, name.as_ref());
        self
    }

    /// The header that gives the reset.
    pub fn reset_header(mut self, name: impl AsRef<str>) -> Self {
        self.layout.name(Layout::RESET, name.as_ref());
        self
    }

    /// The period to assume, as an estimate, for a window that has none.
    pub fn default_window(self, period: Duration) -> Self {
        self.assume(Applies::Always, period)
    }

    /// A status that is a refusal when, like a 403, it comes with nothing remaining or with
    /// `Retry-After`.
    pub fn refusal_status(mut self, status: StatusCode) -> Self {
        self.refusal_statuses.push(status);
        self
    }

    /// A limit of `10/60` is ten calls in 60 seconds, never two windows.
    pub fn limit_per_seconds(mut self) -> Self {
        self.limit_per_seconds = true;
        self
    }

    /// Quota comes back continuously, and the reset is the time until all of it has.
    pub fn token_bucket(mut self) -> Self {
        self.refill = Refill::Continuous;
        self
    }

    /// The server rounds resets down to a whole second, so quota returns up to a second later.
    pub fn resets_rounded_down(mut self) -> Self {
        self.resets_rounded_down = true;
        self
    }

    /// The server rounds what is left to the nearest multiple of `step`.
    pub fn remaining_rounded_to(mut self, step: u16) -> Self {
        self.rounding = step / 2;
        self
    }

    fn assume(mut self, applies: Applies, period: Duration) -> Self {
        self.assumed.push((applies, period));
        self
    }

    /// The first of the user's profiles that is for this host, else a built-in one.
    #[inline]
    pub(super) fn find<'a>(own: &'a [Self], host: Option<&str>) -> Option<&'a Self> {
        if own.is_empty() && host.is_none() {
            return None;
        }
        let name = host.unwrap_or_default().as_bytes();
        let name = name.strip_suffix(b".").unwrap_or(name);
        let ending = ending(name);
        let first = |profiles: &'a [Self]| {
            let mut profiles = profiles.iter();
            profiles.find(|p| (p.ending == ending || p.ending.is_none()) && p.is_for(name))
        };
        first(own).or_else(|| first(&*BUILT_IN))
    }

    fn is_for(&self, host: &[u8]) -> bool {
        let Some(split) = host.len().checked_sub(self.host.len()) else {
            return false;
        };
        let (below, domain) = host.split_at(split);
        let aligned =
            below.is_empty() || (self.subdomains && (domain.is_empty() || below.ends_with(b".")));
        // Hosts nearly always come in lower case, and that comparison is the quicker.
        let own = self.host.as_bytes();
        aligned && (domain == own || domain.eq_ignore_ascii_case(own))
    }

    /// Adds what this profile knows to the window listed at `position`.
    pub(super) fn describe(&self, window: &mut WindowReading, position: usize) {
        let assumed = self.assumed.iter().find(|(applies, _)| match *applies {
            Applies::Always => true,
            Applies::Dimension(dimension) => dimension == window.dimension,
            Applies::Bucket(bucket) => Some(bucket) == window.bucket,
            Applies::Position(listed) => listed == position,
        });
        window.assumed_period = assumed.map(|&(_, period)| period);
        window.reset_form.rounded_down = self.resets_rounded_down;
        window.rounding = window.rounding.max(self.rounding);
        if self.refill != Refill::Unknown {
            window.refill = self.refill;
        }
    }
}

/// The last eight bytes of a host, the same in any letter case.
fn ending(host: &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(*host.last_chunk()?) | u64::from_le_bytes([0x20; 8]))
}

static BUILT_IN: LazyLock<[Profile; 12]> = LazyLock::new(|| {
    let second = Duration::from_secs(1);
    let minute = Duration::from_mins(1);
    let day = Duration::from_hours(24);
    [
        Profile::new("api.github.com")
            .assume(Applies::Bucket(digest(b"search")), minute)
            .assume(Applies::Bucket(digest(b"code_search")), minute)
            .default_window(60 * minute),
        Profile::new("api.openai.com").default_window(minute),
        Profile::new("api.anthropic.com").default_window(minute),
        Profile::new("api.stripe.com").default_window(second),
        Profile::new("api.x.com").default_window(15 * minute),
        Profile::new("api.twitter.com").default_window(15 * minute),
        Profile::new("api.groq.com")
            .assume(Applies::Dimension(Dimension::REQUESTS), day)
            .default_window(minute),
        Profile::new("www.strava.com")
            .assume(Applies::Position(0), 15 * minute)
            .default_window(day),
        Profile::new("api.twitch.tv").token_bucket(),
        Profile::new("bsky.social").resets_rounded_down(),
        Profile::new("api.linear.app").refusal_status(StatusCode::BAD_REQUEST),
        Profile::new("api.shopping-feed.com").limit_per_seconds(),
    ]
});
