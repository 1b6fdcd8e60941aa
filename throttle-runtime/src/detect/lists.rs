//! Lines up a family's parallel lists of limits, remaining counts, periods and resets.

use arrayvec::ArrayVec;

use super::counts::{Count, Counts, Slash};
use super::gather::Slots;
use super::merge::share_reset;
use super::name::Role;
use super::parsed::Parser;
use super::pass::{Pass, set_limit};
use super::problem;
use super::time::Wait;
use super::value::{Decimal, from_float, parse_period, split};
use crate::WindowReading;
use crate::reading::MAX_WINDOWS;

type Resets = ArrayVec<Option<Wait>, { MAX_WINDOWS + 1 }>;

impl Pass<'_> {
    /// Adds a window for each place in the lists of limits and of remaining or used counts.
    #[inline]
    pub(super) fn read_counts(
        &mut self,
        slots: &Slots,
        limit_lines: &[&[u8]],
        limits: &mut Counts,
        parser: Option<&Parser>,
    ) {
        // Beside a remaining count, `used` adds nothing, and may be this call's cost.
        let used = !slots.has(Role::Remaining);
        let state_lines = self.lines(slots, if used { Role::Used } else { Role::Remaining });
        if used && limit_lines.is_empty() {
            if state_lines.iter().any(|line| line.contains(&b'/')) {
                self.read_used_of_size(state_lines);
            }
            return;
        }
        let mut states = Counts::new();
        states.read(state_lines, parser, || Slash::Separates);
        limits.read(limit_lines, parser, || self.slash(slots, &states));
        if let Some(problem) = limits.problem.or(states.problem) {
            self.note(problem);
        }
        let (limits, states) = (&*limits.members, &*states.members);

        // In `10, 10;w=1, 50;w=60` only the first is listed. The others are policies.
        let mixed = limits.iter().any(|limit| limit.period.is_none());
        let listed = |limit: &Count| !mixed || limit.period.is_none();
        if limits.iter().all(|limit| limit.amount.is_none()) {
            for _ in states {
                self.add_window();
            }
        } else {
            for limit in limits {
                if listed(limit)
                    && let Some(window) = self.add_window()
                    && limit.period.is_some()
                {
                    window.period = limit.period;
                }
            }
        }
        if slots.has(Role::Period) {
            self.read_periods(slots);
        }
        let mut windows = self.reading.windows[self.first..].iter_mut();
        for limit in limits {
            if listed(limit)
                && let (Some(window), Some(amount)) = (windows.next(), limit.amount)
            {
                set_limit(window, amount);
            }
        }
        self.place_states(states, limits, used);
    }

    #[cold]
    fn slash(&self, slots: &Slots, states: &Counts) -> Slash {
        let resets = self.lines(slots, Role::Reset);
        let listed = self.periods().len() == 2 || resets.iter().any(|line| line.contains(&b'/'));
        match states.known() {
            _ if self.profile.is_some_and(|p| p.limit_per_seconds) => Slash::PerSeconds,
            0 if !listed => Slash::SeparatesIfRising,
            1 if !listed && states.members.len() == 1 => Slash::PerSeconds,
            _ => Slash::Separates,
        }
    }

    /// Gives each remaining or used count to its window: by period, else by position.
    #[inline]
    fn place_states(&mut self, states: &[Count], limits: &[Count], used: bool) {
        let windows = &mut self.reading.windows[self.first..];
        let parallel = states.len() == windows.len();
        let mut placed = true;
        for (position, state) in states.iter().enumerate() {
            // Where a call fails against a real limit, a count below zero is an overdraft.
            let overdrawn = state.negative
                && !(used || self.reading.success)
                && windows.get(position).is_some_and(|w| w.limit.is_some());
            let Some(amount) = state.amount.or(overdrawn.then_some(Decimal::ZERO)) else {
                continue;
            };
            let fits = |window: &WindowReading| {
                state.period.is_none() || window.period.is_none() || window.period == state.period
            };
            let index = if parallel && fits(&windows[position]) {
                Some(position)
            } else if state.period.is_some() {
                windows.iter().position(|w| w.period == state.period)
            } else if states.len() == 1 && !used && limits.iter().all(|l| l.period.is_some()) {
                // The drafts put first the policy that the count is for.
                let holds = |w: &WindowReading| w.limit >= Some(amount.as_secs());
                windows.iter().position(holds)
            } else {
                None
            };
            let Some(index) = index else {
                placed = false;
                continue;
            };
            let window = &mut windows[index];
            window.period = window.period.or(state.period);
            let remaining = if used {
                let left = |limit| Decimal::from_secs(limit).saturating_sub(amount).as_secs();
                window.limit.map(left)
            } else {
                Some(amount.as_secs())
            };
            // A call that succeeds against a limit of 0 shows that 0 means no limit.
            let unlimited = remaining == Some(0)
                && self.reading.success
                && limits
                    .get(index)
                    .is_some_and(|l| l.amount == Some(Decimal::ZERO));
            window.remaining = remaining.filter(|_| !unlimited);
        }
        if !placed {
            self.note(problem::UNEVEN);
        }
    }

    /// Reads a header of periods, one for each listed window.
    #[cold]
    fn read_periods(&mut self, slots: &Slots) {
        let lines = self.lines(slots, Role::Period).iter();
        let members = lines.flat_map(|line| split(line, |byte| matches!(byte, b',' | b'/')));
        let periods: ArrayVec<_, MAX_WINDOWS> = members
            .map(|text| parse_period(text, slots.millis(Role::Period)))
            .take(MAX_WINDOWS)
            .collect();
        if periods.contains(&None) {
            self.note(problem::PERIOD);
        }
        let windows = &mut self.reading.windows[self.first..];
        if !windows.is_empty() && periods.len() != windows.len() {
            return self.note(problem::UNEVEN);
        }
        for (window, stated) in windows.iter_mut().zip(periods) {
            window.period = stated.or(window.period);
        }
    }

    /// Reads the best reset header that can be read: a delay needs no clock, so it comes first.
    #[inline]
    pub(super) fn read_resets(&mut self, slots: &Slots, listed: usize, parser: Option<&Parser>) {
        const ROLES: [Role; 3] = [Role::ResetAfter, Role::Reset, Role::ResetAt];
        let Some(best) = ROLES.iter().position(|&role| slots.has(role)) else {
            return;
        };
        let mut resets = Resets::new();
        for &role in &ROLES[best..] {
            if slots.has(role) && self.list_resets(slots, role, parser, &mut resets) {
                break;
            }
        }
        self.place_resets(&resets, listed);
    }

    /// Replaces `resets` with those of one header. False if none of them can be read.
    #[inline]
    fn list_resets(
        &mut self,
        slots: &Slots,
        role: Role,
        parser: Option<&Parser>,
        resets: &mut Resets,
    ) -> bool {
        resets.clear();
        let millis = slots.millis(role);
        let mut readable = 0;
        let mut keep = |reset: Option<Wait>| {
            if !resets.is_full() {
                readable += usize::from(reset.is_some());
                resets.push(reset);
            }
        };
        for line in self.lines(slots, role) {
            let Some(parser) = parser else {
                self.clock.list(line, millis, &mut keep);
                continue;
            };
            for number in parser.parse(line) {
                keep(from_float(number).and_then(|n| self.clock.number(n, millis)));
            }
        }
        if readable < resets.len() {
            self.note(problem::RESET);
        }
        readable > 0
    }

    #[inline]
    fn place_resets(&mut self, resets: &[Option<Wait>], listed: usize) {
        let refill = self.family.refill;
        let windows = &mut self.reading.windows[self.first..self.first + listed];
        match *resets {
            _ if resets.len() == listed => {
                for (window, reset) in windows.iter_mut().zip(resets) {
                    if let Some(reset) = reset {
                        reset.give_to(window, refill);
                    }
                }
            }
            [] | [None] => {}
            // It may yet find its window in another family.
            [Some(reset)] if listed == 0 => {
                if let Some(window) = self.add_window() {
                    reset.give_to(window, refill);
                }
            }
            [Some(reset)] => {
                if !share_reset(windows, reset, |_| true) {
                    self.keep_stray(reset.length);
                }
            }
            _ => {
                self.note(problem::UNEVEN);
                for reset in resets.iter().flatten() {
                    self.keep_stray(reset.length);
                }
            }
        }
    }
}
