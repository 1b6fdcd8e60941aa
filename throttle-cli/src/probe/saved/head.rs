//! One response's status and headers.

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use super::is_read;
use super::transcript::Line;
use crate::probe::request;

const MAX_HEADERS: usize = 10_000;
const CURL_ERROR: &str = "curl: (";
/// What a browser lists above the headers.
const BROWSER_LABELS: [&str; 4] = [
    "Request URL",
    "Request Method",
    "Remote Address",
    "Referrer Policy",
];
/// Where the status is if there is no status line: in HTTP/2, a browser and CGI.
const STATUS_LABELS: [&str; 3] = [":status", "Status Code", "Status"];

pub struct Head<'a> {
    /// The number of its first line.
    pub line: usize,
    pub status: Option<StatusCode>,
    /// It says that it is a proxy's answer to `CONNECT`.
    pub opens_tunnel: bool,
    pub headers: HeaderMap,
    /// Its bytes, without line endings.
    pub size: usize,
    /// The blank line that ends it, and all that follows.
    pub rest: &'a [Line<'a>],
}

struct Field<'a> {
    line: usize,
    name: &'a str,
    value: String,
}

impl<'a> Head<'a> {
    /// Reads up to the first blank line.
    pub fn read(lines: &'a [Line<'a>]) -> Result<Self, String> {
        let (first, after) = lines.split_first().ok_or("it holds no response")?;
        Self::starting(*first, after)
    }

    /// Reads from a first line that may be only the end of one in the file.
    pub fn starting(first: Line<'a>, after: &'a [Line<'a>]) -> Result<Self, String> {
        // `curl -v` shows no blank line after an interim response.
        let interim = first.status().is_some_and(|s| s.is_informational());
        let ends = |line: &Line| matches!(line.text, "" | "```") || (interim && line.is_status());
        let (block, rest) = after.split_at(after.iter().position(ends).unwrap_or(after.len()));
        let block = &[&[first], block].concat();
        if block.len() > MAX_HEADERS {
            return Err(format!(
                "line {} starts more than {MAX_HEADERS} lines with no blank one, which is too many \
                 for a response's headers",
                first.number
            ));
        }
        let mut head = Self {
            line: first.number,
            status: first.status(),
            opens_tunnel: first.status() == Some(StatusCode::OK)
                && first.text.to_ascii_lowercase().ends_with(" established"),
            headers: HeaderMap::new(),
            size: block.iter().map(|line| line.text.len()).sum(),
            rest,
        };
        let fields = match head.status {
            Some(_) => head.fields(&block[1..])?,
            None => alternating(block).map_or_else(|| head.fields(block), Ok)?,
        };
        for field in &fields {
            head.add(field)?;
        }
        Ok(head)
    }

    /// Reads lines of `Name: value`. One indented past the first goes on with the line before it.
    fn fields(&self, lines: &[Line<'a>]) -> Result<Vec<Field<'a>>, String> {
        let indent = |line: &Line| line.text.len() - line.text.trim_start().len();
        let margin = lines.first().map_or(0, indent);
        let mut fields: Vec<Field> = Vec::new();
        for line in lines {
            let text = line.text.trim_start();
            if let Some(field) = fields.last_mut().filter(|_| indent(line) > margin) {
                if request::header(text).is_some_and(|(name, _)| is_read(&name)) {
                    return Err(format!(
                        "line {} is indented, so it could be a header or the rest of the one \
                         before it; remove the indent if it is a header",
                        line.number
                    ));
                }
                field.value.extend([" ", text]);
                continue;
            }
            // The name of a pseudo-header starts with a colon.
            let colon = text.match_indices(':').find(|&(at, _)| at > 0);
            let colon = colon.filter(|_| !text.starts_with(CURL_ERROR));
            let (name, value) = match colon {
                Some((at, _)) if is_name(text[..at].trim_end()) => (&text[..at], &text[at + 1..]),
                _ => return Err(self.no_header(line)),
            };
            fields.push(Field {
                line: line.number,
                name: name.trim_end(),
                value: value.to_owned(),
            });
        }
        Ok(fields)
    }

    fn add(&mut self, field: &Field) -> Result<(), String> {
        if self.status.is_none() && is_among(field.name, &STATUS_LABELS) {
            let code = field.value.split_whitespace().next();
            self.status = code.and_then(|code| code.parse().ok());
        }
        let Ok(name) = field.name.parse::<HeaderName>() else {
            return Ok(());
        };
        // A byte that no header may hold spoils only its own value.
        let value = field
            .value
            .trim()
            .replace(|c: char| c.is_ascii_control() && c != '\t', "\u{fffd}");
        let value = HeaderValue::from_bytes(value.as_bytes()).ok();
        let added = value.and_then(|value| self.headers.try_append(name, value).ok());
        (added.map(drop)).ok_or_else(|| format!("the header on line {} is not valid", field.line))
    }

    fn no_header(&self, line: &Line) -> String {
        let text = line.text.trim_start();
        let why = if line.is_status() && self.status.is_some() {
            "is a second status line; put a blank line between responses"
        } else if line.is_status() {
            "is a status line that follows other text; remove what comes before it"
        } else if text.starts_with("HTTP/") {
            "is a status line with no valid code; it should read like `HTTP/1.1 200 OK`"
        } else if text.starts_with(CURL_ERROR) {
            "is an error from curl, not a response"
        } else if text.contains(['\0', '\u{fffd}']) {
            "is not text: the file is binary, compressed, or UTF-16 with no byte-order mark"
        } else if line.number > self.line {
            "is not a header (`Name: value`); a body must follow a blank line"
        } else if text.starts_with(['{', '[', '<']) {
            "looks like a body with no headers before it; save them with `curl -i` or `curl -D`"
        } else {
            "is neither a status line nor a header (`Name: value`); save the response with \
             `curl -i` or `curl -D`"
        };
        format!("line {} {why}", line.number)
    }
}

/// Reads what Chrome's network panel copies: each name on one line, and its value on the next.
fn alternating<'a>(lines: &[Line<'a>]) -> Option<Vec<Field<'a>>> {
    let (pairs, []) = lines.as_chunks() else {
        return None;
    };
    let field = |[name, value]: &[Line<'a>; 2]| {
        let is_header = (value.text.split_once(": ")).is_some_and(|(name, _)| is_name(name));
        let field = Field {
            line: name.number,
            name: name.text.trim_end_matches(':'),
            value: value.text.to_owned(),
        };
        (is_name(field.name) && !is_header).then_some(field)
    };
    let fields: Vec<_> = pairs.iter().map(field).collect::<Option<_>>()?;
    // Any list of words would pass otherwise.
    let plausible = fields.iter().any(|field| field.name.contains('-'));
    plausible.then_some(fields)
}

fn is_name(name: &str) -> bool {
    let name = name.strip_prefix(':').unwrap_or(name);
    name.parse::<HeaderName>().is_ok()
        || is_among(name, &BROWSER_LABELS)
        || is_among(name, &STATUS_LABELS)
}

fn is_among(name: &str, labels: &[&str]) -> bool {
    labels.iter().any(|label| name.eq_ignore_ascii_case(label))
}
