//! Warm calls through each interface, and through the baseline.

use std::convert::Infallible;
use std::future::ready;
use std::hint::black_box;
use std::num::NonZeroU32;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::SystemTime;

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use http::{Extensions, Request, Response};
use rate_limits::RateLimit;
use reqwest_middleware::{ClientBuilder, Middleware, Next};
use throttle_runtime::{Detector, Limiter, throttle};
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::replies::{Kind, LARGE, SMALL, key, replies};

/// How many calls of a round are measured.
pub const CALLS: u32 = 1024;
/// The scope of calls made by hand.
pub const SCOPE: &str = "api.example.com:443";

const WARM_UP: usize = 32;
const BATCH: usize = 16;
const URL: &str = "https://api.example.com/repos/rust-lang/rust/issues?page=2";

/// Runs a batch of calls, and measures it.
pub type Meter<'a> = &'a mut dyn FnMut(&mut dyn FnMut());
/// Makes one call with this key for each reply, under the meter.
pub type Caller = fn(&String, Vec<Response<()>>, Meter);

static LIMITER: LazyLock<Limiter> = LazyLock::new(Limiter::default);

/// The attribute on an async function.
pub const ATTRIBUTE: Caller = |key, replies, meter| {
    each(&replies, meter, |reply| at_once(attribute(key, reply)));
};

/// Keyed governor, and the `rate-limits` crate's parse.
pub const BASELINE: Caller = |key, replies, meter| {
    static GOVERNOR: LazyLock<DefaultKeyedRateLimiter<String>> =
        LazyLock::new(|| RateLimiter::keyed(Quota::per_hour(NonZeroU32::new(5000).unwrap())));
    each(&replies, meter, |reply| {
        at_once(GOVERNOR.until_key_ready(key));
        RateLimit::new(reply.headers())
    });
};

const MARKER: Caller = |key, replies, meter| {
    each(&replies, meter, |reply| at_once(marker(key, reply)));
};
const BY_HAND: Caller = |key, replies, meter| {
    each(&replies, meter, |reply| call(&LIMITER, key, reply));
};
const BLOCKING: Caller = |key, replies, meter| each(&replies, meter, |reply| blocking(key, reply));
const DETECTOR: Caller = |_, replies, meter| {
    let (detector, now) = (Detector::default(), SystemTime::now());
    each(&replies, meter, |reply| {
        detector.read(reply.status(), reply.headers(), None, now)
    });
};
const NOTHING: Caller = |_, _, _| {};

/// One interface on one size of GitHub-like reply.
#[derive(Debug)]
pub struct Interface {
    /// The row's name.
    pub name: String,
    /// How many headers each reply has.
    pub headers: usize,
    /// Calls through the interface.
    pub with: Caller,
    /// What `with` does that is not the limiter's doing.
    pub without: Caller,
}

/// Every interface, on small and large replies.
pub fn interfaces() -> impl Iterator<Item = Interface> {
    let all: [(&str, Caller, Caller); 7] = [
        ("attribute", ATTRIBUTE, NOTHING),
        ("marker", MARKER, NOTHING),
        ("Limiter", BY_HAND, NOTHING),
        ("blocking", BLOCKING, NOTHING),
        ("detector", DETECTOR, NOTHING),
        (
            "middleware",
            |key, replies, meter| send(Some(&LIMITER), key, replies, meter),
            |key, replies, meter| send(None, key, replies, meter),
        ),
        (
            "tower",
            |key, replies, meter| serve(LIMITER.layer(service_fn(echo)), key, replies, meter),
            |key, replies, meter| serve(service_fn(echo), key, replies, meter),
        ),
    ];
    let sizes = [("small", SMALL), ("large", LARGE)];
    sizes.into_iter().flat_map(move |(size, headers)| {
        all.map(|(name, with, without)| Interface {
            name: format!("interface {name} {size}"),
            headers,
            with,
            without,
        })
    })
}

/// Warms up a new identity, and makes [`CALLS`] calls on it under the meter.
pub fn round(caller: Caller, kind: Kind, headers: usize, meter: Meter) {
    let key = new_key();
    let mut replies = replies(kind, headers);
    let mut next = |count| replies.by_ref().take(count).collect();
    caller(&key, next(WARM_UP), &mut |calls| calls());
    for _ in 0..CALLS as usize / BATCH {
        caller(&key, next(BATCH), meter);
    }
}

