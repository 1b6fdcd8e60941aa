//! Neither a credential nor a control character reaches the output.

use crate::support::{feed, listen, run, saved, serve, throttle};

const KEY: &str = "sk-Marker-0123456789abcdefghij";

#[test]
fn a_credential_that_the_server_repeats_is_hidden() {
    let echo = format!(
        "HTTP/1.1 302 Found\r\nLocation: /{KEY}\r\nX-RateLimit-Policy: for {KEY}\r\n\
         X-Quota-Owner: {KEY:.14}...\r\nX-Quota-{KEY}-Left: 3\r\nX-RateLimit-Limit-{KEY}: 5"
    );
    let ways = [
        ("URL", format!("-HAuthorization: Bearer {KEY}")),
        ("URL", format!("-HX-Acme: {KEY}")),
        ("URL", format!("-HCookie: a=b; session={KEY}")),
        ("URL", format!("-d{{\"api_key\": \"{KEY}\"}}")),
        ("URL?a=1&k=KEY", "-XGET".to_owned()),
        ("URL/botKEY/send", "-XGET".to_owned()),
        ("me:KEY@URL", "-XGET".to_owned()),
    ];
    for (place, argument) in ways {
        for format in [&["--json"][..], &[]] {
            let (url, _) = serve(echo.clone());
            let url = place
                .replace("URL", &url["http://".len()..])
                .replace("KEY", KEY);
            run(&[&["probe", &format!("http://{url}"), &argument], format].concat())
                .shows("[hidden]...")
                .omits("marker")
                .omits("0123456789");
        }
    }
}

#[test]
fn a_login_is_sent_and_hidden_in_each_of_its_forms() {
    let (url, server) = serve("HTTP/1.1 200 OK\r\nX-Quota-For: p@ss p%40ss Basic bWU6cEBzcw==");
    run(&["probe", &url.replace("//", "//me:p%40ss@")])
        .shows("x-quota-for: [hidden] [hidden] Basic [hidden]\n");
    assert!(
        server
            .join()
            .unwrap()
            .contains("authorization: Basic bWU6cEBzcw==\r\n")
    );
}

#[test]
fn ordinary_parameters_hide_nothing() {
    let file = "HTTP/2 200\nx-ratelimit-limit: 100\nx-ratelimit-resource: search\n";
    saved(
        file,
        &["https://example.com/search?per_page=100&q=ratelimit"],
    )
    .shows("x-ratelimit-limit: 100\n  x-ratelimit-resource: search\n");
}

#[test]
fn errors_repeat_no_credential() {
    let (_silent, url) = listen();
    let keyed = format!(
        "{}/{KEY}?key={KEY}",
        url.replace("//", &format!("//me:{KEY}@"))
    );
    let (no_colon, two_lines) = (format!("Bearer {KEY}"), format!("A: {KEY}\nB: c"));
    let (bad_port, bad_store) = (format!("http://me:{KEY}"), format!("redis://me:{KEY}/@"));
    for (code, args) in [
        (4, &["probe", &keyed, "-m", "50ms"][..]),
        (2, &["probe", &url, "-H", &no_colon]),
        (2, &["probe", &url, "-H", &two_lines]),
        (2, &["probe", &url, "-H", "X-Api-Key:", KEY]),
        (2, &["probe", &bad_port]),
        (2, &["probe", "-X", &keyed]),
        (2, &[&keyed]),
        (5, &["status", "--store", &bad_store]),
        (2, &["clear", "--store", "sqlite:none", "scope", KEY]),
    ] {
        run(args).fails(code, "error").omits("marker");
    }
    feed(
        throttle(&["status", "--help"]).env("THROTTLE_STORE", &bad_store),
        "",
    )
    .shows("THROTTLE_STORE")
    .omits("marker");
}

#[test]
fn a_saved_file_gives_away_no_credential() {
    let verbose = format!("> x-api-key: {KEY}\n>\n< HTTP/2 200\n< x-quota-for: {KEY}\n<\n");
    saved(verbose, &[]).shows("x-quota-for: [hidden]");
    let unasked = format!("HTTP/2 200\nx-ratelimit-key: {KEY}\nset-cookie: {KEY}\n");
    saved(unasked, &[])
        .shows("x-ratelimit-key: [hidden]")
        .omits("marker");
    saved(format!("HTTP/2 200\nBearer {KEY}\n"), &[])
        .fails(3, "line 2")
        .omits("marker");
}

#[test]
fn a_servers_text_cannot_act_on_the_terminal() {
    let head = [
        "HTTP/1.1 200 \u{9b}2J\r\nX-Quota-Left: 5\r\nX-Quota-Note: \u{9b}2J\t\u{202e}\u{2066}"
            .as_bytes(),
        b"\x9b\xff\")] fn evil() {}",
    ]
    .concat();
    for format in [&["--json"][..], &[]] {
        let (url, _) = serve(head.clone());
        run(&[&["probe", &url], format].concat())
            .shows("202e")
            .is_inert();
        let file = [&head[..], b"\x1b]0;title\x07\x7f\r!"].concat();
        saved(file, format).shows("202e").is_inert();
    }
    let attribute = &saved(head, &["--json"]).json()["attribute"];
    assert_eq!(
        attribute,
        r#"#[throttle(remaining_header = "x-quota-left")]"#
    );
}
