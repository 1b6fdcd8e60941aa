//! Resets and waits: delays, Unix times and dates, measured against the server's clock.

use std::cell::RefCell;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use arrayvec::ArrayString;

use super::duration::duration;
use super::value::{Decimal, Token, decimal, integer, split_pair, trim};
use crate::WindowReading;
use crate::reading::{MAX_WAIT, Refill};

/// A stated wait, and how it was written.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub(super) length: Duration,
    whole_seconds: bool,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Seconds,
    /// With units, as in `6m0s`.
    Duration,
    AgainstDate,
    AgainstOwnClock,
}

impl Wait {
    /// The reset that `window` has.
    pub(super) fn of(window: &WindowReading) -> Option<Self> {
        Some(Self {
            length: window.reset_in?,
            whole_seconds: window.reset_form.whole_seconds,
            form: match (window.reset_absolute, window.reset_form.from_date) {
                (false, _) => Form::Seconds,
                (true, true) => Form::AgainstDate,
                (true, false) => Form::AgainstOwnClock,
            },
        })
    }

    /// Makes this the reset of `window`, which refills as `by_name` if the wait has units.
    #[inline]
    pub(super) fn give_to(self, window: &mut WindowReading, by_name: Refill) {
        window.reset_in = Some(self.length);
        window.reset_absolute = matches!(self.form, Form::AgainstDate | Form::AgainstOwnClock);
        window.reset_form.whole_seconds = self.whole_seconds;
        window.reset_form.from_date = self.form == Form::AgainstDate;
        if self.form == Form::Duration && by_name == Refill::Continuous {
            window.refill = by_name;
        }
    }

    #[inline]
    fn new(length: Duration, stated: Duration, form: Form) -> Option<Self> {
        (length <= MAX_WAIT).then_some(Self {
            length,
            whole_seconds: stated.subsec_nanos() == 0,
            form,
        })
    }
}

/// The time of one response: its `Date`, else the client's clock. Each is read only if needed.
pub(super) struct Clock<'a> {
    date_lines: &'a [&'a [u8]],
    own: &'a dyn Fn() -> SystemTime,
    now: Option<(Duration, Form)>,
}

impl<'a> Clock<'a> {
    pub(super) fn new(date_lines: &'a [&'a [u8]], own: &'a dyn Fn() -> SystemTime) -> Self {
        Self {
            date_lines,
            own,
            now: None,
        }
    }

    /// The `Date` in Unix seconds, if anything was measured against it.
    pub(super) fn date_used(&self) -> Option<u64> {
        let (now, form) = self.now?;
        (form == Form::AgainstDate).then_some(now.as_secs())
    }

    /// Hands `each` every wait in a line, with `None` for one that cannot be read.
    #[inline]
    pub(super) fn list(&mut self, line: &[u8], millis: bool, mut each: impl FnMut(Option<Wait>)) {
        let mut rest = trim(line);
        // An HTTP date has a comma of its own.
        if rest.first().is_some_and(u8::is_ascii_alphabetic) {
            return each(http_date(rest).and_then(|time| self.until(time)));
        }
        loop {
            match Token::take(&mut rest, |byte| matches!(byte, b',' | b'/')) {
                Token::Integer(number) => each(self.number(Decimal::from_secs(number), millis)),
                Token::Text(text) => each(self.one(text, millis)),
            }
            let [_, after @ ..] = rest else { return };
            rest = after;
        }
    }

    /// A number, a duration with units or an ISO 8601 time.
    #[inline]
    pub(super) fn one(&mut self, text: &[u8], millis: bool) -> Option<Wait> {
        if text.get(4) == Some(&b'-') {
            return self.until(iso_time(str::from_utf8(text).ok()?)?);
        }
        if let Some(number) = decimal(text) {
            return self.number(number, millis);
        }
        if let Some(length) = duration(text) {
            return Wait::new(length, length, Form::Duration);
        }
        let (before_parameters, _) = split_pair(text, b';')?;
        self.number(decimal(before_parameters)?, millis)
    }

    /// Tells the unit from the size: a delay, or Unix seconds, milli-, micro- or nanoseconds.
    #[inline]
    pub(super) fn number(&mut self, number: Decimal, millis: bool) -> Option<Wait> {
        match number.as_secs() {
            ..1_000_000_000_000 if millis => Wait::new(number / 1000, number / 1000, Form::Seconds),
            ..1_000_000_000 => Wait::new(number, number, Form::Seconds),
            1_000_000_000..1_000_000_000_000 => self.until(number),
            whole @ 1_000_000_000_000..1_000_000_000_000_000 => {
                self.until(Duration::from_millis(whole))
            }
            whole @ 1_000_000_000_000_000..1_000_000_000_000_000_000 => {
                self.until(Duration::from_micros(whole))
            }
            whole => self.until(Duration::from_nanos(whole)),
        }
    }

    #[inline]
    fn until(&mut self, time: Duration) -> Option<Wait> {
        let (now, form) = *self.now.get_or_insert_with(|| {
            match self.date_lines.iter().find_map(|line| date(line)) {
                Some(date) => (Duration::from_secs(date), Form::AgainstDate),
                None => (
                    since_epoch((self.own)()).unwrap_or_default(),
                    Form::AgainstOwnClock,
                ),
            }
        });
        Wait::new(time.saturating_sub(now), time, form)
    }
}

