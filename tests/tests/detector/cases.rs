//! Responses in the forms that real providers send. The expected readings are model-labelled.

use std::time::{Duration, UNIX_EPOCH};

use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use throttle_runtime::Detector;

fn cases() -> Vec<Value> {
    let lines = include_str!("../../data/header-cases.jsonl").lines();
    lines.map(|l| serde_json::from_str(l).unwrap()).collect()
}

/// Reads a case, in the shape of its `expect`.
fn read<'a>(case: &Value, lines: impl Iterator<Item = &'a Value>, url: Option<&str>) -> Value {
    let mut headers = HeaderMap::new();
    for line in lines {
        let [name, value] = [0, 1].map(|part| line[part].as_str().unwrap());
        super::append(&mut headers, name, value.as_bytes());
    }
    let status: StatusCode = case["status"].to_string().parse().unwrap();
    let now = UNIX_EPOCH + Duration::from_secs_f64(case["now"].as_f64().unwrap());
    let reading = Detector::default().read(status, &headers, url, now);

    let seconds = |span: Option<Duration>| span.map(|span| span.as_secs_f64());
    let mut windows = reading.windows().to_vec();
    windows.sort_by_key(|w| {
        (
            w.dimension,
            w.limit.is_none(),
            w.limit,
            w.period,
            w.remaining,
        )
    });
    let windows = windows.iter().map(|window| {
        json!({
            "dimension": window.dimension.as_str(),
            "limit": window.limit,
            "remaining": window.remaining,
            "period_s": seconds(window.period),
            "reset_in_s": seconds(window.reset_in),
        })
    });
    json!({
        "windows": windows.collect::<Value>(),
        "retry_after_s": seconds(reading.retry_after()),
        "refused": reading.is_refusal(),
    })
}

/// Equal, with times compared to a millisecond.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => b.iter().all(|(key, b)| same(&a[key], b)),
        _ => match a.as_f64().zip(b.as_f64()) {
            Some((a, b)) => (a - b).abs() < 0.001,
            None => a == b,
        },
    }
}

/// The ids of the cases that `read` gets wrong.
fn misread(read: impl Fn(&Value, &[Value]) -> Value) -> Vec<String> {
    let cases = cases();
    assert_eq!(cases.len(), 85);
    let wrong = cases.iter().filter(|case| {
        let reading = read(case, case["headers"].as_array().unwrap());
        let right = same(&reading, &case["expect"]);
        if !right {
            println!(
                "{}\n  read {reading}\n  want {}",
                case["id"], case["expect"]
            );
        }
        !right
    });
    wrong.map(|c| c["id"].as_str().unwrap().into()).collect()
}

#[test]
fn every_provider_reads_as_expected() {
    let wrong = misread(|case, lines| read(case, lines.iter(), case["url"].as_str()));
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn the_order_of_headers_does_not_matter() {
    let wrong = misread(|case, lines| read(case, lines.iter().rev(), case["url"].as_str()));
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn only_a_refusal_with_status_400_needs_the_host() {
    let wrong = misread(|case, lines| read(case, lines.iter(), None));
    assert_eq!(wrong, ["linear-400-refusal"]);
}
