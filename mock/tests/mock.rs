//! What a client of the mock API sees.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, UNIX_EPOCH};

use http::Response;
use throttle_mock::Algorithm::{Aligned, FirstCall, SlidingLog, TokenBucket};
use throttle_mock::{
    Api, Call, Latency, Link, Policy, REQUESTS, Reset, ResetMeaning, Server, Style, TOKENS, Tally,
    Window,
};

const MINUTE: Duration = Duration::from_mins(1);
const NOW: Duration = Duration::from_millis(10_250);

fn api(policy: Policy) -> Api {
    Api::new(policy, UNIX_EPOCH + Duration::from_hours(500_000))
}

fn two_windows() -> Policy {
    Policy::new([
        Window::new(Aligned, 10, MINUTE),
        Window::new(Aligned, 500, MINUTE * 60),
    ])
}

fn first_reply(policy: Policy) -> Response<()> {
    api(policy).handle(NOW, Call::new("key").cost(TOKENS, 1400))
}

#[test]
fn the_triple_lists_each_window() {
    let reply = first_reply(two_windows());
    assert_eq!(reply.headers()["x-ratelimit-limit"], "10/500");
    assert_eq!(reply.headers()["x-ratelimit-remaining"], "9/499");
    assert_eq!(reply.headers()["x-ratelimit-reset"], "50/3590");
}

#[test]
fn resets_take_each_form_on_the_servers_own_clock() {
    let policy = two_windows()
        .style(Style::Triple {
            separator: ",",
            one_reset: true,
        })
        .skew(-90);
    for (form, text) in [
        (Reset::Delay, "50"),
        (Reset::ExactDelay, "49.750"),
        (Reset::Epoch, "1799999970"),
        (Reset::ExactEpoch, "1799999970.000"),
    ] {
        let reply = first_reply(policy.clone().reset(form));
        assert_eq!(reply.headers()["x-ratelimit-reset"], text);
        assert_eq!(reply.headers()["date"], "Fri, 15 Jan 2027 07:58:40 GMT");
    }
    assert!(
        !first_reply(policy.reset(Reset::Absent))
            .headers()
            .contains_key("x-ratelimit-reset")
    );
}

#[test]
fn a_reset_names_the_next_slot_or_the_full_quota() {
    for (algorithm, meaning, text) in [
        (SlidingLog, ResetMeaning::SlotFree, "58"),
        (SlidingLog, ResetMeaning::Full, "60"),
        (TokenBucket, ResetMeaning::SlotFree, "4"),
        (TokenBucket, ResetMeaning::Full, "10"),
    ] {
        let mut api = api(Policy::new([Window::new(algorithm, 10, MINUTE)]).reset_meaning(meaning));
        api.handle(NOW, Call::new("key"));
        let reply = api.handle(NOW + Duration::from_secs(2), Call::new("key"));
        assert_eq!(
            reply.headers()["x-ratelimit-reset"],
            text,
            "{algorithm:?} {meaning:?}"
        );
    }
}

#[test]
fn ietf_fields_follow_their_drafts() {
    let reply = first_reply(two_windows().style(Style::IetfDraft7));
    assert_eq!(
        reply.headers()["ratelimit"],
        "limit=10, remaining=9, reset=50"
    );
    assert_eq!(reply.headers()["ratelimit-policy"], "10;w=60, 500;w=3600");
    let reply = first_reply(two_windows().style(Style::IetfDraft8));
    assert_eq!(
        reply.headers()["ratelimit"],
        r#""core-60s";r=9;t=50, "core-3600s";r=499;t=3590"#
    );
    assert_eq!(
        reply.headers()["ratelimit-policy"],
        r#""core-60s";q=10;w=60, "core-3600s";q=500;w=3600"#
    );
}

