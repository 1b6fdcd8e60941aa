//! Sixty-four tasks with no settings against servers that others wrote, on the real clock.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use throttle_mock::{Algorithm, Call, Policy, REQUESTS, Tally, Window};
use throttle_tests::front::Front;
use throttle_tests::real_server::RealServer;
use throttle_tests::wire::{Request, Wire};
use tokio::task::JoinSet;

throttle_tests::test_each_front! {
    #[ignore = "needs Node.js, and `npm ci` in tests/servers/express"]
    express_with_legacy_headers_never_refuses,
    #[ignore = "needs Node.js, and `npm ci` in tests/servers/express"]
    express_with_draft_7_headers_never_refuses,
    #[ignore = "needs Node.js, and `npm ci` in tests/servers/express"]
    express_with_draft_8_headers_never_refuses,
    #[ignore = "needs nginx"]
    the_rate_of_a_silent_nginx_is_learned,
}

fn express_with_legacy_headers_never_refuses<F: Front>() {
    express_never_refuses::<F>("legacy");
}

fn express_with_draft_7_headers_never_refuses<F: Front>() {
    express_never_refuses::<F>("draft-7");
}

fn express_with_draft_8_headers_never_refuses<F: Front>() {
    express_never_refuses::<F>("draft-8");
}

fn express_never_refuses<F: Front>(headers: &str) {
    let window = Window::new(Algorithm::FirstCall, 30, Duration::from_secs(3));
    let server = RealServer::express(headers, window.limit, window.period).unwrap();
    let (tally, used) = load::<F>(&server, window, Duration::from_secs(11));
    assert_eq!(tally.refused, 0);
    // Resets in whole seconds can stretch each window by one, so three of the four must fit.
    assert!(used >= 75.0, "only {used:.1}% was used");
}

fn the_rate_of_a_silent_nginx_is_learned<F: Front>() {
    // A burst of 20 lets 21 calls through at once.
    let window = Window::new(Algorithm::TokenBucket, 21, Duration::from_millis(2100));
    let (tally, used) = load::<F>(
        &RealServer::nginx().unwrap(),
        window,
        Duration::from_secs(10),
    );
    assert!(tally.refused < 128, "{} calls were refused", tally.refused);
    assert!(used >= 70.0, "only {used:.1}% was used");
}

/// Calls for `span`, and gives the totals and the percentage used of what `window` offers.
fn load<F: Front>(server: &RealServer, window: Window, span: Duration) -> (Tally, f64) {
    let statuses = Arc::new(Mutex::new(Vec::new()));
    let wire = Wire::Http {
        client: reqwest::Client::builder().no_proxy().build().unwrap(),
        url: server.url(),
        statuses: Arc::clone(&statuses),
    };
    let front = Arc::new(F::new(&[], wire));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut tasks = JoinSet::new();
        for _ in 0..64 {
            let front = Arc::clone(&front);
            tasks.spawn(async move {
                let request = Request {
                    call: Call::new("test-key"),
                    stated_tokens: None,
                };
                loop {
                    front.call(&request).await;
                }
            });
        }
        let ended = tokio::time::timeout(span, tasks.join_next()).await;
        assert!(ended.is_err(), "a task ended early: {ended:?}");
    });

    let statuses = statuses.lock();
    let count = |status| statuses.iter().filter(|&&seen| seen == status).count() as u64;
    let (accepted, refused) = (count(StatusCode::OK), count(StatusCode::TOO_MANY_REQUESTS));
    assert_eq!(
        accepted + refused,
        statuses.len() as u64,
        "unexpected statuses in {statuses:?}"
    );
    let tally = Tally {
        accepted,
        refused,
        spent: accepted,
    };
    let offered = Policy::new([window]).offered("/", REQUESTS, Duration::ZERO..span);
    let used = tally.percent_used(offered);
    println!("{accepted} accepted, {refused} refused, {used:.1}% of {offered} used in {span:?}");
    (tally, used)
}
