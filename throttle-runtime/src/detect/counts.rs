//! Lists of counts: `60`, `10, 500`, `10/500`, `20:1,100:120`, `100;w=60` and `600/15m`.

use std::time::Duration;

use arrayvec::ArrayVec;

use super::parsed::Parser;
use super::problem;
use super::value::{Decimal, Token, from_float, parse_period};
use super::value::{split, split_pair, unquoted_position};
use crate::reading::MAX_WINDOWS;

/// One member of a list. An unreadable one keeps its place, so that the others keep theirs.
#[derive(Clone, Copy)]
pub(super) struct Count {
    pub(super) amount: Option<Decimal>,
    pub(super) period: Option<Duration>,
    /// It is below zero, which is either "unknown" or an overdraft.
    pub(super) negative: bool,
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
            match parser {
                Some(parser) => self.read_with(parser, line),
                None => self.read_line(line, &slash),
            }
        }
    }

    /// How many members could be read.
    pub(super) fn known(&self) -> usize {
        let amounts = self.members.iter().filter_map(|count| count.amount);
        amounts.count()
    }

    #[cold]
    fn read_with(&mut self, parser: &Parser, line: &[u8]) {
        for number in parser.parse(line) {
            self.push(from_float(number), None, number < 0.0);
        }
    }

    #[inline]
    fn read_line(&mut self, line: &[u8], slash: &impl Fn() -> Slash) {
        let mut rest = line;
        loop {
            let start = rest;
            let amount = Token::take(&mut rest, is_delimiter).decimal();
            let negative = amount.is_none() && matches!(start, [b'-', b'1'..=b'9', ..]);
            let period = match rest {
                [] | [b',', ..] => None,
                [b'/', after @ ..] if separates(line, amount, after, slash()) => None,
                _ => self.take_period(&mut rest),
            };
            self.push(amount, period, negative);
            let [_, after @ ..] = rest else { return };
            if self.members.is_full() {
                self.problem = Some(problem::TOO_MANY);
                return;
            }
            rest = after;
        }
    }

    /// Takes the rest of a member: `:60`, `/1m` or parameters.
    #[inline(never)]
    fn take_period(&mut self, rest: &mut &[u8]) -> Option<Duration> {
        let (suffix, after) = rest.split_at(unquoted_position(rest, |byte| byte == b','));
        *rest = after;
        let text = match suffix.split_first()? {
            (b';', parameters) => split(parameters, |byte| byte == b';')
                .filter_map(|parameter| split_pair(parameter, b'='))
                .find_map(|(key, value)| matches!(key, b"w" | b"window").then_some(value))?,
            (_, period) => period.trim_ascii(),
        };
        let period = parse_period(text, false);
        if period.is_none() {
            self.problem = Some(problem::PERIOD);
        }
        period
    }

    #[inline]
    fn push(&mut self, amount: Option<Decimal>, period: Option<Duration>, negative: bool) {
        if amount.is_none() {
            self.problem = Some(problem::COUNT);
        }
        let count = Count {
            amount,
            period,
            negative,
        };
        if self.members.is_full() {
            self.problem = Some(problem::TOO_MANY);
        } else {
            self.members.push(count);
        }
    }
}

fn is_delimiter(byte: u8) -> bool {
    matches!(byte, b',' | b'/' | b';' | b':')
}

/// Whether the slash between `first` and `rest` separates two windows of `line`.
#[inline(never)]
fn separates(line: &[u8], first: Option<Decimal>, mut rest: &[u8], slash: Slash) -> bool {
    let second = Token::take(&mut rest, is_delimiter);
    let Some(number) = second.decimal() else {
        return second.period().is_none();
    };
    match slash {
        // Where commas separate the windows, slashes do not.
        _ if line.contains(&b',') => false,
        Slash::Separates => true,
        _ if line.split(|&byte| byte == b'/').count() > 2 => true,
        Slash::PerSeconds => false,
        Slash::SeparatesIfRising => first <= Some(number),
    }
}
