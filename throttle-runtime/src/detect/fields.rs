//! Headers that hold keys and values: every generation of the IETF `RateLimit` and
//! `RateLimit-Policy` fields, their imitations, and `used/size`.
//!
//! Real servers break the grammar of structured fields (RFC 9651), so a strict parser will not do.

use std::time::Duration;

use arrayvec::ArrayVec;

use super::pass::{Pass, set_limit};
use super::problem;
use super::value::{Decimal, decimal, digest, parse_period, unquoted_position};
use super::value::{split, split_pair, trim, unquote};
use crate::reading::{Bucket, MAX_WINDOWS, Refill};
use crate::{Dimension, WindowReading};

/// One list member with its parameters, or one whole dictionary.
#[derive(Default)]
struct Item<'a> {
    name: Option<&'a [u8]>,
    quota: Option<&'a [u8]>,
    remaining: Option<&'a [u8]>,
    available: Option<&'a [u8]>,
    reset: Option<&'a [u8]>,
    window: Option<&'a [u8]>,
    unit: Option<&'a [u8]>,
    partition: Option<&'a [u8]>,
}

/// A limit and its period, stated apart from what is left of it.
#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub(super) quota: Decimal,
    pub(super) period: Option<Duration>,
    pub(super) name: Option<Bucket>,
    pub(super) unit: Option<Dimension>,
}

/// The partition key of each window that has one, by the window's index.
pub(super) type Partitions<'a> = ArrayVec<(usize, &'a [u8]), MAX_WINDOWS>;

impl Pass<'_> {
    /// Adds a window for each item of a `RateLimit` field.
    pub(super) fn read_state<'a>(&mut self, lines: &[&'a [u8]], partitions: &mut Partitions<'a>) {
        for_each_item(lines, &mut |item| {
            let index = self.reading.windows.len();
            if self.add_state(item).is_none() {
                self.note(problem::FIELD);
            } else if let Some(partition) = item.partition {
                partitions.push((index, partition));
            }
        });
    }

    fn add_state(&mut self, item: &Item<'_>) -> Option<()> {
        // In `"name";a=50;w=30`, `w` is the time that `a` has to last.
        let (remaining, reset, period) = match item.available {
            Some(available) => (Some(available), item.reset.or(item.window), None),
            None => (item.remaining, item.reset, item.window),
        };
        item.quota.or(remaining).or(reset)?;
        let quota = optional(item.quota, decimal)?;
        let remaining = optional(remaining, decimal)?;
        let reset = optional(reset, |text| self.clock.one(text, false))?;
        let period = optional(period, |text| parse_period(text, false))?;

        let window = self.add_window()?;
        window.bucket = item.name.map(digest);
        window.period = period.or(window.period);
        window.remaining = remaining.map(|remaining| remaining.as_secs());
        if let Some(quota) = quota {
            set_limit(window, quota);
        }
        if let Some(reset) = reset {
            reset.give_to(window, Refill::Unknown);
        }
        Some(())
    }

    /// Joins each item of a `RateLimit-Policy` field to its window.
    pub(super) fn read_policies(&mut self, lines: &[&[u8]], partitions: &Partitions<'_>) {
        for_each_item(lines, &mut |item| {
            let Some(policy) = item.policy() else {
                return self.note(problem::FIELD);
            };
            self.join(policy, |index| {
                let mut keys = partitions.iter().filter(|(window, _)| *window == index);
                keys.all(|(_, key)| item.partition.is_none_or(|own| own == *key))
            });
        });
    }

    /// Completes the window that has the policy's name, else its quota, or adds one for it.
    pub(super) fn join(&mut self, policy: Policy, in_partition: impl Fn(usize) -> bool) {
        let quota = Some(policy.quota.as_secs());
        let matches = |window: &WindowReading| match (window.bucket, policy.name) {
            (Some(name), Some(own)) => {
                name == own && window.limit.is_none_or(|_| window.limit == quota)
            }
            _ => window.limit == quota,
        };
        let windows = &self.reading.windows;
        let found = (self.first..windows.len()).find(|&index| {
            let window = &windows[index];
            matches(window)
                && window.period.is_none_or(|_| window.period == policy.period)
                && in_partition(index)
        });
        let window = match found {
            Some(index) => Some(&mut self.reading.windows[index]),
            None => self.add_window(),
        };
        if let Some(window) = window {
            window.bucket = policy.name.or(window.bucket);
            window.period = policy.period.or(window.period);
            window.dimension = policy.unit.unwrap_or(window.dimension);
            set_limit(window, policy.quota);
        }
    }

    /// Adds a window for each `32/40` or `api-usage=32/40(remark)`.
    pub(super) fn read_used_of_size(&mut self, lines: &[&[u8]]) {
        let separator = |byte| matches!(byte, b',' | b';');
        for member in lines.iter().flat_map(|line| split(line, separator)) {
            let member = split_pair(member, b'(').map_or(member, |(before, _)| before);
            let member = split_pair(member, b'=').map_or(member, |(_, value)| value);
            let counts =
                split_pair(member, b'/').and_then(|(used, size)| decimal(used).zip(decimal(size)));
            let Some((used, size)) = counts else {
                self.note(problem::COUNT);
                continue;
            };
            if size.as_secs() > 0
                && let Some(window) = self.add_window()
            {
                window.limit = Some(size.as_secs());
                window.remaining = Some(size.saturating_sub(used).as_secs());
            }
        }
    }
}

