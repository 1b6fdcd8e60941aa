//! What `probe` prints, as JSON or as text.

use std::fmt;

use http::StatusCode;
use serde::Serialize;
use throttle_runtime::{Confidence, Detector, Reading};

use super::secrets::Secrets;
use super::{Response, attribute, lookalike, notes};
use crate::args::Options;
use crate::output::{self, ALARM, BOLD, Seconds, Window, printable};

/// The findings on one response. No text in it holds a credential.
#[derive(Serialize)]
pub struct Report {
    status: u16,
    origin: Option<String>,
    #[serde(flatten)]
    detected: Windows,
    retry_after_s: Option<Seconds>,
    refused: bool,
    headers: Vec<(String, String)>,
    look_alikes: Vec<(String, String)>,
    /// What the attribute reads, if its options were guessed from look-alikes.
    suggested: Option<Windows>,
    attribute: String,
    #[serde(skip)]
    import: &'static str,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Windows {
    windows: Vec<Window>,
    /// The period that each window is paced by.
    periods: Vec<Period>,
}

#[derive(Serialize)]
struct Period {
    period_s: Seconds,
    #[serde(serialize_with = "output::as_text")]
    confidence: Confidence,
}

impl Report {
    pub(super) fn new(
        response: &Response,
        given: &Options,
        detector: &Detector,
        secrets: &Secrets,
    ) -> Self {
        let reading = response.read(detector);
        let suggestion = lookalike::suggest(response, given, &reading, secrets);
        let (options, best) = (suggestion.as_ref()).map_or((given, &reading), |(o, r)| (o, r));
        let named = [
            &options.limit_header,
            &options.remaining_header,
            &options.reset_header,
        ];

        let (mut headers, mut look_alikes) = (Vec::new(), Vec::new());
        for (name, value) in &response.headers {
            if detector.reads_header(name) {
                headers.push(secrets.show(name, value));
            } else if lookalike::resembles(name) || named.iter().any(|n| n.as_ref() == Some(name)) {
                look_alikes.push(secrets.show(name, value));
            }
        }
        let notes = notes::on_reading(response, detector, best);
        Self {
            status: response.status.as_u16(),
            origin: response.origin(),
            detected: Windows::new(&reading, detector, secrets),
            retry_after_s: reading.retry_after().map(Seconds),
            refused: reading.is_refusal(),
            headers,
            look_alikes,
            suggested: (suggestion.as_ref()).map(|_| Windows::new(best, detector, secrets)),
            attribute: attribute::code(options),
            import: attribute::import(options),
            notes: notes.iter().map(|note| secrets.hide(note)).collect(),
        }
    }
}

impl Windows {
    fn new(reading: &Reading, detector: &Detector, secrets: &Secrets) -> Self {
        let mut read = reading.windows().to_vec();
        read.sort_by_key(|w| {
            let limit = (w.limit.is_none(), w.limit);
            (w.dimension, limit, w.period, w.remaining)
        });
        let windows = read.iter().map(|window| Window {
            dimension: secrets.hide(window.dimension.as_str()),
            limit: window.limit,
            remaining: window.remaining,
            period_s: window.period.map(Seconds),
            reset_in_s: window.reset_in.map(Seconds),
        });
        let periods = read.iter().map(|window| {
            let (period, confidence) = detector.period_of(window);
            Period {
                period_s: Seconds(period),
                confidence,
            }
        });
        Self {
            windows: windows.collect(),
            periods: periods.collect(),
        }
    }
}

impl fmt::Display for Windows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.windows.is_empty() {
            return writeln!(f, "  no quota");
        }
        let rows = self.windows.iter().zip(&self.periods);
        let rows = rows.map(|(window, period)| (window, period.period_s, period.confidence));
        f.write_str(&output::bars(rows))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{BOLD}{}", self.status)?;
        let status = StatusCode::from_u16(self.status).ok();
        if let Some(reason) = status.and_then(|status| status.canonical_reason()) {
            write!(f, " {reason}")?;
        }
        match &self.origin {
            Some(origin) => writeln!(f, "{BOLD:#} from {origin}")?,
            None => writeln!(f, "{BOLD:#}")?,
        }

        list(f, "Rate-limit headers", &self.headers)?;
        write!(f, "\n{BOLD}Detected{BOLD:#}\n{}", self.detected)?;
        if self.refused {
            writeln!(f, "  {ALARM}the call was refused{ALARM:#}")?;
        }
        if let Some(wait) = self.retry_after_s {
            writeln!(f, "  the server asks for a wait of {wait}")?;
        }
        if !self.look_alikes.is_empty() {
            list(f, "Look-alike headers, not read", &self.look_alikes)?;
        }
        if let Some(windows) = &self.suggested {
            let title = "With the options below, which are guessed from those names";
            write!(f, "\n{BOLD}{title}{BOLD:#}\n{windows}")?;
        }

        writeln!(f, "\n{BOLD}Attribute to paste{BOLD:#}")?;
        writeln!(f, "  {}\n\n  {}\n", self.import, self.attribute)?;
        writeln!(
            f,
            "With several keys, add `identity = api_key`, naming the function's argument.\n\
             Give functions that spend the same quota one `scope = \"name\"`."
        )?;
        (self.notes.iter()).try_for_each(|note| writeln!(f, "\n{}", printable(note)))
    }
}

fn list(f: &mut fmt::Formatter<'_>, title: &str, headers: &[(String, String)]) -> fmt::Result {
    writeln!(f, "\n{BOLD}{title}{BOLD:#}")?;
    if headers.is_empty() {
        return writeln!(f, "  none");
    }
    (headers.iter()).try_for_each(|(name, value)| writeln!(f, "  {name}: {}", printable(value)))
}
