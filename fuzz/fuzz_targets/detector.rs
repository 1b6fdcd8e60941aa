//! Feeds the detector a URL on the first line, then lines of `name:value`.
//!
//! ```sh
//! cargo +nightly fuzz run -s none detector -- -dict=fuzz/detector.dict -max_total_time=600 -timeout=5
//! ```

#![no_main]

use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use throttle_runtime::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use throttle_runtime::{Detector, Reading};

static DETECTORS: LazyLock<[Detector; 3]> = LazyLock::new(|| {
    let named = Detector::builder()
        .windows([1, 60].map(Duration::from_secs))
        .remaining_header("left")
        .reset_header("retry-after");
    let parsed = named.clone().limit_header("cap").parse_counts(|text| {
        let numbers = text.split('|').map(str::parse::<f64>);
        numbers.collect::<Vec<_>>()
    });
    [Detector::builder(), named, parsed].map(|settings| settings.build().unwrap())
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut lines = input.split(|&byte| byte == b'\n');
    let url = lines.next().and_then(|url| str::from_utf8(url).ok());
    let headers: HeaderMap = lines.filter_map(header).collect();
    let status = [200, 400, 403, 429, 503][input.len() % 5];
    let status = StatusCode::from_u16(status).unwrap();
    let now = UNIX_EPOCH + Duration::from_secs(1_767_225_600);
    for detector in &*DETECTORS {
        check(&detector.read(status, &headers, url, now));
    }
});

fn header(line: &[u8]) -> Option<(HeaderName, HeaderValue)> {
    let mut parts = line.splitn(2, |&byte| byte == b':');
    let name = HeaderName::from_bytes(parts.next()?).ok()?;
    Some((name, HeaderValue::from_bytes(parts.next()?).ok()?))
}

/// What the account relies on.
fn check(reading: &Reading) {
    let bound = Some(Duration::from_hours(400 * 24));
    assert!(reading.retry_after() <= bound);
    for window in reading.windows() {
        assert!(window.limit.is_some() || window.remaining.is_some());
        assert!(window.limit != Some(0) && window.period != Some(Duration::ZERO));
        assert!(window.period <= bound && window.reset_in <= bound);
    }
}
