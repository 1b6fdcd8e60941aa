//! `probe` against servers on loopback.

use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;
use throttle_mock::{Algorithm, Policy, Server, Style, Window};

use crate::support::{answer, feed, listen, run, serve, throttle};

const OK: &str = "HTTP/1.1 200 OK\r\nX-RateLimit-Limit: 60\r\nX-RateLimit-Remaining: 57";

/// The request that these arguments send.
fn sent(args: &[&str]) -> String {
    let (url, server) = serve(OK);
    run(&[&["probe", &format!("{url}/a?b=c#d")], args].concat()).shows("57 of 60");
    server.join().unwrap()
}

#[test]
fn each_probe_is_one_call_and_a_refusal_exits_with_0() {
    let window = Window::new(Algorithm::SlidingLog, 2, Duration::from_hours(1));
    let server = Server::start(Policy::new([window]).style(Style::IetfDraft8)).unwrap();
    run(&["probe", &server.url()])
        .shows(&format!("200 OK from {}", server.url()))
        .shows("ratelimit-policy: ")
        .shows("██████████░░░░░░░░░░  1 of 2 requests left  per 1h (confirmed)  resets in 1h")
        .shows("  #[throttle]\n");
    let last = run(&["probe", &server.url(), "--json"]).json();
    assert_eq!(last["windows"][0]["remaining"], 0);
    assert_eq!(
        last["periods"],
        json!([{"period_s": 3600.0, "confidence": "confirmed"}])
    );

    let refused = run(&["probe", &server.url(), "--json"]).json();
    assert_eq!(
        (&refused["status"], &refused["refused"]),
        (&json!(429), &json!(true))
    );
    assert!(refused["retry_after_s"].as_f64().unwrap() > 3000.0);
    assert_eq!(server.log().len(), 3);
}

#[test]
fn the_method_and_headers_are_sent_as_given() {
    assert!(sent(&[]).starts_with("GET /a?b=c HTTP/1.1\r\n"));
    assert!(sent(&["-X", "head"]).starts_with("HEAD "));
    assert!(sent(&["-X", "PURGE"]).starts_with("PURGE "));
    assert!(sent(&["-X", "POST"]).contains("content-length: 0\r\n"));
    let request = sent(&["-H", "X-One:1", "-H", "X-One: 2", "-H", "User-Agent: mine"]);
    assert!(request.contains("x-one: 1\r\nx-one: 2\r\n"), "{request}");
    assert!(request.contains("user-agent: mine") && !request.contains("throttle/"));
}

#[test]
fn data_implies_post() {
    let form = sent(&["-d", "a=1", "-d", "b=2"]);
    assert!(
        form.starts_with("POST ") && form.ends_with("\r\n\r\na=1&b=2"),
        "{form}"
    );
    assert!(form.contains("x-www-form-urlencoded"));
    for method in ["PUT", "GET", "DELETE"] {
        let json = sent(&[
            "-X",
            method,
            "-d",
            "{}",
            "-H",
            "Content-Type: application/json",
        ]);
        assert!(json.starts_with(method) && json.ends_with("{}") && !json.contains("form"));
    }
}

#[test]
fn the_body_and_headers_can_come_from_files() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        format!("@{}", folder.path().join(name).display())
    };
    let (body, headers) = (
        at("body", "a=1\r\n"),
        at("headers", "X-A: 1\r\n\r\nX-B: 2\n"),
    );
    let request = sent(&["-d", &body, "-H", &headers]);
    assert!(
        request.contains("x-a: 1\r\nx-b: 2\r\n") && request.ends_with("a=1"),
        "{request}"
    );
    run(&["probe", &listen().1, "-d", &format!("{body}.typo")]).fails(3, "body.typo");
}

#[test]
fn a_redirect_is_shown_and_not_followed() {
    let (elsewhere, target) = listen();
    let (url, _) = serve(format!(
        "HTTP/1.1 302 Found\r\nLocation: {target}/new?sig=fresh"
    ));
    run(&["probe", &url, "-H", "X-Api-Key: marker"])
        .shows(&format!("redirect to {target}/new, which was not followed"))
        .omits("fresh");
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err());
}

#[test]
fn interim_responses_are_passed_over() {
    let (url, _) = serve(format!(
        "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n{OK}"
    ));
    run(&["probe", &url]).shows("200 OK").shows("57 of 60");
}

#[test]
fn the_body_is_not_awaited() {
    let (url, _) = serve(format!("{OK}\r\nContent-Length: 1000000000"));
    run(&["probe", &url]).shows("57 of 60");
}

#[test]
fn no_response_exits_with_4() {
    let (_silent, url) = listen();
    run(&["probe", &url, "--timeout", "0.2"]).fails(4, "timed out after 200ms");
    let (url, _) = serve("SSH-2.0-\x1b[2J");
    run(&["probe", &url])
        .fails(4, "no response from")
        .is_inert();
}

#[test]
fn https_needs_a_trusted_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let certify = |file: &str| {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        fs::write(folder.path().join(file), made.cert.pem()).unwrap();
        made
    };
    let (own, _) = (certify("own.pem"), certify("other.pem"));
    let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
    #[allow(deprecated, reason = "ring is the only provider that is built")]
    let config = (ServerConfig::builder().with_no_client_auth())
        .with_single_cert(vec![own.cert.der().clone()], key.into());
    let (config, (listener, url)) = (Arc::new(config.unwrap()), listen());
    thread::spawn(move || {
        for stream in listener.incoming().take(2) {
            let tls = ServerConnection::new(Arc::clone(&config)).unwrap();
            _ = answer(StreamOwned::new(tls, stream.unwrap()), OK.as_bytes());
        }
    });

    let trusting = |file| {
        let mut command = throttle(&["probe", url.trim_start_matches("http://")]);
        feed(command.env("SSL_CERT_FILE", folder.path().join(file)), "")
    };
    trusting("own.pem").shows("from https://").shows("57 of 60");
    trusting("other.pem").fails(4, "SSL_CERT_FILE");
}
