//! What a call asks of an account, and what it is told.

use super::routes::Route;
use super::time::{Span, Time};
use crate::{Dimension, Reason};

/// Counts are cut to this, far above any real quota, so that running totals cannot overflow.
pub(crate) const MAX_COUNT: u64 = 1 << 44;

/// The user's settings that bear on pacing.
#[derive(Clone)]
pub(crate) struct Rules {
    pub(crate) limits: Vec<Limit>,
    pub(crate) default_window: Span,
    /// The longest gap between scouts of a window whose end is unknown.
    pub(crate) max_gap: Span,
    pub(crate) even_spacing: bool,
}

/// A limit that the user states.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Limit {
    pub(crate) dimension: Dimension,
    pub(crate) amount: u64,
    pub(crate) period: Span,
}

/// What one call spends, and where.
#[derive(Clone, Default)]
pub(crate) struct Ask {
    costs: Vec<(Dimension, u64)>,
    /// Set by the adapters, which see the request. A call with no route draws on every bucket.
    pub(crate) route: Option<Route>,
}

impl Ask {
    /// One request on no route.
    pub(crate) const PLAIN: Self = Self {
        costs: Vec::new(),
        route: None,
    };

    /// Becomes `other`, or a plain call, in place.
    #[inline]
    pub(crate) fn copy_from(&mut self, other: Option<&Self>) {
        self.costs.clear();
        self.route = None;
        if let Some(other) = other {
            self.costs.extend_from_slice(&other.costs);
            self.route = other.route;
        }
    }

    pub(crate) fn set_cost(&mut self, dimension: Dimension, amount: u64) {
        self.costs.retain(|(stated, _)| *stated != dimension);
        self.costs.push((dimension, amount.min(MAX_COUNT)));
    }

    /// The cost in `dimension`, or `None` if it has to be learned.
    pub(crate) fn cost(&self, dimension: &Dimension) -> Option<u64> {
        match self.costs.iter().find(|(stated, _)| stated == dimension) {
            Some(&(_, amount)) => Some(amount),
            None => (*dimension == Dimension::REQUESTS).then_some(1),
        }
    }

    pub(super) fn spends_nothing_of_something(&self) -> bool {
        self.costs.iter().any(|&(_, amount)| amount == 0)
    }
}

/// The account's record of an admitted call, handed back to settle it.
#[derive(Clone, Default)]
pub(crate) struct Ticket {
    pub(super) epoch: u64,
    /// The call's number in its account, from 1.
    pub(super) serial: u64,
    /// How many of the account's calls had landed when it was sent.
    pub(super) landed: u64,
    pub(super) sent: Time,
    /// Windows with this id or a later one were learned after the call was sent.
    pub(super) next_window: u32,
    pub(super) scout: bool,
    pub(super) marks: Vec<Mark>,
}

impl Ticket {
    /// Whether the call was sent before any window was known.
    pub(crate) fn is_first(&self) -> bool {
        self.marks.is_empty()
    }

    pub(super) fn mark(&self, window: u32) -> Option<Mark> {
        self.marks.iter().find(|m| m.window == window).copied()
    }
}

/// Where one window stood when a call was sent.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub(super) window: u32,
    pub(super) basis: Basis,
    /// The call stated its cost in this window.
    pub(super) stated: bool,
    /// The round that the call belongs to, from 1.
    pub(super) round: u16,
    pub(super) charged: u64,
    pub(super) landed: u64,
    /// With this call's charge.
    pub(super) spent: u64,
}

/// The grounds on which a window lets a call go. All but `Credit` make it a scout.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Basis {
    /// There is room under the ceiling.
    #[default]
    Credit,
    /// There should be room, but no recent reply says so.
    Stale,
    /// The stated reset has passed.
    Reset,
    /// Nothing says when there will be room, so the call goes to find out.
    Probe,
}

/// Why a call cannot go yet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    /// When to ask again. Always later than now.
    pub(crate) until: Time,
    pub(crate) reason: Reason,
    /// The binding window's position in the account.
    pub(crate) window: Option<usize>,
    /// No reply that is still due can be expected to shorten the wait.
    pub(crate) firm: bool,
}

impl Block {
    /// A wait for a reply, which comes by `until` or is done without.
    pub(crate) fn reply(until: Time) -> Self {
        Self {
            until,
            reason: Reason::AwaitingReply,
            window: None,
            firm: false,
        }
    }

    pub(super) fn firm(until: Time, reason: Reason) -> Self {
        Self {
            until,
            reason,
            window: None,
            firm: true,
        }
    }

    /// The block in Unix time, for an account that counts from `origin`.
    pub(super) fn since(mut self, origin: Time) -> Self {
        self.until += origin;
        self
    }

    /// The one of two blocks that the caller should hear of.
    pub(crate) fn binding(self, other: Option<Self>) -> Self {
        other
            .filter(|other| (other.firm, other.until) >= (self.firm, self.until))
            .unwrap_or(self)
    }
}
