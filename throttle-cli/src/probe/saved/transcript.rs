//! Takes away what a client or a terminal printed around the responses.

use anstream::adapter::strip_str;
use http::StatusCode;

use crate::probe::request;
use crate::probe::secrets::Secrets;

const METER_TITLE: &str = "% Total";

/// A line with no white space at its end, and its number in the file.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
}

/// The lines from the first response on. Credentials in a saved request go to `secrets`.
pub fn responses<'a>(text: &'a str, secrets: &mut Secrets) -> Result<Vec<Line<'a>>, String> {
    let ending = if text.contains('\n') { '\n' } else { '\r' };
    let metered = text
        .split(ending)
        .take(5)
        .any(|line| line.contains(METER_TITLE));
    let tidy = if metered {
        without_meter
    } else {
        str::trim_end
    };
    let mut lines: Vec<_> = ((1..).zip(text.split(ending)))
        .map(|(number, text)| Line {
            number,
            text: tidy(text),
        })
        .skip_while(|line| is_preamble(line.text.trim_start()))
        .collect();
    let first = *lines.first().ok_or("it holds no response")?;

    let marks = ["* ", "> ", "< ", "Note: "];
    if marks.iter().any(|mark| first.text.starts_with(mark)) {
        let sent = lines.iter().filter_map(|line| line.text.strip_prefix("> "));
        sent.for_each(|text| learn(text, secrets));
        lines.retain(|line| line.text == "<" || line.text.starts_with("< "));
        for line in &mut lines {
            line.text = line.text.get(2..).unwrap_or_default();
        }
        if lines.is_empty() {
            return Err(format!(
                "line {} starts the output of `curl -v`, but no line of a response (`< `) follows",
                first.number
            ));
        }
    } else if request_target(first.text).is_some() {
        let start = lines.iter().position(Line::is_status).ok_or_else(|| {
            format!(
                "line {} starts a request, and no response follows",
                first.number
            )
        })?;
        lines.drain(..start).for_each(|l| learn(l.text, secrets));
    }
    Ok(lines)
}

/// Takes out a terminal's colours, and the no-break spaces of text that was copied from a page.
pub fn plain(text: &str) -> String {
    let text = text.replace('\u{a0}', " ");
    if !text.contains("\x1b[") {
        return text;
    }
    // Line by line, so that a sequence with no end cannot swallow the next header.
    let lines = text.split('\n').map(|line| strip_str(line).to_string());
    lines.collect::<Vec<_>>().join("\n")
}

pub fn skip_blank<'a>(lines: &'a [Line<'a>]) -> &'a [Line<'a>] {
    let blank = lines.iter().take_while(|line| line.text.is_empty());
    &lines[blank.count()..]
}

impl Line<'_> {
    /// The code of a status line of any HTTP version.
    pub fn status(&self) -> Option<StatusCode> {
        let mut words = self.text.split_whitespace();
        let (protocol, version) = words.next()?.split_once('/')?;
        let numbered = version.bytes().all(|b| b.is_ascii_digit() || b == b'.');
        let status = words.next()?.parse().ok();
        status.filter(|_| protocol.eq_ignore_ascii_case("HTTP") && numbered)
    }

    pub fn is_status(&self) -> bool {
        self.status().is_some()
    }
}

/// A blank line, a comment, a prompt, a code fence, or the title of curl's progress meter.
fn is_preamble(text: &str) -> bool {
    let starts = ["#", "$ ", "```", METER_TITLE, "Dload "];
    text.is_empty() || starts.iter().any(|start| text.starts_with(start))
}

/// Under `2>&1`, curl redraws its progress meter after a carriage return, in front of any line.
fn without_meter(text: &str) -> &str {
    let text = text.trim_end();
    let drawn = text.trim_start().starts_with(|c: char| c.is_ascii_digit());
    if drawn && text.contains(':') {
        text.trim_start_matches(|c: char| c.is_ascii_digit() || "\r -:.kMG".contains(c))
    } else {
        text
    }
}

fn request_target(text: &str) -> Option<&str> {
    let mut words = text.split_whitespace();
    let (method, target, version) = (words.next()?, words.next()?, words.next()?);
    let is_method = method.bytes().all(|byte| byte.is_ascii_uppercase());
    (is_method && version.starts_with("HTTP/")).then_some(target)
}

fn learn(text: &str, secrets: &mut Secrets) {
    if let Some(target) = request_target(text) {
        secrets.learn_target(target);
    } else if let Some((name, value)) = request::header(text) {
        secrets.learn_header(&name, &value);
    } else {
        secrets.learn_body(text.as_bytes());
    }
}
