//! `throttle probe`: gets one response, reads it, and advises on the attribute.

mod attribute;
mod lookalike;
mod notes;
mod report;
mod request;
mod saved;
mod secrets;

use std::time::SystemTime;

use http::{HeaderMap, StatusCode};
use throttle_runtime::{Detector, Reading};
use url::Url;

use self::report::Report;
use self::secrets::Secrets;
use crate::args::Probe;
use crate::failure::Failure;
use crate::input::Source;
use crate::output;

/// The head of a response, and what is known of how it was got.
struct Response {
    status: StatusCode,
    headers: HeaderMap,
    url: Option<Url>,
    received: SystemTime,
}

pub fn run(args: &Probe) -> Result<(), Failure> {
    let detector = attribute::detector(&args.options)?;
    let url = args.url.as_deref().map(request::url).transpose()?;
    let headers = request::headers(&args.request, url.as_ref())?;
    let mut secrets = Secrets::of(url.as_ref(), &headers);

    let (response, mut doubts) = match (&args.saved.file, url) {
        (Some(file), url) => saved::read(Source(file), &args.saved, url, &mut secrets)?,
        (None, Some(url)) => {
            let response = request::send(&args.request, url, headers, &mut secrets)?;
            (response, Vec::new())
        }
        (None, None) => return Err(Failure::Usage("give a URL or --saved FILE".to_owned())),
    };
    if args.saved.file.is_some() && args.saved.now.is_none() {
        doubts.extend(notes::on_clock(&response, &detector));
    }
    for doubt in &doubts {
        output::complain("warning", doubt);
    }

    let report = Report::new(&response, &args.options, &detector, &secrets);
    if args.json {
        output::print_json(&report)
    } else {
        output::print(&report.to_string())
    }
}

impl Response {
    fn read(&self, detector: &Detector) -> Reading {
        self.read_at(detector, self.received)
    }

    fn read_at(&self, detector: &Detector, now: SystemTime) -> Reading {
        detector.read(self.status, &self.headers, self.origin().as_deref(), now)
    }

    /// The only part of the URL that is shown: the login, the path and the query can all hold keys.
    fn origin(&self) -> Option<String> {
        Some(self.url.as_ref()?.origin().ascii_serialization())
    }
}
