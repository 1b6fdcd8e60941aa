//! `probe --saved`, on files as people save them.

use std::fs;

use serde_json::json;

use crate::support::{Run, listen, run, saved};

const HEADERS: &str = "X-RateLimit-Limit: 60\nX-RateLimit-Remaining: 0\nRetry-After: 7\n";
const OTHER: &str = "HTTP/1.1 200 OK\nX-RateLimit-Limit: 9\n\n";

fn refusal() -> String {
    format!("HTTP/1.1 429 Too Many Requests\n{HEADERS}\n")
}

#[track_caller]
fn reads_the_refusal(file: impl AsRef<[u8]>) -> Run {
    let run = saved(&file, &["--json"]);
    let read = run.json();
    let window = &read["windows"][0];
    assert_eq!(
        json!([
            read["status"],
            window["limit"],
            window["remaining"],
            read["retry_after_s"]
        ]),
        json!([429, 60, 0, 7.0]),
        "{:.400}",
        String::from_utf8_lossy(file.as_ref())
    );
    run
}

#[test]
fn any_status_line_is_read() {
    for line in [
        "HTTP/1.0 429",
        "HTTP/2 429 ",
        "HTTP/2.0 429 Slow",
        "HTTP/3 429",
        ":status: 429",
    ] {
        assert_eq!(reads_the_refusal(format!("{line}\n{HEADERS}")).err, "");
    }
}

#[test]
fn line_endings_and_spacing_do_not_matter() {
    let file = refusal();
    for ending in ["\r\n", "\r", "\r\r\n", " \t\n"] {
        reads_the_refusal(file.replace('\n', ending));
    }
    for colon in [":", " : ", ":\t", ":\u{a0}", ":\n\t"] {
        reads_the_refusal(file.replace(": ", colon));
    }
    reads_the_refusal(file.trim_end());
    reads_the_refusal(format!("\n \r\n{file}"));
    reads_the_refusal(format!("  {}", file.replace('\n', "\n  ")));
    reads_the_refusal(format!(
        "```\n$ curl -i example.com\n{}\n```\n",
        file.trim_end()
    ));
}

#[test]
fn colour_codes_are_passed_over() {
    let bold = refusal()
        .replace("X-", "\x1b[1mX-")
        .replace(": ", "\x1b[0m: ");
    reads_the_refusal(format!("\x1b[34m{bold}"));
}

#[test]
fn a_byte_order_mark_gives_the_encoding() {
    let file = format!("\u{feff}{}", refusal().replace('\n', "\r\n"));
    reads_the_refusal(&file);
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        reads_the_refusal(file.encode_utf16().flat_map(bytes).collect::<Vec<_>>());
    }
}

#[test]
fn the_last_response_is_the_one_read() {
    for before in [
        "HTTP/1.1 100 Continue\n\n",
        "HTTP/2 103\nlink: </a>\n\n",
        "HTTP/1.1 101 Switching Protocols\nUpgrade: h2c\n\n",
        "HTTP/1.1 200 Connection established\n\n",
        "HTTP/1.0 200 OK\nProxy-Agent: a\n\n",
        "HTTP/1.1 407 Who\nContent-Length: 900\n\nHTTP/1.1 200 Connection Established\n\n",
        "HTTP/2 301\nlocation: /a\ncontent-length: 900\nx-ratelimit-limit: 9\n\nHTTP/2 307\n\n",
        "HTTP/1.1 302 Found\nLocation: /a\n\n<html>\nMoved\n</html>\n\n",
        "HTTP/1.1 302 Found\nLocation: /a\nContent-Length: 5\n\nMoved",
        "HTTP/1.1 503 Busy\nContent-Type: text/plain\nContent-Length: 4\n\n",
    ] {
        assert_eq!(
            reads_the_refusal(format!("{before}{}{{}}", refusal())).err,
            ""
        );
    }
}

#[test]
fn a_body_is_never_taken_for_headers() {
    let header = reads_the_refusal(refusal() + "X-RateLimit-Limit: 9\n");
    assert!(
        header.err.contains("line 6 looks like a header"),
        "{header:?}"
    );
    let response = reads_the_refusal(refusal() + OTHER);
    assert!(
        response.err.contains("line 6 looks like another response"),
        "{response:?}"
    );
    reads_the_refusal(refusal() + "Example:\n\n" + OTHER);

    for header in [
        "Content-Type: message/http",
        "Content-Length: 95",
        "Transfer-Encoding: chunked",
    ] {
        let file = format!("HTTP/1.1 200 OK\n{header}\n\n{}", refusal());
        assert_eq!(
            saved(file, &["--json"]).json()["refused"],
            false,
            "{header}"
        );
    }
}

#[test]
fn a_body_may_be_binary_or_huge() {
    let body: Vec<u8> = (0..=255).cycle().take(3 << 20).collect();
    reads_the_refusal([refusal().as_bytes(), &body].concat());
    reads_the_refusal(refusal() + &"x".repeat(3 << 20));
}

