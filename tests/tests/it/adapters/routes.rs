//! Learning which route draws on which of a server's named buckets.

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::join_all;
use reqwest_middleware::ClientWithMiddleware;
use throttle_mock::{Algorithm, Call, Latency, Link, Policy, Style, Tally, Window};
use throttle_runtime::Limiter;
use throttle_tests::adapters::{ORIGIN, client_answered_by};

use super::MINUTE;

const NAMING_STYLES: [Style; 2] = [Style::GitHub, Style::IetfDraft8];

/// A client of the mock API, with no retries.
struct Crawler {
    client: ClientWithMiddleware,
    link: Link,
    /// Makes each call's path a new one.
    serial: Cell<u32>,
}

impl Crawler {
    fn new(style: Style, windows: &[Window]) -> Self {
        Self::with_keys(Policy::new(windows.to_vec()).style(style), |_| "key")
    }

    /// The server keeps one quota for each value that `key` gives for a path.
    fn with_keys(policy: Policy, key: fn(&str) -> &str) -> Self {
        let link = Link::new(policy, Latency::FAR, 7);
        let limiter = Limiter::builder().retries(0).build().unwrap();
        let server = link.clone();
        let client = client_answered_by(limiter, move |request, _| {
            let path = request.url().path();
            let (link, call) = (server.clone(), Call::new(key(path)).route(path));
            async move { Ok(link.send(call).await) }
        });
        let serial = Cell::new(0);
        Self {
            client,
            link,
            serial,
        }
    }

    /// Makes one call, with any `*` in the path replaced by a new word.
    async fn get(&self, path: &str) {
        let digits = self.serial.replace(self.serial.get() + 1).to_string();
        let word: String = digits
            .bytes()
            .map(|d| char::from(d - b'0' + b'a'))
            .collect();
        let url = format!("{ORIGIN}{}", path.replace('*', &word));
        self.client.get(url).send().await.unwrap();
    }

    /// Makes these calls at once, and says how long they took.
    async fn burst(&self, calls: usize, path: &str) -> Duration {
        let start = self.link.now();
        join_all((0..calls).map(|_| self.get(path))).await;
        self.link.now().saturating_sub(start)
    }

    /// Keeps `callers` tasks calling each path for this long.
    async fn saturate(&self, callers: usize, paths: &[&str], length: Duration) {
        let tasks = (0..callers).flat_map(|_| paths).map(async |path| {
            loop {
                self.get(path).await;
            }
        });
        let _ = tokio::time::timeout(length, join_all(tasks)).await;
    }

    fn tally(&self, prefix: &str) -> Tally {
        let trips = self.link.trips();
        let arrivals = trips.iter().map(|trip| &trip.arrival);
        Tally::of(
            arrivals.filter(|a| a.call.route.starts_with(prefix)),
            "requests",
        )
    }

    #[track_caller]
    fn assert_no_refusals(&self) {
        let trips = self.link.trips();
        let refused = trips.iter().map(|trip| &trip.arrival);
        let refused = refused.filter(|a| a.verdict == throttle_mock::Verdict::Refused);
        let refused: Vec<_> = refused.map(|a| (a.at, &a.call.route)).collect();
        assert!(refused.is_empty(), "{refused:?}");
    }
}

fn bucket(name: &'static str, prefix: &'static str, limit: u64) -> Window {
    Window::new(Algorithm::FirstCall, limit, MINUTE).resource(name, prefix)
}

fn core_and_search(core: u64) -> [Window; 2] {
    [bucket("core", "", core), bucket("search", "/search", 30)]
}

const SOON: Duration = Duration::from_secs(5);

#[tokio::test(start_paused = true)]
async fn an_exhausted_search_does_not_block_core_nor_core_refill_search() {
    for style in NAMING_STYLES {
        let api = Crawler::new(style, &core_and_search(5_000));
        let (search, core) = tokio::join!(api.burst(40, "/search/issues"), async {
            tokio::time::sleep(SOON).await;
            api.burst(500, "/repos/*/*").await
        });
        assert!(core < SOON, "{style:?}: {core:?}");
        assert!((MINUTE..MINUTE + SOON).contains(&search), "{search:?}");
        api.assert_no_refusals();
    }
}

#[tokio::test(start_paused = true)]
async fn an_exhausted_core_does_not_block_the_first_search() {
    let api = Crawler::new(Style::GitHub, &core_and_search(30));
    for path in ["/repos/*", "/users/*", "/orgs/*"] {
        api.burst(10, path).await;
    }
    assert!(api.burst(30, "/search/issues").await < SOON);
    assert!(api.burst(1, "/gists").await > MINUTE / 2);
    api.assert_no_refusals();
}

