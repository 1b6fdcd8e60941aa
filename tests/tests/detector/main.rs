//! The detector, through its public API. A binary of its own, since it counts allocations.

mod cases;
mod forms;
mod hostile;
mod settings;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use throttle_runtime::{Detector, Dimension, Reading};

/// 2026-01-01T00:00:00Z.
fn now() -> SystemTime {
    UNIX_EPOCH + Duration::from_hours(490_896)
}

fn append(headers: &mut HeaderMap, name: &str, value: &[u8]) {
    let name: HeaderName = name.parse().unwrap();
    headers.append(name, HeaderValue::from_bytes(value).unwrap());
}

/// Headers from lines of `name: value`.
fn headers(lines: &str) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for line in lines.lines() {
        let (name, value) = line.split_once(':').unwrap();
        append(&mut headers, name.trim(), value.trim().as_bytes());
    }
    headers
}

fn read_at(detector: &Detector, url: Option<&str>, status: u16, lines: &str) -> Reading {
    let status = StatusCode::from_u16(status).unwrap();
    detector.read(status, &headers(lines), url, now())
}

fn read(detector: &Detector, status: u16, lines: &str) -> Reading {
    read_at(detector, None, status, lines)
}

/// A reading in few words: `tokens 9/10 per 60s reset 5s; refused; wait 3s; problem`.
fn brief(reading: &Reading) -> String {
    let count = |count: Option<u64>| count.map_or("?".into(), |count| count.to_string());
    let span = |label, span: Option<Duration>| span.map(|span| format!("{label} {span:?}"));
    let windows = reading.windows().iter().map(|window| {
        let words = [
            (window.dimension != Dimension::REQUESTS).then(|| window.dimension.to_string()),
            Some(format!(
                "{}/{}",
                count(window.remaining),
                count(window.limit)
            )),
            span("per", window.period),
            span("reset", window.reset_in),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    });
    let rest = [
        reading.is_refusal().then(|| "refused".into()),
        span("wait", reading.retry_after()),
        reading.problem().map(|_| "problem".into()),
    ];
    let parts: Vec<_> = windows.chain(rest.into_iter().flatten()).collect();
    parts.join("; ")
}
