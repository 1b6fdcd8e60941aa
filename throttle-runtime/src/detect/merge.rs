//! Joins windows that were stated twice, and keeps apart those that only look alike.

use std::time::Duration;

use super::name::Family;
use super::pass::Pass;
use super::problem;
use super::time::Wait;
use crate::WindowReading;
use crate::reading::Refill;

/// How far rounding can move a reset.
const SLACK: Duration = Duration::from_secs(2);

impl Pass<'_> {
    /// Leaves each window once, with a count, and with a key of its own.
    #[inline]
    pub(super) fn merge(&mut self) {
        if let [only] = &*self.reading.windows
            && has_count(only)
            && self.unpaired.is_none()
        {
            return;
        }
        for index in (0..self.reading.windows.len()).rev() {
            let windows = &mut self.reading.windows;
            let twin = (0..windows.len())
                .find(|&other| other != index && repeats(&windows[index], &windows[other]));
            if let Some(twin) = twin {
                let repeat = windows[index];
                absorb(&mut windows[twin], &repeat);
                windows.remove(index);
            }
        }
        for index in (0..self.reading.windows.len()).rev() {
            let window = &self.reading.windows[index];
            if !has_count(window) {
                let empty = self.reading.windows.remove(index);
                self.rehome_reset(&empty);
            } else if self.unpaired == Some(window.family) && window.period.is_none() {
                let unpaired = self.reading.windows.remove(index);
                self.note(problem::UNPAIRED);
                self.keep_stray(unpaired.reset_in.unwrap_or_default());
            }
        }
        keep_apart(&mut self.reading.windows);
    }

    /// A plain reset with no counts beside it is for the windows of the other families.
    fn rehome_reset(&mut self, empty: &WindowReading) {
        let Some(reset) = Wait::of(empty) else {
            return;
        };
        let shared = empty.family == Family::PLAIN.id
            && empty.bucket.is_none()
            && share_reset(&mut self.reading.windows, reset, |window| {
                window.family != empty.family
            });
        if !shared {
            self.keep_stray(reset.length);
        }
    }
}

/// Gives one reset to whichever of the `eligible` windows it is for. False if that is none.
///
/// It is for the only window with a remaining count, else for the shortest exhausted window that
/// is long enough to hold it, else for every exhausted window.
pub(super) fn share_reset(
    windows: &mut [WindowReading],
    reset: Wait,
    eligible: impl Fn(&WindowReading) -> bool,
) -> bool {
    let counted = |w: &WindowReading| eligible(w) && w.reset_in.is_none() && w.remaining.is_some();
    let alone = windows.iter().filter(|w| counted(w)).count() == 1;
    let candidate = |w: &WindowReading| counted(w) && (alone || w.remaining == Some(0));
    let periods = || windows.iter().filter(|w| candidate(w)).map(|w| w.period);
    let shortest = periods()
        .flatten()
        .filter(|&period| reset.length < period + SLACK)
        .min()
        .filter(|_| periods().all(|period| period.is_some()));
    let mut shared = false;
    for window in windows {
        if candidate(window) && (shortest.is_none() || window.period == shortest) {
            reset.give_to(window, Refill::Unknown);
            shared = true;
        }
    }
    shared
}

fn has_count(window: &WindowReading) -> bool {
    window.limit.is_some() || window.remaining.is_some()
}

/// Whether `window` is `other` again. Only a plain window can repeat another family's, and that
/// family is kept, so the key does not depend on which window the plain headers show.
#[inline]
fn repeats(window: &WindowReading, other: &WindowReading) -> bool {
    let related = if window.family == other.family {
        has_count(window) && has_count(other) || window.family != Family::PLAIN.id
    } else {
        let same = |a: Option<u64>, b| a.is_some() && a == b;
        window.family == Family::PLAIN.id
            && (same(window.limit, other.limit) || same(window.remaining, other.remaining))
    };
    related
        && agree(window.limit, other.limit)
        && agree(window.remaining, other.remaining)
        && agree(window.bucket, other.bucket)
        && window.dimension == other.dimension
        && (agree(window.period, other.period)
            || window.period_configured != other.period_configured)
        && resets_agree(window, other)
}

fn agree<T: PartialEq + Copy>(a: Option<T>, b: Option<T>) -> bool {
    a.is_none() || b.is_none() || a == b
}

fn resets_agree(a: &WindowReading, b: &WindowReading) -> bool {
    // A time measured against the client's own clock can be off by any amount.
    let sure = |w: &WindowReading| {
        w.reset_in
            .filter(|_| !w.reset_absolute || w.reset_form.from_date)
    };
    match (sure(a), sure(b)) {
        (Some(first), Some(second)) => {
            a.reset_absolute != b.reset_absolute || first.abs_diff(second) <= SLACK
        }
        (Some(reset), None) => b.period.is_none_or(|period| reset < period + SLACK),
        (None, Some(reset)) => a.period.is_none_or(|period| reset < period + SLACK),
        (None, None) => true,
    }
}

/// Adds what only `repeat` says. The server's period beats the user's, and a delay beats a time.
fn absorb(window: &mut WindowReading, repeat: &WindowReading) {
    window.limit = window.limit.or(repeat.limit);
    window.remaining = window.remaining.or(repeat.remaining);
    window.bucket = window.bucket.or(repeat.bucket);
    if repeat.period.is_some() && (window.period.is_none() || window.period_configured) {
        window.period = repeat.period;
        window.period_configured = repeat.period_configured;
    }
    if let Some(reset) = Wait::of(repeat)
        && (window.reset_in.is_none() || window.reset_absolute && !repeat.reset_absolute)
    {
        reset.give_to(window, Refill::Unknown);
    }
    if window.refill == Refill::Unknown {
        window.refill = repeat.refill;
    }
}

/// Numbers the windows that an account could not tell apart, such as those of chained gateways.
#[inline]
fn keep_apart(windows: &mut [WindowReading]) {
    for index in 1..windows.len() {
        let (earlier, rest) = windows.split_at_mut(index);
        let window = &mut rest[0];
        while earlier.iter().any(|other| same_key(window, other)) {
            window.family += 1;
        }
    }
}

/// An account knows a window by its name, else its period, else its limit.
#[inline]
fn same_key(a: &WindowReading, b: &WindowReading) -> bool {
    a.family == b.family
        && a.bucket == b.bucket
        && (a.bucket.is_some()
            || a.period == b.period && (a.period.is_some() || a.limit == b.limit))
        && a.dimension == b.dimension
}