#[test]
fn verbose_transcripts_are_read() {
    let meter = "\r  0     0    0     0    0     0      0      0 --:--:-- --:--:-- --:--:--     0";
    let title = "  % Total    % Received % Xferd\n        Dload  Upload   Total\n";
    let marked = format!("< {}", refusal().trim_end().replace('\n', "\r\n< "));
    let curl = format!(
        "*   Trying 127.0.0.1:80...\n> GET / HTTP/1.1\r\n> Host: a\r\n> \r\n\
         < HTTP/1.1 100 Continue\r\n}} [2 bytes data]\n{marked}\r\n< \r\n{{ [2 bytes data]\n{{}}"
    );
    reads_the_refusal(&curl);
    reads_the_refusal(format!("{title}{}{curl}", meter.replace('\r', "\r\n")));
    reads_the_refusal(format!(
        "{title}{meter}{}",
        curl.replace("< X", &format!("{meter}< X"))
    ));
    reads_the_refusal(format!(
        "{title}{meter}\r100  1.2k  100 0:00:01 9k\n{}",
        refusal()
    ));
    reads_the_refusal(format!(
        "POST /a HTTP/1.1\nHost: a\n\n{{}}\n\n\n{}{{}}",
        refusal()
    ));
}

#[test]
fn a_browsers_copy_is_read() {
    let general = "Request URL: https://example.com/\nRequest Method: GET\nStatus Code: 429 Slow\n";
    let copy = format!("{general}{HEADERS}");
    for colon in [": ", ":\n", "\n"] {
        reads_the_refusal(copy.replace(": ", colon));
    }
}

#[test]
fn a_missing_status_is_assumed_with_a_warning() {
    let assumed = saved(HEADERS, &["--json"]);
    assert_eq!(assumed.json()["windows"][0]["limit"], 60);
    assert_eq!(assumed.json()["refused"], false);
    assert!(
        assumed
            .err
            .contains("200 is assumed and Retry-After is ignored")
    );
    assert_eq!(
        saved(HEADERS, &["--json", "--status", "429"]).json()["retry_after_s"],
        7.0
    );
}

#[test]
fn times_are_measured_from_now_as_given() {
    let file = "HTTP/2 200\nx-ratelimit-limit: 9\nx-ratelimit-reset: 1767225660\n";
    let run = saved(file, &["--json", "--now", "1767225600.123"]);
    assert_eq!(run.json()["windows"][0]["reset_in_s"], 59.877);
    assert_eq!(run.err, "");
    assert!(saved(file, &[]).err.contains("--now"));
}

#[test]
fn a_file_is_read_and_nothing_is_sent() {
    let ((listener, url), folder) = (listen(), tempfile::tempdir().unwrap());
    let path = folder.path().join("saved response.txt");
    let args = ["probe", &url, "--saved", path.to_str().unwrap()];
    run(&args).fails(3, "saved response.txt");
    fs::write(&path, refusal()).unwrap();
    run(&args)
        .shows("the call was refused")
        .shows("a wait of 7s");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn other_input_gets_its_cause_and_line() {
    for (file, message) in [
        ("\n\n", "holds no response"),
        ("\n{\"a\": 1}", "line 2 looks like a body with no headers"),
        (
            "some\nwords",
            "line 1 is neither a status line nor a header",
        ),
        ("\x1f\0\0", "line 1 is not text"),
        (
            "curl: (6) Could not resolve host",
            "line 1 is an error from curl",
        ),
        (
            "HTTP/1.1 OK\nA: b",
            "line 1 is a status line with no valid code",
        ),
        ("HTTP/2 200\nA: b\n{}", "line 3 is not a header"),
        (
            "HTTP/2 200\nA: b\nHTTP/2 429",
            "line 3 is a second status line",
        ),
        ("HTTP/2 200\nA: b\n Retry-After: 1", "line 3 is indented"),
        ("HTTP/2 301\n\nHTTP/2 200\noops", "line 4 is not a header"),
        (
            "HTTP/1.1 100 Continue\n\n",
            "line 1 starts an interim response",
        ),
        (
            "HTTP/1.1 200 Connection established\n\n",
            "the final one does not follow",
        ),
        ("GET / HTTP/1.1\nHost: a\n\n", "line 1 starts a request"),
        ("* Trying\n* Failed", "no line of a response"),
    ] {
        saved(file, &[]).fails(3, message);
    }
}

#[test]
fn a_head_past_the_limits_is_refused() {
    let long = format!("HTTP/2 200\nA: {}\n\n", "b".repeat(1 << 20));
    saved(long, &[]).fails(3, "within the first 1 MiB");
    saved("A: b\n".repeat(10_001), &[]).fails(3, "more than 10000 lines");
    let chain = "HTTP/2 301\nlocation: /a\n\n".repeat(50_000) + &refusal();
    saved(chain, &[]).fails(3, "within the first 1 MiB");
}
