//! What the API allows, and how it says so.

use std::ops::Range;
use std::time::Duration;

use crate::{REQUESTS, Reset, ResetMeaning, Style};

/// What the API allows each key, and how it says so.
#[derive(Clone, Debug)]
pub struct Policy {
    pub(crate) windows: Vec<Window>,
    pub(crate) style: Style,
    pub(crate) reset: Reset,
    pub(crate) meaning: ResetMeaning,
    pub(crate) retry_after: bool,
    pub(crate) skew_seconds: i32,
    /// In order of time.
    pub(crate) changes: Vec<Change>,
    pub(crate) outages: Vec<Range<Duration>>,
}

impl Policy {
    /// These windows, announced in the `X-RateLimit-` triple with resets as whole seconds to wait.
    #[must_use]
    pub fn new(windows: impl IntoIterator<Item = Window>) -> Self {
        Self {
            windows: windows.into_iter().collect(),
            style: Style::TRIPLE,
            reset: Reset::Delay,
            meaning: ResetMeaning::WindowOver,
            retry_after: true,
            skew_seconds: 0,
            changes: Vec::new(),
            outages: Vec::new(),
        }
    }

    /// Which headers announce the windows.
    #[must_use]
    pub fn style(mut self, style: Style) -> Self {
        self.style = style;
        self
    }

    /// How the triple writes its reset. The other styles have forms of their own.
    #[must_use]
    pub fn reset(mut self, reset: Reset) -> Self {
        self.reset = reset;
        self
    }

    /// Which moment a reset names. The language-model styles always name the time until full.
    #[must_use]
    pub fn reset_meaning(mut self, meaning: ResetMeaning) -> Self {
        self.meaning = meaning;
        self
    }

    /// Whether a refusal or an outage carries `Retry-After`. It does by default.
    #[must_use]
    pub fn retry_after(mut self, sent: bool) -> Self {
        self.retry_after = sent;
        self
    }

    /// Puts the clock behind `Date` and absolute resets this many seconds ahead.
    #[must_use]
    pub fn skew(mut self, seconds: i32) -> Self {
        self.skew_seconds = seconds;
        self
    }

    /// Gives the window with this index a new limit from `at` on. What was spent stays spent.
    #[must_use]
    pub fn change_limit(mut self, at: Duration, window: usize, limit: u64) -> Self {
        self.changes.push(Change { at, window, limit });
        self.changes.sort_by_key(|change| change.at);
        self
    }

    /// Answers 503, with no limit headers and at no cost, for this span.
    #[must_use]
    pub fn outage(mut self, span: Range<Duration>) -> Self {
        self.outages.push(span);
        self
    }

    /// The windows, with the limits that they start with.
    #[must_use]
    pub fn windows(&self) -> &[Window] {
        &self.windows
    }

    /// What a reset means.
    #[must_use]
    pub fn meaning(&self) -> ResetMeaning {
        self.meaning
    }

    /// Whether every reply gives a reset for every window.
    #[must_use]
    pub fn sends_each_reset(&self) -> bool {
        let one_for_all = matches!(
            self.style,
            Style::Triple {
                one_reset: true,
                ..
            }
        );
        self.reset != Reset::Absent && self.style != Style::Silent && !one_for_all
    }

    /// When the outage in progress ends, if there is one.
    pub(crate) fn outage_end(&self, now: Duration) -> Option<Duration> {
        let outage = self.outages.iter().find(|span| span.contains(&now))?;
        Some(outage.end)
    }

    /// The longest route prefix among the windows that `route` starts with.
    pub(crate) fn prefix_for(&self, route: &str) -> Option<&'static str> {
        let prefixes = self.windows.iter().map(|window| window.prefix);
        prefixes
            .filter(|prefix| route.starts_with(prefix))
            .max_by_key(|prefix| prefix.len())
    }
}

/// One limit over one period, in one dimension.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// How spent quota comes back.
    pub algorithm: Algorithm,
    /// How much one period allows.
    pub limit: u64,
    /// The length of the window.
    pub period: Duration,
    /// What the window counts.
    pub dimension: &'static str,
    pub(crate) resource: &'static str,
    pub(crate) prefix: &'static str,
}

impl Window {
    /// A window that counts requests to every route.
    ///
    /// # Panics
    ///
    /// If the limit or the period is zero.
    #[must_use]
    pub fn new(algorithm: Algorithm, limit: u64, period: Duration) -> Self {
        assert!(limit > 0 && !period.is_zero(), "a window cannot be empty");
        Self {
            algorithm,
            limit,
            period,
            dimension: REQUESTS,
            resource: "core",
            prefix: "",
        }
    }

    /// Counts another dimension, named as it should appear in headers.
    #[must_use]
    pub fn counting(mut self, dimension: &'static str) -> Self {
        self.dimension = dimension;
        self
    }

    /// Names the window's bucket and keeps it to routes with this prefix. A call draws only on the
    /// windows with the longest prefix that it matches.
    #[must_use]
    pub fn resource(mut self, name: &'static str, prefix: &'static str) -> Self {
        self.resource = name;
        self.prefix = prefix;
        self
    }
}

/// How spent quota comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// A fixed window that starts at each multiple of the period.
    Aligned,
    /// A fixed window that starts at the first call after the last one ended.
    FirstCall,
    /// Each call's cost comes back one period after it arrived.
    SlidingLog,
    /// Refills evenly, the whole limit in one period.
    TokenBucket,
    /// Aligned windows, where the previous one's count fades out over the current one.
    SlidingCounter,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Change {
    pub(crate) at: Duration,
    pub(crate) window: usize,
    pub(crate) limit: u64,
}