/// A key that no round has had.
#[must_use]
pub fn new_key() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    key(NEXT.fetch_add(1, Relaxed))
}

/// Whether the baseline finds any limit in this kind of reply.
#[must_use]
pub fn baseline_reads(kind: Kind) -> bool {
    let mut sample = replies(kind, SMALL).step_by(100);
    sample.all(|reply| RateLimit::new(reply.headers()).is_ok())
}

/// Makes one call by hand.
///
/// # Panics
///
/// If it has to wait.
pub fn call(limiter: &Limiter, key: &str, reply: &Response<()>) {
    at_once(async {
        let permit = limiter.acquire(SCOPE, key).await;
        permit.expect("it did not wait").observe(reply).await;
    });
}

/// Runs a call that has no need to wait.
///
/// # Panics
///
/// If it waits.
pub fn at_once<T>(call: impl Future<Output = T>) -> T {
    match pin!(call).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("a call with quota to spare waited"),
    }
}

/// The call that the goals are about.
#[throttle(identity = key)]
pub async fn attribute<'r>(key: &str, reply: &'r Response<()>) -> &'r Response<()> {
    ready(reply).await
}

#[throttle(identity = key)]
async fn marker(key: &str, reply: &Response<()>) -> http::StatusCode {
    throttled!(ready(reply).await).status()
}

#[throttle(identity = key)]
fn blocking<'r>(key: &str, reply: &'r Response<()>) -> &'r Response<()> {
    reply
}

fn each<'r, T>(replies: &'r [Response<()>], meter: Meter, call: impl Fn(&'r Response<()>) -> T) {
    meter(&mut || {
        for reply in replies {
            black_box(&call(black_box(reply)));
        }
    });
}

/// Like [`each`] for calls that take their input, with what they return dropped afterwards.
fn each_owned<I, T>(mut inputs: Vec<I>, meter: Meter, mut call: impl FnMut(I) -> T) {
    let mut outputs = Vec::with_capacity(inputs.len());
    meter(&mut || outputs.extend(inputs.drain(..).map(&mut call)));
    black_box(outputs);
}

fn request<B>(key: &str, body: B) -> Request<B> {
    let request = Request::get(URL)
        .header("accept", "application/json")
        .header("user-agent", "throttle-speed")
        .header("authorization", format!("Bearer {key}"));
    request.body(body).expect("it is valid")
}

/// A server whose reply comes as the body of the request.
fn echo(request: Request<Response<()>>) -> std::future::Ready<Result<Response<()>, Infallible>> {
    ready(Ok(request.into_body()))
}

fn serve<S>(mut service: S, key: &str, replies: Vec<Response<()>>, meter: Meter)
where
    S: Service<Request<Response<()>>, Error: std::fmt::Debug>,
{
    let requests = replies.into_iter().map(|reply| request(key, reply));
    each_owned(requests.collect(), meter, |request| {
        at_once((&mut service).oneshot(request)).expect("it is answered")
    });
}

fn send(limiter: Option<&Limiter>, key: &str, replies: Vec<Response<()>>, meter: Meter) {
    static UNUSED: LazyLock<reqwest::Client> = LazyLock::new(reqwest::Client::new);
    let request = || reqwest::Request::try_from(request(key, "")).expect("it is valid");
    let requests = replies.iter().map(|_| request()).collect();
    let last_first = replies.into_iter().rev();
    let last_first = last_first.map(|reply| reply.map(|()| "").into()).collect();

    let mut client = ClientBuilder::new(UNUSED.clone());
    if let Some(limiter) = limiter {
        client = client.with(limiter.clone());
    }
    let answering = Arc::new(Answering(Mutex::new(last_first)));
    let client = client.with_arc(answering).build();
    each_owned(requests, meter, |request| {
        at_once(client.execute(request)).expect("it is answered")
    });
}

/// Ends a chain of middleware, in place of the network.
struct Answering(Mutex<Vec<reqwest::Response>>);

#[async_trait::async_trait]
impl Middleware for Answering {
    async fn handle(
        &self,
        _: reqwest::Request,
        _: &mut Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        let reply = self.0.lock().expect("nothing panicked").pop();
        Ok(reply.expect("each request has a reply"))
    }
}
