//! The providers' responses, whose expected readings are model-labelled.

use std::fmt::Write;

use serde_json::Value;

use crate::support::saved;

#[test]
fn every_provider_reads_exactly_as_expected() {
    let cases = include_str!("../../../tests/data/header-cases.jsonl").lines();
    assert!(cases.clone().count() >= 85);
    for case in cases {
        let case: Value = serde_json::from_str(case).unwrap();
        let mut file = format!("HTTP/2 {} \r\n", case["status"]);
        for header in case["headers"].as_array().unwrap() {
            let [name, value] = [0, 1].map(|part| header[part].as_str().unwrap());
            write!(file, "{name}: {value}\r\n").unwrap();
        }
        let (url, now) = (case["url"].as_str().unwrap(), case["now"].to_string());
        let read = saved(file + "\r\n{}", &[url, "--now", &now, "--json"]).json();
        for field in ["windows", "retry_after_s", "refused"] {
            let expected = to_the_nanosecond(&case["expect"][field]);
            assert_eq!(read[field], expected, "{}", case["id"]);
        }
    }
}

/// One provider sends more decimals than a `Duration` holds.
fn to_the_nanosecond(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(to_the_nanosecond).collect(),
        Value::Object(map) => map.iter().map(|(k, v)| (k, to_the_nanosecond(v))).collect(),
        Value::Number(n) if n.is_f64() => format!("{:.9}", n.as_f64().unwrap()).parse().unwrap(),
        other => other.clone(),
    }
}
