//! Finds the response, or what is left of it, in a value of any type.

use std::convert::Infallible;
use std::io;

use http::{HeaderMap, StatusCode};

use crate::{HttpResponse, Permit, Settled};

/// Gives what `$output` shows of the call, and the kind of value at its core.
///
/// Two layers of `Result` or `Option` are opened, as in a timeout around a send.
#[doc(hidden)]
#[macro_export]
macro_rules! __throttle_read {
    ($output:ident) => { $crate::__private::read!($output, errors behind & & & & &) };
    ($output:ident, errors unread) => { $crate::__private::read!($output, errors behind &) };
    ($output:ident, errors behind $($references:tt)*) => {{
        use $crate::__private::dispatch::*;
        let (outer, outer_error) = (&&Peek::of(&$output)).open();
        let (core, inner_error) = (&&outer).open();
        let (seen, kind) = (&&&&core).leaf();
        let twin = (&&core).twin();
        let seen = ($($references)* outer_error)
            .failure()
            .or_else(|| ($($references)* inner_error).failure())
            .or_else(|| twin.map(|it| Seen::parts(it.status(), it.headers(), it.url().host_str())))
            .unwrap_or(seen);
        (seen, kind)
    }};
}

/// What a call's value shows of the call.
pub enum Seen<'a> {
    Response(&'a dyn HttpResponse),
    Parts(Parts<'a>),
    Status(StatusCode),
    /// The call surely did not reach the server.
    Unsent,
    Nothing,
}

pub struct Parts<'a> {
    status: StatusCode,
    headers: &'a HeaderMap,
    host: Option<&'a str>,
}

/// A part of a value, which is absent if the value has another variant.
pub struct Peek<'a, T>(pub(super) Option<&'a T>);

impl<'a> Seen<'a> {
    #[must_use]
    pub fn parts(status: StatusCode, headers: &'a HeaderMap, host: Option<&'a str>) -> Self {
        Self::Parts(Parts {
            status,
            headers,
            host,
        })
    }

    #[inline]
    #[must_use]
    pub fn settle(self, mut permit: Permit<'_>) -> Option<Settled> {
        match self {
            Self::Response(response) => Some(permit.observe(response)),
            Self::Parts(parts) => Some(permit.observe(&parts)),
            Self::Status(status) => Some(permit.observe_status(status)),
            Self::Unsent => {
                permit.release();
                None
            }
            Self::Nothing => None,
        }
    }
}

impl HttpResponse for Parts<'_> {
    fn status(&self) -> StatusCode {
        self.status
    }

    fn headers(&self) -> &HeaderMap {
        self.headers
    }

    fn host(&self) -> Option<&str> {
        self.host
    }
}

impl<'a, T> Peek<'a, T> {
    pub fn of(value: &'a T) -> Self {
        Self(Some(value))
    }
}

pub trait OpenResult<'a, T, E> {
    fn open(&self) -> (Peek<'a, T>, Peek<'a, E>);
}

impl<'a, T, E> OpenResult<'a, T, E> for &Peek<'a, Result<T, E>> {
    fn open(&self) -> (Peek<'a, T>, Peek<'a, E>) {
        let result = self.0.map(Result::as_ref);
        (
            Peek(result.and_then(Result::ok)),
            Peek(result.and_then(Result::err)),
        )
    }
}

pub trait OpenOption<'a, T> {
    fn open(&self) -> (Peek<'a, T>, Peek<'a, Infallible>);
}

impl<'a, T> OpenOption<'a, T> for &Peek<'a, Option<T>> {
    fn open(&self) -> (Peek<'a, T>, Peek<'a, Infallible>) {
        (Peek(self.0.and_then(Option::as_ref)), Peek(None))
    }
}

pub trait OpenValue<'a, T> {
    fn open(&self) -> (Peek<'a, T>, Peek<'a, Infallible>);
}

impl<'a, T> OpenValue<'a, T> for Peek<'a, T> {
    fn open(&self) -> (Peek<'a, T>, Peek<'a, Infallible>) {
        (Peek(self.0), Peek(None))
    }
}

/// The kinds of value at the core.
pub struct Response;
pub struct Unawaited;
pub struct NoResponse;

