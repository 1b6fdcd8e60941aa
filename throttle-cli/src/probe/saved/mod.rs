//! Finding the last response's head in a saved file.
//!
//! `transcript` takes away what a tool printed around the responses, `head` reads one of them, and
//! this module decides which is the last. A line may hold a credential, so messages give only its
//! number.

mod head;
mod transcript;

use std::time::SystemTime;

use http::StatusCode;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION, RETRY_AFTER, TRANSFER_ENCODING};
use throttle_runtime::Detector;
use url::Url;

use self::head::Head;
use self::transcript::Line;
use super::secrets::Secrets;
use super::{Response, request};
use crate::args::Saved;
use crate::failure::Failure;
use crate::input::Source;

const TOO_LARGE: &str = "the last response's headers do not end within the first 1 MiB";

/// The response, and a warning for each thing that had to be assumed.
pub(super) fn read(
    source: Source,
    args: &Saved,
    url: Option<Url>,
    secrets: &mut Secrets,
) -> Result<(Response, Vec<String>), Failure> {
    let (text, more) = source.start()?;
    let text = transcript::plain(&text);
    // The last line may be cut short.
    let whole = text.rsplit_once('\n').filter(|_| more);
    let text = whole.map_or(&*text, |(whole, _)| whole);
    let lines = transcript::responses(text, secrets).map_err(|why| source.fault(why))?;
    let head = last(&lines).map_err(|why| source.fault(why))?;
    if more && (head.rest.is_empty() || redirects(&head)) {
        return Err(source.fault(TOO_LARGE));
    }

    let mut doubts = Vec::from_iter(doubt_about_body(&head));
    let status = head.status.or(args.status).unwrap_or_else(|| {
        let unread = head.headers.contains_key(RETRY_AFTER);
        doubts.push(format!(
            "there is no status line, so 200 is assumed{}; give another with --status",
            if unread {
                " and Retry-After is ignored"
            } else {
                ""
            }
        ));
        StatusCode::OK
    });
    let response = Response {
        status,
        headers: head.headers,
        url,
        received: args.now.unwrap_or_else(SystemTime::now),
    };
    Ok((response, doubts))
}

fn last<'a>(lines: &'a [Line<'a>]) -> Result<Head<'a>, String> {
    let mut head = Head::read(lines)?;
    while let Some(next) = following(&head)? {
        head = next;
    }
    let interim = |s: StatusCode| s.is_informational() && s != StatusCode::SWITCHING_PROTOCOLS;
    if head.status.is_some_and(interim) || head.opens_tunnel {
        return Err(format!(
            "line {} starts an interim response or a proxy's, and the final one does not follow",
            head.line
        ));
    }
    Ok(head)
}

/// The response after this one, unless what follows is this one's body.
fn following<'a>(head: &Head<'a>) -> Result<Option<Head<'a>>, String> {
    let Some(status) = head.status else {
        return Ok(None);
    };
    let rest = transcript::skip_blank(head.rest);

    if !rest.first().is_some_and(Line::is_status) {
        return Ok(redirects(head).then(|| past_body(rest)).flatten());
    }

    let next = Head::read(rest);
    let length = (head.headers.get(CONTENT_LENGTH)).and_then(|n| n.to_str().ok()?.parse().ok());
    let from_origin = head.headers.contains_key(CONTENT_TYPE)
        || head.headers.contains_key(TRANSFER_ENCODING)
        || length > Some(0)
        || head.headers.keys().any(is_read);
    let leads_on = match status.as_u16() {
        // No body is allowed, or curl leaves it out and asks again.
        100..=199 | 204 | 300..=399 | 401 | 407 => true,
        // Not every proxy says that it has opened a tunnel.
        200 => head.opens_tunnel || !from_origin,
        _ => false,
    };
    if leads_on {
        return next.map(Some);
    }
    // What is longer than the body cannot be the body, as when `curl --retry -D` saves each try.
    Ok((next.ok()).filter(|next| length.is_some_and(|length: usize| next.size > length)))
}

/// Unlike curl, some tools also save the body of a redirect, which may end with no line break.
fn past_body<'a>(lines: &'a [Line<'a>]) -> Option<Head<'a>> {
    let (at, first) = lines.iter().enumerate().find_map(|(at, line)| {
        let text = &line.text[line.text.rfind("HTTP/")?..];
        Some((at, Line { text, ..*line })).filter(|(_, line)| line.is_status())
    })?;
    let head = Head::starting(first, &lines[at + 1..]).ok();
    head.filter(|head| !head.headers.is_empty())
}

fn redirects(head: &Head) -> bool {
    head.status.is_some_and(|status| status.is_redirection()) && head.headers.contains_key(LOCATION)
}

fn doubt_about_body(head: &Head) -> Option<String> {
    let first = transcript::skip_blank(head.rest).first()?;
    let looks_like = if first.is_status() {
        "another response"
    } else {
        request::header(first.text).filter(|(name, _)| is_read(name))?;
        "a header"
    };
    Some(format!(
        "line {} looks like {looks_like}, but is taken for the body, since the blank line before \
         it ends the headers",
        first.number
    ))
}

fn is_read(name: &http::HeaderName) -> bool {
    Detector::default().reads_header(name)
}
