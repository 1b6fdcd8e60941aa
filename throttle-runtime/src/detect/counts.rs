//! Lists of counts: `60`, `10, 500`, `10/500`, `20:1,100:120`, `100;w=60` and `600/15m`.

use std::time::Duration;

use arrayvec::ArrayVec;

use super::parsed::Parser;
use super::problem;
use super::value::{Decimal, decimal, from_float, integer, parse_period, split, split_pair};
use crate::reading::MAX_WINDOWS;

/// One member of a list. An unreadable one keeps its place, so that the others keep theirs.
#[derive(Clone, Copy)]
pub(super) struct Count {
    pub(super) amount: Option<Decimal>,
    pub(super) period: Option<Duration>,
}

/// What the slash in `10/60` means.
#[derive(Clone, Copy)]
pub(super) enum Slash {
    Separates,
    PerSeconds,
    /// Windows are listed shortest first, so `10/2` is not a list.
    SeparatesIfRising,
}

/// The members of all the lines of one header.
pub(super) struct Counts {
    /// One more than there can be windows, for a leading pointer to a policy.
    pub(super) members: ArrayVec<Count, { MAX_WINDOWS + 1 }>,
    pub(super) problem: Option<&'static str>,
}

impl Counts {
    #[inline]
    pub(super) fn new() -> Self {
        Self {
            members: ArrayVec::new(),
            problem: None,
        }
    }

    /// Reads the lines with the user's parser if there is one. `slash` is asked only if needed.
    #[inline]
    pub(super) fn read(
        &mut self,
        lines: &[&[u8]],
        parser: Option<&Parser>,
        slash: impl Fn() -> Slash,
    ) {
        for line in lines {
            if let Some(parser) = parser {
                for number in parser.parse(line) {
                    self.push(from_float(number), None);
                }
            } else if let Some(whole) = integer(line) {
                self.push(Some(Decimal::from_secs(whole)), None);
            } else {
                self.read_list(line, slash());
            }
        }
    }

    /// How many members could be read.
    pub(super) fn known(&self) -> usize {
        let amounts = self.members.iter().filter_map(|count| count.amount);
        amounts.count()
    }

    fn read_list(&mut self, line: &[u8], slash: Slash) {
        for member in split(line, |byte| byte == b',') {
            let slash = if member.len() < line.trim_ascii().len() {
                Slash::PerSeconds
            } else {
                slash
            };
            self.read_member(member, slash);
        }
    }

    fn read_member(&mut self, member: &[u8], slash: Slash) {
        let Some(at) = member.iter().position(|b| matches!(b, b';' | b':' | b'/')) else {
            return self.push(decimal(member), None);
        };
        let amount = decimal(member[..at].trim_ascii());
        let rest = member[at + 1..].trim_ascii();
        let period = match member[at] {
            b';' => split(rest, |byte| byte == b';')
                .filter_map(|parameter| split_pair(parameter, b'='))
                .find_map(|(key, value)| matches!(key, b"w" | b"window").then_some(value)),
            b'/' if separates(amount, rest, slash) => {
                self.push(amount, None);
                for part in rest.split(|&byte| byte == b'/') {
                    self.push(decimal(part.trim_ascii()), None);
                }
                return;
            }
            _ => Some(rest),
        };
        match period.map(|text| parse_period(text, false)) {
            Some(None) => self.problem = Some(problem::PERIOD),
            Some(period) => return self.push(amount, period),
            None => {}
        }
        self.push(amount, None);
    }

    #[inline]
    fn push(&mut self, amount: Option<Decimal>, period: Option<Duration>) {
        if amount.is_none() {
            self.problem = Some(problem::COUNT);
        }
        if self.members.try_push(Count { amount, period }).is_err() {
            self.problem = Some(problem::TOO_MANY);
        }
    }
}

/// Whether the slash between `first` and `rest` separates two windows.
fn separates(first: Option<Decimal>, rest: &[u8], slash: Slash) -> bool {
    match (decimal(rest), slash) {
        (None, _) => rest.contains(&b'/') || parse_period(rest, false).is_none(),
        (Some(_), Slash::Separates) => true,
        (Some(_), Slash::PerSeconds) => false,
        (second, Slash::SeparatesIfRising) => first <= second,
    }
}
