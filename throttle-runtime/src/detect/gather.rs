//! One pass over the headers, which sorts the lines that matter into families.

use std::hint::cold_path;
use std::ptr;

use arrayvec::ArrayVec;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::builder::Named;
use super::memo::{Memo, may_matter};
use super::name::{Family, Name, Role};
use super::problem;

/// Longer values are ignored.
const MAX_VALUE: usize = 4096;
/// The most rate-limit lines read from one response.
const MAX_LINES: usize = 128;
/// Lines kept free, so that no flood of counts can hide a `Retry-After`.
const RESERVED_LINES: usize = 16;
/// The most families read from one response.
const MAX_GROUPS: usize = 32;

/// The rate-limit lines of one response.
pub(super) struct Gathered<'a> {
    lines: ArrayVec<&'a [u8], { MAX_LINES + RESERVED_LINES }>,
    pub(super) groups: ArrayVec<Group, MAX_GROUPS>,
    /// The headers that are about the whole response.
    pub(super) general: Slots,
    /// The family of the headers that the user or a profile named.
    named: Option<u32>,
    named_lines: [Span; 3],
    previous: Option<&'a HeaderName>,
    /// Some role came in several lines.
    repeats: bool,
    pub(super) problem: Option<&'static str>,
}

/// The headers of one family in one spelling.
pub(super) struct Group {
    pub(super) family: Family,
    pub(super) slots: Slots,
}

/// Where the lines of each role are.
pub(super) struct Slots([Span; Role::COUNT]);

#[derive(Clone, Copy)]
#[repr(align(4))]
struct Span {
    start: u8,
    length: u8,
    millis: bool,
}

/// The limit, remaining and reset headers that the user or a profile named.
type Names<'a> = [Option<&'a Named>; 3];

impl Group {
    const EMPTY: Self = Self {
        family: Family::PLAIN,
        slots: Slots::EMPTY,
    };
}

impl Span {
    const EMPTY: Self = Self {
        start: 0,
        length: 0,
        millis: false,
    };

    /// Adds a line, unless the span is that of another header with the same meaning.
    /// True if it is the first.
    #[inline]
    fn extend(&mut self, line: u8, repeat: bool, millis: bool) -> bool {
        if self.length == 0 {
            *self = Self {
                start: line,
                length: 1,
                millis,
            };
            return true;
        }
        cold_path();
        self.length += u8::from(repeat && self.start + self.length == line);
        false
    }
}

impl Slots {
    const EMPTY: Self = Self([Span::EMPTY; Role::COUNT]);

    #[inline]
    pub(super) fn has(&self, role: Role) -> bool {
        self.0[role as usize].length > 0
    }

    /// Whether the header's name says that it is in milliseconds.
    pub(super) fn millis(&self, role: Role) -> bool {
        self.0[role as usize].millis
    }
}

impl<'a> Gathered<'a> {
    #[inline]
    pub(super) fn new() -> Self {
        Self {
            lines: ArrayVec::new(),
            groups: ArrayVec::new(),
            general: Slots::EMPTY,
            named: None,
            named_lines: [Span::EMPTY; 3],
            previous: None,
            repeats: false,
            problem: None,
        }
    }

    /// Takes in every header that the grammars know or that was named.
    pub(super) fn collect(&mut self, headers: &'a HeaderMap, names: &Names<'_>) {
        Memo::with(|memo| self.scan(headers, names, memo));
        if names.iter().any(Option::is_some) {
            self.adopt(names);
        }
        if self.repeats {
            self.drop_echoes();
        }
    }

    #[inline]
    pub(super) fn lines(&self, slots: &Slots, role: Role) -> &[&'a [u8]] {
        lines_of(&self.lines, slots.0[role as usize])
    }

    /// The family that the user's periods and parsers are for, if one stands out.
    pub(super) fn primary(&self) -> Option<u32> {
        let is_plain = |group: &Group| group.family.id == Family::PLAIN.id;
        self.named.or_else(|| match &*self.groups {
            [only] => Some(only.family.id),
            groups => groups.iter().any(is_plain).then_some(Family::PLAIN.id),
        })
    }

    /// Compiled apart, so that its loop has the registers to itself.
    #[inline(never)]
    fn scan(&mut self, headers: &'a HeaderMap, names: &Names<'_>, memo: &mut Memo) {
        let length_bit = |name: &str| 1_u64 << (name.len() % 64);
        let [a, b, c] = names.map(|named| named.map_or(0, |n| length_bit(n.name.as_str())));
        let named_lengths = a | b | c;
        let candidates = (headers.iter())
            .map(|(name, value)| (name, name.as_str(), value))
            .filter(|(_, text, _)| may_matter(text) || named_lengths & length_bit(text) != 0);
        for (name, text, value) in candidates {
            let meaning = memo.meaning(text);
            if named_lengths != 0 && names.iter().flatten().any(|named| named.name == name) {
                self.take_named(name, value, meaning, names);
            } else if meaning.is_some() {
                self.take(name, value, meaning);
            }
        }
    }

