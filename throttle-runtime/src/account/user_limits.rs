//! The windows that the user states: `limits` and caps.

use super::Account;
use super::ask::{Limit, Rules};
use super::window::{PeriodFrom, Source, Window};

impl Account {
    /// Replaces the caps. A cap on the same dimension and period keeps its count.
    pub(crate) fn set_caps(&mut self, caps: &[Limit]) {
        let same = |window: &Window, cap: &Limit| {
            window.source == Source::Cap
                && (window.dimension, window.period) == (cap.dimension, cap.period)
        };
        self.retain_windows(|w| w.source != Source::Cap || caps.iter().any(|cap| same(w, cap)));
        for cap in caps {
            match self.windows.iter_mut().find(|window| same(window, cap)) {
                Some(window) => window.restate(cap.amount),
                None => self.add_limit(Source::Cap, *cap),
            }
        }
        self.lend_periods();
    }

    /// Adds the configured limits of each dimension that the server has not announced.
    #[inline]
    pub(super) fn configure(&mut self, rules: &Rules) {
        for limit in &rules.limits {
            let known = self.windows.iter_mut().find(|window| {
                window.dimension == limit.dimension
                    && (window.source == Source::Announced
                        || (window.source == Source::Configured && window.period == limit.period))
            });
            match known {
                Some(window)
                    if window.source == Source::Configured && window.limit != limit.amount =>
                {
                    window.restate(limit.amount);
                }
                Some(_) => {}
                None => self.add_limit(Source::Configured, *limit),
            }
        }
    }

    #[cold]
    pub(super) fn add_limit(&mut self, source: Source, limit: Limit) {
        let flying = self.flights.total();
        self.add_window(|id| {
            let mut window = Window::new(id, source, limit);
            if limit.dimension == crate::Dimension::REQUESTS {
                window.carry(flying);
            }
            window
        });
    }

    /// Gives the period of a limit of the user's to an announced window that lacks one and seems
    /// to be the same: its limit is equal, or it is alone and has never told of a reset.
    pub(super) fn lend_periods(&mut self) {
        for index in 0..self.windows.len() {
            let window = &self.windows[index];
            if window.period_known() {
                continue;
            }
            let kin = || {
                self.windows
                    .iter()
                    .filter(|w| w.dimension == window.dimension)
            };
            let users = || kin().filter(|w| w.source != Source::Announced);
            let lone = window.period_from == PeriodFrom::Assumption && kin().count() == 2;
            let lender = users()
                .find(|w| w.limit == window.limit)
                .or_else(|| users().find(|w| lone && w.source == Source::Cap));
            if let Some(period) = lender.map(|lender| lender.period) {
                let window = &mut self.windows[index];
                (window.period, window.period_from) = (period, PeriodFrom::User);
            }
        }
    }
}
