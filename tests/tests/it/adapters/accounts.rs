//! Which account the middleware charges a request to.

use reqwest_middleware::{ClientBuilder, Error, Extension};
use throttle_mock::{Algorithm, Policy, Server, Tally, Window};
use throttle_runtime::{Limiter, RequestOptions, ThrottleError};
use throttle_tests::adapters::ORIGIN;

use super::{LAST_FOR_A_MINUTE, MINUTE, OK, Script, impatient, scopes};

#[tokio::test(start_paused = true)]
async fn the_scope_is_the_host_and_port() {
    let limiter = Limiter::default();
    let client = Script::new(&[OK]).client(&limiter);
    for url in [
        "http://localhost/a",
        "http://LOCALHOST:80/b",
        "https://localhost/",
        "http://[::1]:8080/",
    ] {
        client.get(url).send().await.unwrap();
    }
    let expected = ["[::1]:8080", "localhost:443", "localhost:80"];
    assert_eq!(scopes(&limiter).await, expected);
}

#[tokio::test(start_paused = true)]
async fn an_exhausted_key_holds_up_only_itself_however_it_is_sent() {
    let script = Script::new(&[LAST_FOR_A_MINUTE]);
    let client = script.client(&Limiter::default());
    for request in [
        client.get(ORIGIN).bearer_auth("a"),
        client.get(ORIGIN).bearer_auth("b"),
        client.get(format!("{ORIGIN}/?api_key=c")),
        client.get(ORIGIN),
        client.get(ORIGIN).header("x-api-key", "a"),
    ] {
        request.send().await.unwrap();
    }
    assert_eq!(script.seconds(), [0, 0, 0, 0, 60]);
}

#[tokio::test(start_paused = true)]
async fn a_new_signature_is_no_new_account() {
    let limiter = Limiter::default();
    let client = Script::new(&[OK]).client(&limiter);
    for n in 0..5 {
        let signed = format!("AWS4-HMAC-SHA256 Credential=AKID/2027010{n}/r/s, Signature={n}");
        let request = client.get(ORIGIN).header("authorization", signed);
        request.send().await.unwrap();
    }
    assert_eq!(scopes(&limiter).await.len(), 1);
    let status = limiter.status("localhost:80", "AKID").await.unwrap();
    assert!(status.is_some());
}

#[tokio::test(start_paused = true)]
async fn a_request_can_set_its_scope_identity_and_cost() {
    let limiter = Limiter::builder().limits("1000 tokens/1m").build().unwrap();
    let client = Script::new(&[OK]).client(&limiter);
    let options = RequestOptions::new().scope("llm").identity(("org", 7));
    let request = client.post(ORIGIN).bearer_auth("ignored");
    let request = request.with_extension(options.cost("tokens", 600));
    request.send().await.unwrap();

    assert_eq!(scopes(&limiter).await, ["llm"]);
    let status = limiter.status("llm", ("org", 7)).await.unwrap().unwrap();
    assert_eq!(status.windows[0].remaining, 400);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_is_too_long_downcasts_and_shows_no_credential() {
    let limiter = impatient();
    let script = Script::new(&[LAST_FOR_A_MINUTE]);
    let client = script.client(&limiter);
    for url in [
        "http://ann:s3cret@localhost/",
        "http://localhost/?key=s3cret",
    ] {
        client.get(url).send().await.unwrap();
        let Err(Error::Middleware(error)) = client.get(url).send().await else {
            panic!("the second request was sent");
        };
        let throttled = error.downcast_ref::<ThrottleError>().unwrap();
        assert_eq!(throttled.wait().unwrap().as_secs(), 60);
        let shown = format!("{error} {throttled:?} {:?}", limiter.accounts().await);
        assert!(!shown.contains("s3cret"), "{shown}");
    }
    assert_eq!(script.seconds(), [0, 0]);
}

#[tokio::test]
async fn a_request_that_cannot_connect_costs_nothing() {
    // Bound but not listening, so the port is ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let limiter = Limiter::builder().limits("5/1h").build().unwrap();
    let client = ClientBuilder::new(direct()).with(limiter.clone()).build();

    let error = client.get(format!("http://{address}")).send().await;
    assert!(error.unwrap_err().is_connect());
    let status = limiter.status(&address, "global").await.unwrap().unwrap();
    assert_eq!(status.windows[0].remaining, 5);
}

#[tokio::test]
async fn a_client_can_name_the_identity_of_all_its_requests() {
    let server =
        Server::start(Policy::new([Window::new(Algorithm::FirstCall, 3, MINUTE)])).unwrap();
    let client = ClientBuilder::new(direct())
        .with_init(Extension(RequestOptions::new().identity("k1")))
        .with(impatient())
        .build();

    let calls = (0..8).map(|n| client.get(format!("{}/?key={n}", server.url())).send());
    let results = futures_util::future::join_all(calls).await;
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 3);
    let tally = Tally::of(&server.log(), "requests");
    assert_eq!((tally.accepted, tally.refused), (3, 0));
}

fn direct() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}