/// A `Date` header in Unix seconds. The last is remembered, as it holds for a whole second.
#[inline]
fn date(line: &[u8]) -> Option<u64> {
    const LENGTH: usize = "Thu, 01 Jan 2026 00:00:00 GMT".len();
    thread_local! {
        static LAST: RefCell<([u8; LENGTH], Option<u64>)> = const { RefCell::new(([0; LENGTH], None)) };
    }
    let parse = || http_date(line).map(|time| time.as_secs());
    let Ok(text) = <&[u8; LENGTH]>::try_from(line) else {
        return parse();
    };
    LAST.with_borrow_mut(|last| {
        if last.0 != *text {
            *last = (*text, parse());
        }
        last.1
    })
}

/// The first date in `text`, where a proxy may have joined two. Go and PHP servers write the zone
/// as `UTC` or `+0000`.
#[cold]
fn http_date(text: &[u8]) -> Option<Duration> {
    let text = str::from_utf8(text).ok()?.trim_ascii();
    let zoned = [" GMT", " UTC", " +0000"]
        .iter()
        .find_map(|zone| text.split_once(zone));
    let mut date = ArrayString::<40>::from(zoned.map_or(text, |(date, _)| date)).ok()?;
    if zoned.is_some() {
        date.try_push_str(" GMT").ok()?;
    }
    since_epoch(httpdate::parse_http_date(&date).ok()?)
}

/// humantime reads the time of day with its seconds, so those are supplied and the offset is
/// applied here. With no offset the time is UTC.
#[inline(never)]
fn iso_time(text: &str) -> Option<Duration> {
    const TO_MINUTES: usize = "2026-01-01T00:00".len();
    let zone_at = text.get(TO_MINUTES..)?.find(['Z', 'z', '+', '-', ' ']);
    let (local, zone) = text.split_at(zone_at.map_or(text.len(), |at| TO_MINUTES + at));
    let mut whole = ArrayString::<48>::from(local).ok()?;
    if local.len() == TO_MINUTES {
        whole.push_str(":00");
    }
    whole.make_ascii_uppercase();
    let local = since_epoch(humantime::parse_rfc3339_weak(&whole).ok()?)?;
    match zone.trim_ascii().as_bytes() {
        b"" | b"Z" | b"z" | b"UTC" => Some(local),
        [b'+', ahead @ ..] => local.checked_sub(offset(ahead)?),
        [b'-', behind @ ..] => local.checked_add(offset(behind)?),
        _ => None,
    }
}

/// `05:30`, `0530` or `05`.
fn offset(text: &[u8]) -> Option<Duration> {
    let (hours, minutes) = match *text {
        [a, b] => ([a, b], *b"00"),
        [a, b, c, d] | [a, b, b':', c, d] => ([a, b], [c, d]),
        _ => return None,
    };
    Some(Duration::from_mins(
        60 * integer(&hours)? + integer(&minutes)?,
    ))
}

fn since_epoch(time: SystemTime) -> Option<Duration> {
    time.duration_since(UNIX_EPOCH).ok()
}
