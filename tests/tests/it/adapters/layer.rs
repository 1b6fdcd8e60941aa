//! The tower layer.

use std::convert::Infallible;
use std::error::Error;
use std::future::ready;
use std::io;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use http::{Request, Response};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use throttle_mock::{Algorithm, Policy, Server, Tally, Window};
use throttle_runtime::tower::ServiceError;
use throttle_runtime::{Limiter, Profile, ThrottleError};
use throttle_tests::adapters::ORIGIN;
use tower::limit::ConcurrencyLimit;
use tower::util::BoxCloneService;
use tower::{Layer, Service, ServiceBuilder, ServiceExt, service_fn};

use super::{LAST_FOR_A_MINUTE, MINUTE, OK, Script, impatient, scopes};

/// Counts a request as sent when it is called, not when its future is polled.
fn serving(script: &Script) -> BoxCloneService<Request<()>, Response<()>, Infallible> {
    let script = script.clone();
    BoxCloneService::new(service_fn(move |_| ready(Ok(script.answer()))))
}

fn get(uri: &str) -> Request<()> {
    Request::get(uri).body(()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn clones_and_services_of_one_limiter_share_its_quota() {
    let limiter = Limiter::builder().limits("2/1m").build().unwrap();
    let script = Script::new(&[OK]);
    let first = limiter.layer(serving(&script));
    let services = [first.clone(), first, limiter.layer(serving(&script))];
    join_all(services.map(|service| service.oneshot(get(ORIGIN)))).await;
    assert_eq!(script.seconds(), [0, 0, 60]);
}

#[tokio::test(start_paused = true)]
async fn a_request_dropped_while_it_waits_never_reaches_the_service() {
    let script = Script::new(&[LAST_FOR_A_MINUTE]);
    let service = Limiter::default().layer(serving(&script));
    service.clone().oneshot(get(ORIGIN)).await.unwrap();
    let waiting = service.clone().oneshot(get(ORIGIN));
    tokio::time::timeout(MINUTE / 2, waiting).await.unwrap_err();
    service.oneshot(get(ORIGIN)).await.unwrap();
    assert_eq!(script.seconds(), [0, 60]);
}

#[tokio::test(start_paused = true)]
async fn the_service_that_was_made_ready_is_the_one_that_is_called() {
    // This service panics if it is called without having been ready.
    let one_at_a_time = ConcurrencyLimit::new(serving(&Script::new(&[OK])), 1);
    let mut service = Limiter::default().layer(one_at_a_time);
    let pending = service.ready().await.unwrap().call(get(ORIGIN));
    assert!(service.ready().now_or_never().is_none());
    pending.await.unwrap();
    assert!(service.ready().now_or_never().is_some());
}

#[tokio::test(start_paused = true)]
async fn the_inner_error_keeps_its_type() {
    let broken = |_| {
        ready(Err::<Response<()>, _>(io::Error::from(
            io::ErrorKind::TimedOut,
        )))
    };
    let service = Limiter::default().layer(service_fn(broken));
    let error = service.oneshot(get(ORIGIN)).await.unwrap_err();
    assert!(error.source().unwrap().is::<io::Error>());
    assert!(matches!(error, ServiceError::Inner(e) if e.kind() == io::ErrorKind::TimedOut));
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_is_too_long_downcasts_between_layers_that_box_errors() {
    let service = ServiceBuilder::new()
        .timeout(MINUTE)
        .map_err(ServiceError::boxed)
        .layer(impatient())
        .timeout(Duration::from_secs(1))
        .service(serving(&Script::new(&[LAST_FOR_A_MINUTE])));
    service.clone().oneshot(get(ORIGIN)).await.unwrap();
    let error = service.oneshot(get(ORIGIN)).await.unwrap_err();
    let error = error.downcast::<ThrottleError>().unwrap();
    assert_eq!(error.wait().unwrap().as_secs(), 60);
}

#[tokio::test(start_paused = true)]
async fn the_scope_is_the_host_and_port_of_the_uri_or_else_the_host_header() {
    let limiter = Limiter::default();
    let service = limiter.layer(serving(&Script::new(&[OK])));
    let relative = Request::get("/").header("host", "localhost:81").body(());
    for request in [
        get("https://ann:s3cret@LocalHost/?key=s3cret"),
        get("http://[::1]/"),
        relative.unwrap(),
        get("/"),
    ] {
        service.clone().oneshot(request).await.unwrap();
    }
    let expected = ["[::1]:80", "default", "localhost:443", "localhost:81"];
    assert_eq!(scopes(&limiter).await, expected);
}

#[tokio::test(start_paused = true)]
async fn the_profile_of_the_requests_host_applies() {
    let profile = Profile::new("localhost").remaining_header("x-left");
    let limiter = Limiter::builder().profile(profile).build().unwrap();
    let service = limiter.layer(serving(&Script::new(&[(200, &[("x-left", "7")])])));
    service.oneshot(get(ORIGIN)).await.unwrap();
    assert_eq!(limiter.accounts().await.unwrap()[0].windows[0].remaining, 7);
}

#[tokio::test]
async fn hypers_client_is_paced_per_key() {
    let server =
        Server::start(Policy::new([Window::new(Algorithm::FirstCall, 3, MINUTE)])).unwrap();
    let client = impatient().layer(Client::builder(TokioExecutor::new()).build_http());

    let calls = (0..16).map(|n| {
        let request = Request::get(server.url()).header("x-api-key", n % 2);
        tokio::spawn(client.clone().oneshot(request.body(String::new()).unwrap()))
    });
    let results = join_all(calls).await;
    let held =
        (results.iter()).filter(|result| matches!(result, Ok(Err(ServiceError::Throttle(_)))));
    assert_eq!(held.count(), 10);
    let tally = Tally::of(&server.log(), "requests");
    assert_eq!((tally.accepted, tally.refused), (6, 0));
}