    /// Keeps a line. Gives its index, and whether it follows another line of its header.
    #[inline]
    fn take(
        &mut self,
        name: &'a HeaderName,
        value: &'a HeaderValue,
        meaning: Option<&Name>,
    ) -> Option<(u8, bool)> {
        let general = meaning.is_some_and(|meaning| !meaning.role.is_of_window());
        let line = self.push_line(value, general)?;
        // The lines of one header come together, and share one name.
        let repeat = (self.previous.replace(name)).is_some_and(|last| ptr::eq(last, name));
        if let Some(meaning) = meaning {
            let slots = if general {
                &mut self.general
            } else {
                let group = self.group_of(&meaning.family)?;
                &mut self.groups[group].slots
            };
            if !slots.0[meaning.role as usize].extend(line, repeat, meaning.millis) {
                self.repeats = true;
            }
        }
        Some((line, repeat))
    }

    #[cold]
    fn take_named(
        &mut self,
        name: &'a HeaderName,
        value: &'a HeaderValue,
        meaning: Option<&Name>,
        names: &Names<'_>,
    ) {
        let Some((line, repeat)) = self.take(name, value, meaning) else {
            return;
        };
        for (span, named) in self.named_lines.iter_mut().zip(names) {
            if let Some(named) = named.filter(|named| named.name == name) {
                self.repeats |= !span.extend(line, repeat, named.millis);
            }
        }
    }

    #[inline]
    fn push_line(&mut self, value: &'a HeaderValue, reserved: bool) -> Option<u8> {
        let line = self.lines.len();
        if value.len() > MAX_VALUE {
            cold_path();
            self.problem = Some(problem::TOO_LONG);
            return None;
        }
        if line >= MAX_LINES {
            cold_path();
            if !reserved || self.lines.is_full() {
                self.problem = Some(problem::TOO_MANY);
                return None;
            }
        }
        self.lines.push(value.as_bytes());
        line.try_into().ok()
    }

    #[inline]
    fn group_of(&mut self, family: &Family) -> Option<usize> {
        self.position(|known| known.spelling == family.spelling)
            .or_else(|| {
                if self.groups.is_full() {
                    self.problem = Some(problem::TOO_MANY);
                    return None;
                }
                // Filled in place: a copy of fields that were just written stalls the processor.
                self.groups.push(Group::EMPTY);
                self.groups.last_mut()?.family = *family;
                Some(self.groups.len() - 1)
            })
    }

    #[inline]
    fn position(&self, test: impl Fn(&Family) -> bool) -> Option<usize> {
        self.groups.iter().position(|group| test(&group.family))
    }

    /// Puts the named headers in the place of the detected ones that they stand for.
    #[inline(never)]
    fn adopt(&mut self, names: &Names<'_>) {
        let spans = self.named_lines;
        if spans.iter().all(|span| span.length == 0) {
            // Beside other rate-limit headers, the likely cause is a misspelt name.
            if !self.groups.is_empty() {
                self.problem.get_or_insert(problem::NAMED_MISSING);
            }
            return;
        }
        let Some(group) = self.home_of(names) else {
            return;
        };
        let Group { family, slots } = &mut self.groups[group];
        self.named = Some(family.id);
        // A named reset goes where it is read first.
        let roles = [Role::Limit, Role::Remaining, Role::ResetAfter];
        for (role, span) in roles.into_iter().zip(spans) {
            if span.length > 0 {
                slots.0[role as usize] = span;
            }
        }
    }

    /// The group that supplies whatever was not named.
    fn home_of(&mut self, names: &Names<'_>) -> Option<usize> {
        if let Some(family) = names.iter().flatten().find_map(|n| n.family.as_ref()) {
            return self.group_of(family);
        }
        let primary = self.primary();
        let detected = self.position(|family| Some(family.id) == primary);
        let [Some(_), Some(_), _] = names else {
            return detected.or_else(|| self.group_of(&Family::PLAIN));
        };
        // With both counts named, the detected ones are another window's.
        let own = self.group_of(&Family::NAMED)?;
        if let Some(detected) = detected {
            for reset in [Role::Reset as usize, Role::ResetAfter as usize] {
                self.groups[own].slots.0[reset] = self.groups[detected].slots.0[reset];
            }
        }
        Some(own)
    }

    /// Keeps one line of each header in a group that a proxy has merely sent twice.
    #[cold]
    fn drop_echoes(&mut self) {
        for Group { slots, .. } in &mut self.groups {
            let echoes = |span: &Span| {
                let lines = lines_of(&self.lines, *span);
                lines.array_windows().all(|[a, b]| a == b)
            };
            if slots.0.iter().any(|span| span.length > 1) && slots.0.iter().all(echoes) {
                for span in &mut slots.0 {
                    span.length = span.length.min(1);
                }
            }
        }
    }
}

#[inline]
fn lines_of<'l, 'a>(lines: &'l [&'a [u8]], span: Span) -> &'l [&'a [u8]] {
    match (usize::from(span.start), usize::from(span.length)) {
        (_, 0) => &[],
        (start, length) => &lines[start..start + length],
    }
}
