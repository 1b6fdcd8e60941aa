//! What an error shows of the call: a status, or that the call was never sent.

use std::error::Error;
use std::ops::Deref;
use std::{io, iter};

use super::read::{Peek, Seen};
use crate::HttpResponse;

/// A chain of sources is followed no further, in case it is a loop.
const MAX_SOURCES: usize = 32;
/// What comes before the code in the status errors of ureq and reqwest.
const STATUS_TEXTS: [&str; 3] = [
    "http status: ",
    "HTTP status client error (",
    "HTTP status server error (",
];

/// An error that keeps the headers.
pub trait ResponseFailure<'a> {
    fn failure(&self) -> Option<Seen<'a>>;
}

impl<'a, E: HttpResponse> ResponseFailure<'a> for &&&&Peek<'a, E> {
    fn failure(&self) -> Option<Seen<'a>> {
        self.0.map(|response| Seen::Response(response))
    }
}

pub trait KnownFailure {
    fn failure(&self) -> Option<Seen<'static>>;
}

impl<E: Known> KnownFailure for &&&Peek<'_, E> {
    fn failure(&self) -> Option<Seen<'static>> {
        self.0.map(|error| search(Some(error.as_error())))
    }
}

/// Of other errors, only the sources and the text are searched. A downcast of the error itself
/// would need it to be `'static`, and a choice by type cannot depend on lifetimes.
pub trait ErrorFailure {
    fn failure(&self) -> Option<Seen<'static>>;
}

impl<E: Error> ErrorFailure for &&Peek<'_, E> {
    fn failure(&self) -> Option<Seen<'static>> {
        self.0
            .map(|error| stated_status(error).unwrap_or_else(|| search(error.source())))
    }
}

/// `Box<dyn Error>`, `anyhow::Error` and their kin.
pub trait BoxedFailure {
    fn failure(&self) -> Option<Seen<'static>>;
}

impl<E: Deref<Target: Known>> BoxedFailure for &Peek<'_, E> {
    fn failure(&self) -> Option<Seen<'static>> {
        self.0.map(|error| search(Some(error.as_error())))
    }
}

pub trait OpaqueFailure {
    fn failure(&self) -> Option<Seen<'static>>;
}

impl<E> OpaqueFailure for Peek<'_, E> {
    fn failure(&self) -> Option<Seen<'static>> {
        self.0.map(|_| Seen::Nothing)
    }
}

/// An error type that may itself be, or hold, a client's error.
pub trait Known {
    fn as_error(&self) -> &(dyn Error + 'static);
}

macro_rules! known {
    ($($type:ty),*) => {$(
        impl Known for $type {
            fn as_error(&self) -> &(dyn Error + 'static) {
                self
            }
        }
    )*};
}
known!(
    dyn Error,
    dyn Error + Send,
    dyn Error + Send + Sync,
    io::Error
);
#[cfg(feature = "reqwest")]
known!(reqwest::Error);
#[cfg(feature = "ureq")]
known!(ureq::Error);

fn search(first: Option<&(dyn Error + 'static)>) -> Seen<'static> {
    let chain = iter::successors(first, |error| cause(*error));
    chain
        .take(MAX_SOURCES)
        .find_map(|error| recognise(error).or_else(|| stated_status(error)))
        .unwrap_or(Seen::Nothing)
}

/// `io::Error::source` skips the error that it wraps.
fn cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(Known::as_error),
        None => error.source(),
    }
}

/// Knows a client's error by its text where its type cannot be seen: the client's feature is off,
/// or a transparent wrapper hides it.
fn stated_status(error: &dyn Error) -> Option<Seen<'static>> {
    let text = error.to_string();
    let rest = (STATUS_TEXTS.iter()).find_map(|start| text.strip_prefix(start))?;
    let code = rest.split([' ', ')']).next()?;
    code.parse().ok().map(Seen::Status)
}

#[cfg_attr(
    not(any(feature = "reqwest", feature = "ureq")),
    expect(unused_variables)
)]
fn recognise(error: &(dyn Error + 'static)) -> Option<Seen<'static>> {
    #[cfg(feature = "reqwest")]
    if let Some(error) = error.downcast_ref::<reqwest::Error>() {
        return Some(match error.status() {
            Some(status) => Seen::Status(status),
            None if error.is_connect() || error.is_builder() => Seen::Unsent,
            None => Seen::Nothing,
        });
    }
    #[cfg(feature = "ureq")]
    if let Some(error) = error.downcast_ref::<ureq::Error>() {
        use ureq::Error::{BadUri, ConnectionFailed, HostNotFound, Http, Io};
        return match error {
            BadUri(_) | ConnectionFailed | HostNotFound | Http(_) => Some(Seen::Unsent),
            Io(error) if error.kind() == io::ErrorKind::ConnectionRefused => Some(Seen::Unsent),
            _ => None,
        };
    }
    None
}
