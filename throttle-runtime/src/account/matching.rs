//! Which of an account's windows a reading speaks of: never simply the one in the same position.

use super::Account;
use super::ask::MAX_COUNT;
use super::time::span;
use super::window::{Source, Window};
use crate::{Reading, WindowReading};

/// Positions among an account's windows, as bits.
pub(super) type Positions = u128;

impl Account {
    /// Finds a window, of those not yet `seen`, by its name, period and limit.
    #[inline]
    pub(super) fn find(
        &self,
        announced: &WindowReading,
        reading: &Reading,
        seen: Positions,
    ) -> Option<usize> {
        let mut windows = self.windows.iter().enumerate();
        let same =
            windows.find(|(index, window)| is_same(window, announced) && seen & (1 << index) == 0);
        same.map(|(index, _)| index)
            .or_else(|| self.find_changed(announced, reading, seen))
    }

    /// Finds a window whose limit has changed or is not stated: by its period, else as the only
    /// one left that it could be.
    #[inline(never)]
    fn find_changed(
        &self,
        announced: &WindowReading,
        reading: &Reading,
        seen: Positions,
    ) -> Option<usize> {
        let mut left = self.windows.iter().enumerate().filter(|(index, window)| {
            has_name(window, announced)
                && seen & (1 << index) == 0
                && (window.bucket.is_some() || may_have_period(window, announced))
                && !reading.windows.iter().any(|other| is_same(window, other))
        });
        let period = announced.period.map(span);
        if let Some((index, _)) = left
            .clone()
            .find(|(_, window)| period == Some(window.period))
        {
            return Some(index);
        }
        let (first, _) = left.next()?;
        // Windows that state neither limit nor period can only be told apart by their order.
        let nameless = announced.limit.is_none() && period.is_none();
        (nameless || left.next().is_none()).then_some(first)
    }
}

#[inline]
fn is_same(window: &Window, announced: &WindowReading) -> bool {
    announced
        .limit
        .is_some_and(|limit| limit.min(MAX_COUNT) == window.limit)
        && has_name(window, announced)
        && may_have_period(window, announced)
}

#[inline]
fn has_name(window: &Window, announced: &WindowReading) -> bool {
    window.source == Source::Announced
        && window.bucket == announced.bucket
        && window.family == announced.family
        && window.dimension == announced.dimension
}

#[inline]
fn may_have_period(window: &Window, announced: &WindowReading) -> bool {
    !window.period_known()
        || announced
            .period
            .is_none_or(|period| span(period) == window.period)
}