pub trait ResponseLeaf<'a> {
    fn leaf(&self) -> (Seen<'a>, Response);
}

impl<'a, T: HttpResponse> ResponseLeaf<'a> for &&&Peek<'a, T> {
    fn leaf(&self) -> (Seen<'a>, Response) {
        (
            self.0
                .map_or(Seen::Nothing, |response| Seen::Response(response)),
            Response,
        )
    }
}

pub trait TwinLeaf {
    fn leaf(&self) -> (Seen<'static>, Response) {
        (Seen::Nothing, Response)
    }
}

impl<T: BlockingResponse> TwinLeaf for &&Peek<'_, T> {}

pub trait FutureLeaf {
    fn leaf(&self) -> (Seen<'static>, Unawaited) {
        (Seen::Nothing, Unawaited)
    }
}

impl<T: Future> FutureLeaf for &Peek<'_, T> {}

/// A value that is no error shows that the call was served.
pub trait ValueLeaf {
    fn leaf(&self) -> (Seen<'static>, NoResponse) {
        (Seen::Status(StatusCode::OK), NoResponse)
    }
}

impl<T> ValueLeaf for Peek<'_, T> {}

/// Singles out `reqwest::blocking::Response`, which this crate cannot name without its `blocking`
/// feature. The macro then calls the type's own methods, from the user's crate.
pub trait BlockingResponse {}

impl<T: io::Read + From<http::Response<Vec<u8>>> + From<http::Response<&'static str>>>
    BlockingResponse for T
{
}

pub trait Twin<'a, T> {
    fn twin(&self) -> Option<&'a T>;
}

impl<'a, T: BlockingResponse> Twin<'a, T> for &Peek<'a, T> {
    fn twin(&self) -> Option<&'a T> {
        self.0
    }
}

pub trait NoTwin {
    fn twin(&self) -> Option<&'static Absent> {
        None
    }
}

impl<T> NoTwin for Peek<'_, T> {}

/// Has the methods of a blocking response, so that the macro compiles for every other type.
pub enum Absent {}

impl Absent {
    #[must_use]
    pub fn status(&self) -> StatusCode {
        match *self {}
    }

    #[must_use]
    pub fn headers(&self) -> &HeaderMap {
        match *self {}
    }

    #[must_use]
    pub fn url(&self) -> &Self {
        self
    }

    #[must_use]
    pub fn host_str(&self) -> Option<&str> {
        match *self {}
    }
}

#[diagnostic::on_unimplemented(
    message = "`#[throttle]` finds no response to read in `{T}`",
    label = "expected `reqwest::Response`, `http::Response<B>` or another `HttpResponse`, bare or in a `Result`",
    note = "mark the send in the body instead: `throttled!(request.send().await)`",
    note = "or, if there are no headers to read, state the limits: `#[throttle(limits = \"60/1m\")]`"
)]
pub trait Returned<T> {}

#[diagnostic::do_not_recommend]
impl<T> Returned<T> for Response {}

#[diagnostic::on_unimplemented(
    message = "`throttled!` finds no response to read in `{T}`",
    label = "expected `reqwest::Response`, `http::Response<B>`, another `HttpResponse` or a `Result`",
    note = "mark the whole send, with its `.await`: `throttled!(request.send().await)`"
)]
pub trait Marked<T> {}

#[diagnostic::do_not_recommend]
impl<T> Marked<T> for Response {}
#[diagnostic::do_not_recommend]
impl<T, E> Marked<Result<T, E>> for NoResponse {}

#[diagnostic::on_unimplemented(
    message = "a future cannot be paced before it is awaited",
    label = "the type of this is `{T}`",
    note = "add `.await` to the send: `throttled!(request.send().await)`"
)]
pub trait Finished<T> {}

#[diagnostic::do_not_recommend]
impl<T> Finished<T> for Response {}
#[diagnostic::do_not_recommend]
impl<T> Finished<T> for NoResponse {}
#[diagnostic::do_not_recommend]
impl<T, E> Finished<Result<T, E>> for Unawaited {}

pub fn require_response<T>(_: &T, _: impl Returned<T>) {}

pub fn require_response_or_result<T>(_: &T, _: impl Marked<T>) {}

pub fn require_value<T>(_: &T, _: impl Finished<T>) {}