impl<'a> Item<'a> {
    fn policy(&self) -> Option<Policy> {
        let unit = |text| match unquote(text) {
            b"request" => Some(Dimension::REQUESTS),
            b"" => None,
            unit => str::from_utf8(unit).ok().map(Dimension::new),
        };
        Some(Policy {
            quota: decimal(self.quota?)?,
            period: optional(self.window, |text| parse_period(text, false))?,
            name: self.name.map(digest),
            unit: optional(self.unit, unit)?,
        })
    }

    #[inline]
    fn set(&mut self, key: Option<&[u8]>, value: &'a [u8], starts_member: bool) {
        match (key, value) {
            (Some(key), _) => {
                if let Some(slot) = self.slot(key) {
                    *slot = Some(value);
                }
            }
            // Of `"fixed window";"api"`, the second is the name.
            (None, [b'"', ..]) => self.name = Some(unquote(value)),
            (None, _) if !starts_member => {}
            (None, [b'0'..=b'9', ..]) => self.quota = Some(value),
            (None, _) => self.name = Some(value),
        }
    }

    #[inline]
    fn slot(&mut self, key: &[u8]) -> Option<&mut Option<&'a [u8]>> {
        Some(match key {
            b"q" | b"l" | b"limit" | b"total" => &mut self.quota,
            b"r" | b"remaining" => &mut self.remaining,
            b"a" => &mut self.available,
            b"t" | b"reset" | b"resets" => &mut self.reset,
            b"w" | b"window" => &mut self.window,
            b"qu" => &mut self.unit,
            b"pk" => &mut self.partition,
            _ => return None,
        })
    }
}

/// Calls `each` with every item. One ends where a member has no key, as in a list, or has a key
/// that came before, as where two dictionaries were joined.
fn for_each_item<'a>(lines: &[&'a [u8]], each: &mut dyn FnMut(&Item<'a>)) {
    let mut item = Item::default();
    let mut begun = false;
    for mut rest in lines.iter().copied() {
        let mut starts_member = true;
        while !rest.is_empty() {
            let (key, value) = take_pair(&mut rest);
            if key.is_some() || !value.is_empty() {
                let repeated = |key| item.slot(key).is_some_and(|slot| slot.is_some());
                if begun && starts_member && key.is_none_or(repeated) {
                    each(&item);
                    item = Item::default();
                }
                begun = true;
                item.set(key, value, starts_member);
            }
            starts_member = rest.split_off_first() == Some(&b',');
        }
    }
    if begun {
        each(&item);
    }
}

/// Takes `key=value`, or a value alone, and leaves the separator that ends it.
#[inline]
fn take_pair<'a>(rest: &mut &'a [u8]) -> (Option<&'a [u8]>, &'a [u8]) {
    let (first, after) =
        rest.split_at(unquoted_position(rest, |b| matches!(b, b',' | b';' | b'=')));
    let [b'=', after @ ..] = after else {
        *rest = after;
        return (None, trim(first));
    };
    let (value, after) = after.split_at(unquoted_position(after, |b| matches!(b, b',' | b';')));
    *rest = after;
    (Some(trim(first)), trim(value))
}

/// Reads a value that may be absent. `None` if it is there and malformed.
#[allow(clippy::option_option, reason = "absent and malformed differ")]
#[inline]
fn optional<'a, T>(
    text: Option<&'a [u8]>,
    read: impl FnOnce(&'a [u8]) -> Option<T>,
) -> Option<Option<T>> {
    text.map_or(Some(None), |text| read(text).map(Some))
}
