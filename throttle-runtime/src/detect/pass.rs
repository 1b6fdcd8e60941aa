//! Turns each family of headers into windows.

use std::time::Duration;

use super::counts::Counts;
use super::fields::{Partitions, Policy};
use super::gather::{Gathered, Group, Slots};
use super::name::{Family, Role};
use super::time::Clock;
use super::value::{Decimal, digest, from_float, period};
use super::{DetectorBuilder, Profile, problem};
use crate::reading::Refill;
use crate::{Dimension, Reading, WindowReading};

/// The reading of one response, under way.
pub(super) struct Pass<'a> {
    pub(super) reading: &'a mut Reading,
    pub(super) gathered: &'a Gathered<'a>,
    pub(super) clock: Clock<'a>,
    pub(super) settings: &'a DetectorBuilder,
    pub(super) profile: Option<&'a Profile>,
    /// The family being read, and the index of its first window.
    pub(super) family: &'a Family,
    pub(super) first: usize,
    /// The earliest reset that belongs to no window.
    pub(super) stray_reset: Option<Duration>,
    /// A family whose list did not match the configured periods.
    pub(super) unpaired: Option<u32>,
}

impl<'a> Pass<'a> {
    /// Adds the windows of every family, as they are stated.
    pub(super) fn read_groups(&mut self) {
        let primary = self.gathered.primary();
        for group in &self.gathered.groups {
            self.family = &group.family;
            self.first = self.reading.windows.len();
            self.read_group(group, primary);
        }
    }

    /// Records why a header was left unread. The first reason is the likeliest cause of the rest.
    pub(super) fn note(&mut self, problem: &'static str) {
        self.reading.problem.get_or_insert(problem);
    }

    /// Adds a window of the current family, if there is room.
    #[inline]
    pub(super) fn add_window(&mut self) -> Option<&mut WindowReading> {
        if self.reading.windows.is_full() {
            self.note(problem::TOO_MANY);
            return None;
        }
        let windows = &mut self.reading.windows;
        windows.push(const { WindowReading::new(Dimension::REQUESTS) });
        let window = windows.last_mut()?;
        window.dimension = self.family.dimension;
        window.family = self.family.id;
        window.period = self.family.period;
        window.rounding = self.family.rounding;
        if self.family.refill == Refill::EachMinute {
            window.refill = Refill::EachMinute;
        }
        Some(window)
    }

    pub(super) fn keep_stray(&mut self, reset: Duration) {
        if !reset.is_zero() {
            self.stray_reset = Some(self.stray_reset.map_or(reset, |known| known.min(reset)));
        }
    }

    #[inline]
    pub(super) fn lines(&self, slots: &Slots, role: Role) -> &'a [&'a [u8]] {
        self.gathered.lines(slots, role)
    }

    pub(super) fn periods(&self) -> &'a [Duration] {
        match self.profile {
            Some(profile) if self.settings.layout.periods.is_empty() => &profile.layout.periods,
            _ => &self.settings.layout.periods,
        }
    }

    fn read_group(&mut self, Group { family, slots }: &Group, primary: Option<u32>) {
        let configured = primary.is_none_or(|id| id == family.id);
        let parse_counts = self.settings.parse_counts.as_ref().filter(|_| configured);
        let parse_resets = self.settings.parse_resets.as_ref().filter(|_| configured);

        let bare = self.lines(slots, Role::Bare);
        let bare_is_limit = bare
            .first()
            .is_some_and(|line| line.trim_ascii().first().is_some_and(u8::is_ascii_digit));
        let limit_lines = match self.lines(slots, Role::Limit) {
            [] if bare_is_limit => bare,
            lines => lines,
        };
        let mut limits = Counts::new();
        self.read_counts(slots, limit_lines, &mut limits, parse_counts);
        if slots.has(Role::UsedOfSize) {
            self.read_used_of_size(self.lines(slots, Role::UsedOfSize));
        }
        let listed = self.first..self.reading.windows.len();
        self.read_fields(slots, if bare_is_limit { &[] } else { bare }, &limits);
        if !self.periods().is_empty() {
            self.pair_periods(listed.len(), primary);
        }
        self.read_resets(slots, listed.len(), parse_resets.or(parse_counts));

        if let [name @ [_, ..], ..] = self.lines(slots, Role::Bucket) {
            let bucket = digest(name);
            for window in &mut self.reading.windows[self.first..] {
                window.bucket.get_or_insert(bucket);
            }
        }
        if let Some(profile) = self.profile {
            for (position, window) in self.reading.windows[self.first..].iter_mut().enumerate() {
                profile.describe(window, position);
            }
        }
    }

    /// Reads the fields that hold whole windows, then joins the policies to all the windows.
    #[inline]
    fn read_fields(&mut self, slots: &Slots, bare: &[&[u8]], limits: &Counts) {
        let mut partitions = Partitions::new();
        if !bare.is_empty() {
            self.read_state(bare, &mut partitions);
        }
        // Such a name may as well be a remark's, so only keys show that it holds a window.
        let fields = self.lines(slots, Role::Fields);
        if fields.iter().any(|line| line.contains(&b'=')) {
            self.read_state(fields, &mut partitions);
        }
        if limits.members.len() > 1 {
            for limit in &limits.members {
                if let (Some(quota), Some(_)) = (limit.amount, limit.period) {
                    let policy = Policy {
                        quota,
                        period: limit.period,
                        name: None,
                        unit: None,
                    };
                    self.join(policy, |_| true);
                }
            }
        }
        if slots.has(Role::Policy) {
            self.read_policies(self.lines(slots, Role::Policy), &partitions);
        }
    }

    /// Gives the configured periods to windows that have none, if there are as many of each.
    #[inline(never)]
    fn pair_periods(&mut self, listed: usize, primary: Option<u32>) {
        let periods = self.periods();
        let is_primary = primary == Some(self.family.id);
        let mut windows = &mut self.reading.windows[self.first..];
        if listed > 0 {
            windows = &mut windows[..listed];
        }
        let expected = is_primary || primary.is_none();
        let unknown = windows.iter().any(|window| window.period.is_none());
        let foreign = |window: &WindowReading| window.period.is_some_and(|p| !periods.contains(&p));
        let mut matched = !windows.iter().any(foreign);
        if windows.len() != periods.len() {
            matched &= !unknown;
            if is_primary && unknown {
                self.unpaired = primary;
            }
        } else if expected || periods.len() > 1 {
            for (window, &period) in windows.iter_mut().zip(periods) {
                window.period_configured = window.period.is_none();
                window.period.get_or_insert(period);
            }
        }
        if is_primary && !matched && self.unpaired.is_none() {
            self.note(problem::UNPAIRED);
        }
    }
}

/// Sets a window's limit. Less than one call a period becomes one call in a longer period.
#[inline]
pub(super) fn set_limit(window: &mut WindowReading, limit: Decimal) {
    if limit.as_secs() > 0 {
        window.limit = Some(limit.as_secs());
    } else if !limit.is_zero() {
        let seconds = window.period.map_or(1.0, |period| period.as_secs_f64());
        window.period = from_float(seconds / limit.as_secs_f64()).and_then(period);
        window.limit = window.period.map(|_| 1);
    }
}
