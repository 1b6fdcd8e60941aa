//! The attribute's options: as a detector, and as code to paste.

use std::time::Duration;

use throttle_runtime::Detector;

use crate::args::Options;
use crate::failure::Failure;

const UNITS: [(&str, u64); 5] = [
    ("WEEK", 604_800),
    ("DAY", 86_400),
    ("HOUR", 3_600),
    ("MINUTE", 60),
    ("SECOND", 1),
];

/// The detector that the attribute would use.
pub fn detector(options: &Options) -> Result<Detector, Failure> {
    let mut builder = Detector::builder().windows(options.windows.iter().copied());
    if let Some(name) = &options.limit_header {
        builder = builder.limit_header(name);
    }
    if let Some(name) = &options.remaining_header {
        builder = builder.remaining_header(name);
    }
    if let Some(name) = &options.reset_header {
        builder = builder.reset_header(name);
    }
    (builder.build()).map_err(|error| Failure::Usage(error.to_string()))
}

/// The attribute. It names no argument, so it compiles on any function that returns a response.
pub fn code(options: &Options) -> String {
    let names = [
        ("limit_header", &options.limit_header),
        ("remaining_header", &options.remaining_header),
        ("reset_header", &options.reset_header),
    ];
    let names = (names.into_iter())
        .filter_map(|(option, name)| Some(format!("{option} = {:?}", name.as_ref()?.as_str())));
    let periods = options.windows.iter().copied().map(period);
    match periods.chain(names).collect::<Vec<_>>().join(", ") {
        list if list.is_empty() => "#[throttle]".to_owned(),
        list => format!("#[throttle({list})]"),
    }
}

/// The import that the attribute needs.
pub fn import(options: &Options) -> &'static str {
    if options.windows.is_empty() {
        "use throttle_runtime::throttle;"
    } else {
        "use throttle_runtime::{Duration, throttle};"
    }
}

fn period(period: Duration) -> String {
    let seconds = period.as_secs();
    let divides = |unit| period.subsec_nanos() == 0 && seconds.is_multiple_of(unit);
    match UNITS.into_iter().find(|&(_, unit)| divides(unit)) {
        Some((name, unit)) if seconds == unit => format!("Duration::{name}"),
        Some((name, unit)) => format!("Duration::{name} * {}", seconds / unit),
        None => format!("Duration::from_millis({})", period.as_millis()),
    }
}