#[test]
fn language_model_styles_count_tokens() {
    let policy = Policy::new([
        Window::new(TokenBucket, 500, MINUTE),
        Window::new(TokenBucket, 30_000, MINUTE).counting(TOKENS),
    ]);
    let reply = first_reply(policy.clone().style(Style::OpenAi));
    assert_eq!(reply.headers()["x-ratelimit-remaining-tokens"], "28600");
    assert_eq!(reply.headers()["x-ratelimit-reset-tokens"], "2.8s");
    assert_eq!(reply.headers()["x-ratelimit-reset-requests"], "120ms");
    let reply = first_reply(policy.style(Style::Anthropic));
    assert_eq!(
        reply.headers()["anthropic-ratelimit-tokens-remaining"],
        "29000"
    );
    assert_eq!(
        reply.headers()["anthropic-ratelimit-tokens-reset"],
        "2027-01-15T08:00:14Z"
    );
}

#[test]
fn keys_and_resources_have_their_own_quotas_and_free_calls_spend_none() {
    let search = Window::new(FirstCall, 1, MINUTE).resource("search", "/search");
    let mut api =
        api(Policy::new([Window::new(FirstCall, 5, MINUTE), search]).style(Style::GitHub));
    let search = |key| Call::new(key).route("/search/code");
    assert_eq!(api.handle(NOW, search("a").free()).status(), 304);
    assert_eq!(
        api.handle(NOW, search("a")).headers()["x-ratelimit-resource"],
        "search"
    );
    assert_eq!(api.handle(NOW, search("a")).status(), 403);
    assert_eq!(api.handle(NOW, search("b")).status(), 200);
    assert_eq!(
        api.handle(NOW, Call::new("a")).headers()["x-ratelimit-remaining"],
        "4"
    );
    assert_eq!(
        Tally::of(api.log(), REQUESTS),
        Tally {
            accepted: 4,
            refused: 1,
            spent: 3
        }
    );
}

#[test]
fn refusals_and_outages_say_how_long_to_wait() {
    let policy = Policy::new([Window::new(FirstCall, 2, MINUTE)]).style(Style::Silent);
    let mut api = api(policy
        .change_limit(NOW * 2, 0, 1)
        .outage(MINUTE * 2..MINUTE * 3));
    assert_eq!(
        api.handle(NOW, Call::new("key")).headers().len(),
        1,
        "only Date"
    );
    let refusal = api.handle(NOW * 2, Call::new("key"));
    assert_eq!(refusal.status(), 429);
    assert_eq!(refusal.headers()["retry-after"], "50");
    let outage = api.handle(MINUTE * 2, Call::new("key"));
    assert_eq!(outage.status(), 503);
    assert_eq!(outage.headers()["retry-after"], "60");
}

#[tokio::test(start_paused = true)]
async fn the_link_reorders_requests_and_delivers_cancelled_ones() {
    let link = Link::new(two_windows(), Latency::FAR, 1);
    for i in 0..10 {
        let call = link.send(Call::new(i.to_string()));
        assert!(
            tokio::time::timeout(Duration::from_millis(1), call)
                .await
                .is_err()
        );
    }
    tokio::time::sleep(MINUTE).await;
    let trips = link.trips();
    assert_eq!(trips.len(), 10);
    assert!(trips.is_sorted_by_key(|trip| trip.arrival.at));
    assert!(!trips.is_sorted_by_key(|trip| trip.sent));
}

#[test]
fn the_server_reads_key_and_cost_from_http() {
    let policy = Policy::new([Window::new(FirstCall, 100, MINUTE).counting(TOKENS)]);
    let server = Server::start(policy).unwrap();
    let mut stream = TcpStream::connect(server.url().trim_start_matches("http://")).unwrap();
    let request = "GET /chat HTTP/1.1\r\nauthorization: Bearer abc\r\nx-cost-tokens: 60\r\n";
    write!(stream, "{request}\r\n{request}connection: close\r\n\r\n").unwrap();
    let mut replies = String::new();
    stream.read_to_string(&mut replies).unwrap();

    assert!(replies.starts_with("HTTP/1.1 200"), "{replies}");
    assert!(replies.contains("x-ratelimit-remaining: 40"), "{replies}");
    assert!(replies.contains("HTTP/1.1 429"), "{replies}");
    assert_eq!(server.log()[0].call.key, "abc");
}
