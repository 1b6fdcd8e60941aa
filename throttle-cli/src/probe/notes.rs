//! What a user should know about a response before trusting its reading.

use std::time::UNIX_EPOCH;

use http::StatusCode;
use http::header::{AGE, LOCATION};
use throttle_runtime::{Confidence, Detector, Reading, WindowReading};
use url::{Position, Url};

use super::Response;

/// The remarks on a response. They may hold text from the server.
pub fn on_reading(response: &Response, detector: &Detector, reading: &Reading) -> Vec<String> {
    let mut notes = Vec::from_iter(on_status(response, reading));
    if let Some(problem) = reading.problem() {
        notes.push(format!("A header was left unread: {problem}."));
    }
    let age = (response.headers.get(AGE)).and_then(|age| age.to_str().ok()?.parse::<u64>().ok());
    // With a reset, the limiter needs no period.
    let assumed = |window: &WindowReading| {
        window.reset_in.is_none() && detector.period_of(window).1 == Confidence::Estimated
    };
    let advice = if reading.windows().is_empty() && age > Some(0) {
        "The response came from a cache (its Age is above 0), so its counts are ignored. Probe a \
         URL that is not cached."
    } else if reading.windows().is_empty() {
        "With no announced quota, the attribute obeys Retry-After and learns the rate from \
         refusals. If the API documents a limit, add it, as in `limits = \"60/1m\"`."
    } else if reading.windows().iter().any(assumed) {
        "The server states no period or reset, so a period is assumed. If the API documents it, \
         probe again with --window, once for each window, to have it in the attribute."
    } else {
        return notes;
    };
    notes.push(advice.to_owned());
    notes
}

/// A warning if the reading of a saved response depends on when it was received.
pub fn on_clock(response: &Response, detector: &Detector) -> Option<String> {
    let waits = |now| {
        let reading = response.read_at(detector, now);
        let resets: Vec<_> = reading.windows().iter().map(|w| w.reset_in).collect();
        (resets, reading.retry_after())
    };
    (waits(response.received) != waits(UNIX_EPOCH)).then(|| {
        "the response has no usable Date header, so its times are measured from now; give the time \
         of receipt with --now"
            .to_owned()
    })
}

fn on_status(response: &Response, reading: &Reading) -> Option<String> {
    let status = response.status;
    if status.is_redirection() && response.headers.contains_key(LOCATION) {
        let target = target(response).map_or(String::new(), |target| format!(" to {target}"));
        return Some(format!(
            "The response is a redirect{target}, which was not followed. Probe that URL to see \
             its limits."
        ));
    }
    let denied = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    (denied && !reading.is_refusal()).then(|| {
        "The request was not authorised. A valid credential, sent with -H, may get other limits."
            .to_owned()
    })
}

/// Where a redirect leads, without the login and the query, which may hold new credentials.
fn target(response: &Response) -> Option<String> {
    let location = response.headers.get(LOCATION)?.to_str().ok()?;
    let url = (Url::options().base_url(response.url.as_ref()))
        .parse(location)
        .ok()?;
    let place = &url[Position::BeforeHost..Position::AfterPath];
    url.has_host()
        .then(|| format!("{}://{place}", url.scheme()))
}
