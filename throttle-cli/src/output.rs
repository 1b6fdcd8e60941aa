//! Writing to the terminal: safe text, JSON, and windows as bars.

use std::fmt::{self, Write as _};
use std::io::Write as _;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use throttle_runtime::Confidence;

use crate::failure::Failure;

pub const BOLD: Style = Style::new().bold();
pub const ALARM: Style = AnsiColor::Red.on_default().bold();
const BAR_CELLS: usize = 20;

/// One window of a response or an account. Its JSON has the names of the fields.
#[derive(Serialize)]
pub struct Window {
    pub dimension: String,
    pub limit: Option<u64>,
    pub remaining: Option<u64>,
    pub period_s: Option<Seconds>,
    pub reset_in_s: Option<Seconds>,
}

/// A duration: a number in JSON, and such as `1m 30s` in text.
#[derive(Clone, Copy)]
pub struct Seconds(pub Duration);

/// Writes to standard output, without the styles where they are not wanted.
pub fn print(text: &str) -> Result<(), Failure> {
    let mut out = anstream::stdout().lock();
    (out.write_all(text.as_bytes()).and_then(|()| out.flush())).map_err(Failure::Output)
}

/// Writes one line of JSON, in which whatever could act on a terminal is escaped.
pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    let json = serde_json::to_string(value).map_err(|error| Failure::Output(error.into()))?;
    let escaped = escape(&json, |out, c| {
        for unit in c.encode_utf16(&mut [0; 2]) {
            _ = write!(out, "\\u{unit:04x}");
        }
    });
    print(&(escaped + "\n"))
}

/// Serialises a value as it is displayed.
pub fn as_text<S: serde::Serializer>(
    value: &impl fmt::Display,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

/// Writes a labelled line to standard error.
pub fn complain(label: &str, message: &str) {
    let message = printable(message);
    _ = writeln!(anstream::stderr(), "{ALARM}{label}:{ALARM:#} {message}");
}

/// Text from elsewhere, with control, direction and other invisible characters spelt out.
pub fn printable(text: &str) -> String {
    escape(text, |out, c| out.extend(c.escape_debug()))
}

/// One line for each window, in columns: a bar of what is left, the counts, and the reset.
pub fn bars<'a>(windows: impl Iterator<Item = (&'a Window, Seconds, Confidence)>) -> String {
    let count = |count: Option<u64>| count.map_or("?".to_owned(), |count| count.to_string());
    let rows: Vec<_> = windows
        .map(|(window, period, confidence)| {
            let (remaining, limit) = (count(window.remaining), count(window.limit));
            let counts = format!("{remaining} of {limit} {} left", window.dimension);
            (window, counts, format!("per {period} ({confidence})"))
        })
        .collect();
    let (wide, wider) = (rows.iter()).fold((0, 0), |(a, b), (_, counts, period)| {
        (counts.len().max(a), period.len().max(b))
    });
    let mut text = String::new();
    for (window, counts, period) in rows {
        let reset = match window.reset_in_s {
            Some(wait) => format!("resets in {wait}"),
            None => "no reset known".to_owned(),
        };
        let bar = bar(window);
        _ = writeln!(text, "  {bar}  {counts:wide$}  {period:wider$}  {reset}");
    }
    text
}

/// Empty only when nothing is left.
fn bar(window: &Window) -> String {
    let (remaining, limit) = match (window.remaining, window.limit) {
        (Some(0), _) => (0, 1),
        (Some(remaining), Some(limit @ 1..)) => (remaining.min(limit), limit),
        _ => return "·".repeat(BAR_CELLS),
    };
    let cells = u128::from(remaining) * BAR_CELLS as u128 / u128::from(limit);
    let cells = usize::try_from(cells).unwrap_or(BAR_CELLS);
    let cells = cells.max(usize::from(remaining > 0));
    let colour = match cells {
        0..=1 => AnsiColor::Red,
        2..=4 => AnsiColor::Yellow,
        _ => AnsiColor::Green,
    };
    let (full, empty) = ("█".repeat(cells), "░".repeat(BAR_CELLS - cells));
    let style = colour.on_default();
    format!("{style}{full}{empty}{style:#}")
}

fn escape(text: &str, spell: impl Fn(&mut String, char)) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if matches!(c, ' '..='~') || c.escape_debug().len() == 1 {
            out.push(c);
        } else {
            spell(&mut out, c);
        }
    }
    out
}

impl Serialize for Seconds {
    #[expect(clippy::cast_precision_loss, reason = "exact up to 104 days")]
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // `as_secs_f64` rounds twice, which can turn 1.118 into 1.1179999999999999.
        serializer.serialize_f64(self.0.as_nanos() as f64 / 1e9)
    }
}

impl fmt::Display for Seconds {
    /// Rounded up: to a millisecond below ten seconds, else to a second.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let step = if self.0.as_secs() < 10 { 1 } else { 1000 };
        let millis = self.0.as_nanos().div_ceil(step * 1_000_000) * step;
        // Days are split off, since humantime would go on to months of 30.44 days.
        let (days, rest) = (millis / 86_400_000, millis % 86_400_000);
        let rest = Duration::from_millis(rest.try_into().unwrap_or_default());
        match (days, humantime::format_duration(rest)) {
            (0, rest) => write!(f, "{rest}"),
            _ if rest.is_zero() => write!(f, "{days}d"),
            (_, rest) => write!(f, "{days}d {rest}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invisible_characters_are_spelt_out_and_letters_are_kept() {
        assert_eq!(
            printable("é日\"\\\x1b[2J\u{9b}\u{202e}\u{2066}\u{2028}\n\x7f"),
            r#"é日"\\u{1b}[2J\u{9b}\u{202e}\u{2066}\u{2028}\n\u{7f}"#
        );
    }

    #[test]
    fn durations_are_rounded_up() {
        let shown = [0, 1_500, 59_001, 86_400_000, 3_456_060_000]
            .map(|millis| Seconds(Duration::from_millis(millis)).to_string());
        assert_eq!(shown, ["0s", "1s 500ms", "1m", "1d", "40d 1m"]);
    }
}
