//! One pass over the headers, which sorts the lines that matter into families.

use std::ptr;

use arrayvec::ArrayVec;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::memo::with_meaning;
use super::name::{Family, Name, Role};
use super::problem;

/// Longer values are ignored.
const MAX_VALUE: usize = 4096;
/// The most rate-limit lines read from one response.
const MAX_LINES: usize = 128;
/// The most families read from one response.
const MAX_GROUPS: usize = 32;

/// The rate-limit lines of one response.
pub(super) struct Gathered<'a> {
    lines: ArrayVec<&'a [u8], MAX_LINES>,
    pub(super) groups: ArrayVec<Group, MAX_GROUPS>,
    /// The headers that are about the whole response.
    pub(super) general: Slots,
    /// The family of the headers that the user or a profile named.
    named: Option<u32>,
    pub(super) problem: Option<&'static str>,
}

/// The headers of one family in one spelling.
pub(super) struct Group {
    pub(super) family: Family,
    pub(super) slots: Slots,
}

/// Where the lines of each role are.
#[derive(Default)]
pub(super) struct Slots([Span; Role::COUNT]);

#[derive(Clone, Copy, Default)]
struct Span {
    start: u8,
    length: u8,
    millis: bool,
}

impl Slots {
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
            general: Slots::default(),
            named: None,
            problem: None,
        }
    }

    /// Takes in every header that the grammars know, then the limit, remaining and reset headers
    /// that were `named`.
    pub(super) fn collect(&mut self, headers: &'a HeaderMap, named: [Option<&HeaderName>; 3]) {
        let mut previous = ptr::null();
        let mut repeats = false;
        for (name, value) in headers {
            with_meaning(name.as_str(), |meaning| {
                // The lines of one header come together, and share one name.
                let repeat = ptr::eq(name, previous);
                repeats |= repeat;
                previous = name;
                self.add(meaning, value, repeat);
            });
        }
        if named.iter().any(Option::is_some) {
            self.adopt(headers, named);
        }
        if repeats || self.named.is_some() {
            self.drop_echoes();
        }
    }

    #[inline]
    pub(super) fn lines(&self, slots: &Slots, role: Role) -> &[&'a [u8]] {
        lines_of(&self.lines, slots.0[role as usize])
    }

    /// The family that the user's periods and parsers are for, if one stands out.
    pub(super) fn primary(&self) -> Option<u32> {
        let mut ids = self.groups.iter().map(|group| group.family.id);
        let only = ids.clone().next().filter(|_| self.groups.len() == 1);
        self.named
            .or_else(|| ids.find(|&id| id == Family::PLAIN.id))
            .or(only)
    }

    #[inline]
    fn add(&mut self, name: &Name, value: &'a HeaderValue, repeat: bool) {
        let Some(line) = self.push_line(value) else {
            return;
        };
        let slots = if name.role.is_of_window() {
            let Some(group) = self.group_of(&name.family) else {
                return;
            };
            &mut self.groups[group].slots
        } else {
            &mut self.general
        };
        let span = &mut slots.0[name.role as usize];
        if span.length == 0 {
            *span = Span {
                start: line,
                length: 1,
                millis: name.millis,
            };
        } else if repeat && span.start + span.length == line {
            span.length += 1;
        }
    }

    #[inline]
    fn push_line(&mut self, value: &'a HeaderValue) -> Option<u8> {
        let line = u8::try_from(self.lines.len()).ok()?;
        if value.len() > MAX_VALUE {
            self.problem = Some(problem::TOO_LONG);
            return None;
        }
        if self.lines.try_push(value.as_bytes()).is_err() {
            self.problem = Some(problem::TOO_MANY);
            return None;
        }
        Some(line)
    }

    #[inline]
    fn group_of(&mut self, family: &Family) -> Option<usize> {
        self.position(|known| known.spelling == family.spelling)
            .or_else(|| {
                if self.groups.is_full() {
                    self.problem = Some(problem::TOO_MANY);
                    return None;
                }
                self.groups.push(Group {
                    family: *family,
                    slots: Slots::default(),
                });
                Some(self.groups.len() - 1)
            })
    }

    #[inline]
    fn position(&self, test: impl Fn(&Family) -> bool) -> Option<usize> {
        self.groups.iter().position(|group| test(&group.family))
    }

    /// Puts the named headers in the place of the detected ones that they stand for.
    fn adopt(&mut self, headers: &'a HeaderMap, named: [Option<&HeaderName>; 3]) {
        let spans = named.map(|name| name.and_then(|name| self.push_named(headers, name)));
        if spans.iter().all(Option::is_none) {
            self.problem = Some(problem::NAMED_MISSING);
            return;
        }
        let Some(group) = self.home_of(named) else {
            return;
        };
        let Group { family, slots } = &mut self.groups[group];
        self.named = Some(family.id);
        let roles = [Role::Limit, Role::Remaining, Role::ResetAfter];
        for (role, span) in roles.into_iter().zip(spans) {
            slots.0[role as usize] = span.unwrap_or(slots.0[role as usize]);
        }
    }

    fn push_named(&mut self, headers: &'a HeaderMap, name: &HeaderName) -> Option<Span> {
        let values = headers.get_all(name).into_iter();
        let mut lines = values.filter_map(|value| self.push_line(value));
        Some(Span {
            start: lines.next()?,
            length: 1 + u8::try_from(lines.count()).ok()?,
            millis: name.as_str().ends_with("-ms"),
        })
    }

    /// The group that supplies whatever was not named.
    fn home_of(&mut self, named: [Option<&HeaderName>; 3]) -> Option<usize> {
        let mut known = None;
        for name in named.into_iter().flatten().rev() {
            with_meaning(name.as_str(), |meaning| {
                if meaning.role.is_of_window() {
                    known = Some(meaning.family);
                }
            });
        }
        if let Some(family) = known {
            return self.group_of(&family);
        }
        let primary = self.primary();
        let detected = self.position(|family| Some(family.id) == primary);
        let [Some(_), Some(_), _] = named else {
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
    let start = usize::from(span.start);
    &lines[start..start + usize::from(span.length)]
}