#[tokio::test(start_paused = true)]
async fn each_bucket_is_used_in_full_at_any_concurrency() {
    let paths = [
        "/search/issues",
        "/search/users",
        "/repos/*/*/issues",
        "/users/*",
    ];
    for style in NAMING_STYLES {
        for callers in [1, 16, 250] {
            let api = Crawler::new(style, &core_and_search(300));
            api.saturate(callers, &paths, 10 * MINUTE).await;
            api.assert_no_refusals();
            let search = api.tally("/search").accepted;
            let core = api.tally("/").accepted - search;
            let used = search >= 291 && core >= 2_910;
            assert!(used, "{style:?}, {callers} callers: {search} and {core}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_crawl_over_thousands_of_paths_goes_at_full_width() {
    for path in ["/repos/*/*", "/api/v3/users/*/repos", "/*"] {
        for style in NAMING_STYLES {
            let api = Crawler::new(style, &core_and_search(1_000_000));
            api.burst(30, "/search/issues").await;
            api.saturate(64, &[path], MINUTE / 4).await;
            // A round trip takes 160 ms on average, so 64 unpaced callers would make 6,000.
            let calls = api.tally("/").accepted;
            assert!(calls > 5_000, "{style:?} {path}: {calls}");
            assert!(api.burst(1, "/search/issues").await > MINUTE / 2);
            api.assert_no_refusals();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_bucket_first_met_in_a_busy_crawl_is_used_at_once() {
    let api = Crawler::new(Style::GitHub, &core_and_search(1_000_000));
    let ((), search) = tokio::join!(api.saturate(64, &["/repos/*"], 2 * SOON), async {
        tokio::time::sleep(SOON).await;
        api.burst(30, "/search/issues").await
    });
    assert!(search < SOON, "{search:?}");
    api.assert_no_refusals();
}

#[tokio::test(start_paused = true)]
async fn a_route_with_a_bucket_of_its_own_is_told_from_its_group() {
    for (name, path) in [
        ("code_search", "/search/code"),
        ("labels", "/search/labels"),
    ] {
        let [core, search] = core_and_search(5_000);
        let api = Crawler::new(Style::GitHub, &[core, search, bucket(name, path, 10)]);
        for kind in ["issues", "users", "commits", "topics"] {
            api.get(&format!("/search/{kind}")).await;
        }
        let (own, search) = tokio::join!(api.burst(15, path), api.burst(20, "/search/issues"));
        assert!(own > MINUTE && search < SOON, "{own:?} {search:?}");
        api.assert_no_refusals();
    }
}

#[tokio::test(start_paused = true)]
async fn a_wrong_guess_does_not_lose_the_bucket_that_was_guessed() {
    let [core, search] = core_and_search(5_000);
    let api = Crawler::new(
        Style::GitHub,
        &[core, search, bucket("labels", "/search/labels", 10)],
    );
    api.burst(30, "/search/issues").await;
    api.get("/search/labels").await;
    api.burst(64, "/search/issues").await;
    api.assert_no_refusals();
}

#[tokio::test(start_paused = true)]
async fn one_policy_holds_up_routes_that_were_never_called() {
    let api = Crawler::new(Style::IetfDraft8, &[bucket("default", "", 20)]);
    for path in [
        "/items",
        "/users/7",
        "/search",
        "/orders/*",
        "/graphql",
        "/*",
    ] {
        api.burst(20, path).await;
    }
    api.assert_no_refusals();
    assert!(
        api.link.now() < 5 * MINUTE + 3 * SOON,
        "{:?}",
        api.link.now()
    );
}

#[tokio::test(start_paused = true)]
async fn routes_that_share_a_named_quota_are_served_alike() {
    assert_served_alike(Style::IetfDraft8).await;
}

#[tokio::test(start_paused = true)]
async fn routes_that_share_an_unnamed_quota_are_served_alike() {
    assert_served_alike(Style::TRIPLE).await;
}

async fn assert_served_alike(style: Style) {
    let paths = ["/items", "/users/*", "/search", "/*/settings"];
    for algorithm in [
        Algorithm::Aligned,
        Algorithm::SlidingLog,
        Algorithm::TokenBucket,
    ] {
        let api = Crawler::new(style, &[Window::new(algorithm, 100, MINUTE)]);
        api.saturate(16, &paths, 30 * MINUTE).await;
        api.assert_no_refusals();
        let calls = ["/", "/items", "/users", "/search"].map(|path| api.tally(path).accepted);
        let fair = calls[1..].iter().all(|calls| (600..900).contains(calls));
        assert!(calls[0] >= 2_910 && fair, "{algorithm:?}: {calls:?}");
    }
}

/// Five calls each five seconds, for each channel, under one bucket name.
fn discord() -> Crawler {
    let window = Window::new(Algorithm::FirstCall, 5, SOON).resource("abcd1234", "");
    let policy = Policy::new([window]).style(Style::GitHub);
    Crawler::with_keys(policy, |path| path.split('/').nth(4).unwrap())
}

fn channel(number: u64) -> String {
    let id = 290_926_798_626_357_250 + number;
    format!("/api/v10/channels/{id}/messages")
}

#[tokio::test(start_paused = true)]
async fn each_discord_channel_has_its_own_count() {
    let api = discord();
    let channels: Vec<_> = (0..10).map(channel).collect();
    let paths: Vec<_> = channels.iter().map(String::as_str).collect();
    api.saturate(8, &paths, 2 * MINUTE).await;
    api.assert_no_refusals();
    for path in paths {
        // Resets are rounded up to a second, and a channel waits out the others' scouts.
        let calls = api.tally(path).accepted;
        assert!(calls >= 90, "{path}: {calls}");
    }
}

#[tokio::test(start_paused = true)]
async fn more_discord_channels_than_an_account_has_windows_draw_no_refusals() {
    let api = discord();
    for number in (0..200).chain(0..200) {
        api.burst(7, &channel(number)).await;
    }
    api.assert_no_refusals();
}
