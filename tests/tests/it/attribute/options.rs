//! Each option does what it says.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};

use futures_util::FutureExt;
use throttle_runtime::{Duration, Limiter, OnMaxBlock, Status, ThrottleError, throttle};
use tokio::time::Instant;

use super::{Response, Script, assert_paced, exhausted, ok, response, waits};

async fn status(scope: &str) -> Status {
    Limiter::global()
        .status(scope, "global")
        .await
        .unwrap()
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn leading_durations_and_named_headers_describe_the_windows() {
    #[throttle(
        Duration::SECOND * 10, Duration::MINUTE, Duration::HOUR, Duration::DAY, Duration::WEEK,
        limit_header = "Quota-Size",
        remaining_header = "Quota-Left",
        scope = "options-windows",
    )]
    async fn get() -> Response {
        response(
            200,
            &[
                ("quota-size", "10/20/30/40/50"),
                ("quota-left", "1/2/3/4/5"),
            ],
        )
    }

    get().await;

    let windows = status("options-windows").await.windows;
    let mut windows: Vec<_> = windows
        .iter()
        .map(|w| (w.period.as_secs(), w.remaining))
        .collect();
    windows.sort_unstable();
    assert_eq!(
        windows,
        [(10, 1), (60, 2), (3600, 3), (86_400, 4), (604_800, 5)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_parser_reads_a_form_of_its_own() {
    fn hexadecimal(text: &str) -> Option<u64> {
        u64::from_str_radix(text, 16).ok()
    }
    #[throttle(
        limit_header = "size",
        remaining_header = "left",
        reset_header = "until",
        parse_counts = hexadecimal,
        parse_resets = |text| text.trim_start_matches('@').parse::<u64>(),
    )]
    async fn get(script: &Script) -> Response {
        script.send().await
    }

    let date = ("date", "Sun, 09 Sep 2001 01:46:40 GMT");
    let script = Script::new([response(
        200,
        &[
            date,
            ("size", "ff"),
            ("left", "00"),
            ("until", "@1000000030"),
        ],
    )]);
    get(&script).await;
    get(&script).await;

    assert!(
        (30..=31).contains(&script.arrivals()[1]),
        "{:?}",
        script.arrivals()
    );
}

#[tokio::test(start_paused = true)]
async fn a_parser_may_end_in_a_bare_collect() {
    #[throttle(
        Duration::MINUTE, Duration::HOUR,
        remaining_header = "left",
        parse_counts = |text| text.split('|').filter_map(|count| count.parse().ok()).collect(),
        parse_resets = |text| {
            let resets = text.split('|');
            resets.map(str::parse::<f64>).collect()
        },
        scope = "options-collect",
    )]
    async fn get() -> Response {
        response(200, &[("left", "3|40")])
    }

    get().await;

    let windows = status("options-collect").await.windows;
    assert_eq!(
        windows
            .iter()
            .map(|window| window.remaining)
            .collect::<Vec<_>>(),
        [3, 40]
    );
}

#[tokio::test(start_paused = true)]
async fn each_form_of_identity_keeps_keys_apart() {
    struct User {
        key: String,
    }
    #[throttle(identity = key)]
    async fn expression(script: &Script, key: String) -> Response {
        drop(key);
        script.send().await
    }
    #[throttle(identity = (model, key))]
    async fn tuple(script: &Script, key: String, model: String) -> Response {
        drop((key, model));
        script.send().await
    }
    #[throttle(identity = |user| user.key)]
    async fn closure(script: &Script, user: User) -> Response {
        drop(user);
        script.send().await
    }
    #[throttle(identity = |key: &str| key.get(..1)?.parse::<char>().ok())]
    async fn fallible(script: &Script, key: String) -> Response {
        script.send().await
    }
    #[throttle(identity = format!("user {key}"))]
    async fn pattern(script: &Script, User { key }: User) -> Response {
        script.send().await
    }
    async fn check(call: impl AsyncFn(&Script, String) -> Response) {
        let script = Script::one_in_ten_seconds();
        for key in ["a", "b", "a"] {
            call(&script, key.into()).await;
        }
        assert_eq!(script.arrivals(), [0, 0, 10]);
    }

    check(expression).await;
    check(async |script, key| tuple(script, key, "model".into()).await).await;
    check(async |script, key| closure(script, User { key }).await).await;
    check(fallible).await;
    check(async |script, key| pattern(script, User { key }).await).await;
}

#[tokio::test(start_paused = true)]
async fn settings_are_evaluated_once_and_the_identity_on_each_call() {
    static SETTINGS: AtomicU32 = AtomicU32::new(0);
    static IDENTITIES: AtomicU32 = AtomicU32::new(0);
    fn period() -> Duration {
        SETTINGS.fetch_add(1, Ordering::Relaxed);
        Duration::from_secs(5)
    }
    #[throttle(period(), identity = IDENTITIES.fetch_add(1, Ordering::Relaxed))]
    async fn get() {
        throttled!(ok());
        throttled!(ok());
    }

    get().await;
    get().await;

    assert_eq!(SETTINGS.load(Ordering::Relaxed), 1);
    assert_eq!(IDENTITIES.load(Ordering::Relaxed), 2);
}

#[tokio::test(start_paused = true)]
async fn a_cost_is_charged_in_its_dimension() {
    #[throttle(limits = "100 tokens/1m, 50/1m", cost(tokens = prompt.len(), requests = 2), scope = "options-cost")]
    async fn complete(prompt: String) -> String {
        prompt
    }

    complete("x".repeat(60)).await;

    let windows = status("options-cost").await.windows;
    let left = |name| {
        windows
            .iter()
            .find(|w| w.dimension.as_str() == name)
            .unwrap()
            .remaining
    };
    assert_eq!((left("tokens"), left("requests")), (40, 48));
    assert!(waits(complete("x".repeat(41))).await);
    assert!(!waits(complete("x".repeat(40))).await);
}

#[tokio::test(start_paused = true)]
async fn limits_pace_a_function_with_no_response() {
    #[throttle(limits = "2/10s")]
    async fn get(script: &Script) -> Result<u16, String> {
        Ok(script.send().await.status().as_u16())
    }

    let script = Script::new([ok()]);
    for _ in 0..5 {
        get(&script).await.unwrap();
    }
    assert_eq!(script.arrivals(), [0, 0, 10, 10, 20]);
}

#[tokio::test(start_paused = true)]
async fn by_default_a_call_waits_past_max_block() {
    #[throttle(max_block = Duration::SECOND)]
    async fn get(script: &Script) -> Response {
        script.send().await
    }

    assert_paced(get).await;
}

#[tokio::test(start_paused = true)]
async fn fail_gives_the_wait_at_once_without_running_the_body() {
    #[throttle(max_block = Duration::SECOND * 5, on_max_block = fail)]
    async fn get(script: &Script) -> anyhow::Result<Response> {
        Ok(script.send().await)
    }

    let (script, start) = (Script::new([exhausted(86_400)]), Instant::now());
    get(&script).await.unwrap();
    let error: ThrottleError = get(&script).await.unwrap_err().downcast().unwrap();

    assert_eq!(error.wait().unwrap().as_secs() / 60, 24 * 60);
    assert_eq!(
        (start.elapsed(), script.arrivals().len()),
        (Duration::ZERO, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_closure_chooses_the_value_at_max_block() {
    #[throttle(max_block = Duration::ZERO, on_max_block = |error| Err((name, error.wait())))]
    async fn get(script: &Script, name: String) -> Result<Response, (String, Option<Duration>)> {
        Ok(script.send().await)
    }

    let script = Script::one_in_ten_seconds();
    get(&script, "first".into()).await.unwrap();
    let (name, wait) = get(&script, "second".into()).await.unwrap_err();

    assert_eq!((name.as_str(), wait.unwrap().as_secs()), ("second", 10));
}

#[tokio::test(start_paused = true)]
async fn a_limiter_of_the_users_holds_the_accounts() {
    static LIMITER: LazyLock<Limiter> = LazyLock::new(Limiter::default);
    struct Client {
        limiter: Arc<Limiter>,
        calls: u32,
    }
    impl Client {
        #[throttle(limiter = self.limiter, scope = "api")]
        async fn get(&mut self, script: &Script) -> Response {
            self.count();
            script.send().await
        }

        fn count(&mut self) {
            self.calls += 1;
        }
    }
    #[throttle(limiter = LIMITER, scope = "api")]
    async fn get(script: &Script) -> Response {
        script.send().await
    }

    let script = Script::one_in_ten_seconds();
    get(&script).await;
    Client {
        limiter: Arc::default(),
        calls: 0,
    }
    .get(&script)
    .await;
    Client {
        limiter: Arc::new(LIMITER.clone()),
        calls: 0,
    }
    .get(&script)
    .await;

    assert_eq!(script.arrivals(), [0, 0, 10]);
}

#[tokio::test(start_paused = true)]
async fn the_attribute_decides_whether_to_give_up_whatever_the_limiter_says() {
    #[throttle(limiter = limiter)]
    async fn patient(limiter: &Limiter, script: &Script) -> Response {
        script.send().await
    }
    #[throttle(limiter = limiter, on_max_block = fail)]
    async fn hasty(limiter: &Limiter, script: &Script) -> Result<Response, ThrottleError> {
        Ok(script.send().await)
    }
    #[throttle(limiter = limiter, on_max_block = fail, max_block = Duration::MINUTE)]
    async fn lenient(limiter: &Limiter, script: &Script) -> Result<Response, ThrottleError> {
        Ok(script.send().await)
    }

    let builder = Limiter::builder()
        .max_block(Duration::ZERO)
        .on_max_block(OnMaxBlock::Fail);
    let (limiter, script) = (builder.build().unwrap(), Script::one_in_ten_seconds());

    assert!(hasty(&limiter, &script).await.is_ok());
    assert!(hasty(&limiter, &script).await.is_err());
    assert_paced(async |script| patient(&limiter, script).await).await;
    assert_paced(async |script| lenient(&limiter, script).await.unwrap()).await;
}

#[test]
fn a_bad_setting_panics_with_its_cause_at_every_call() {
    #[throttle(limits = String::from("often"))]
    fn get() {}

    for _ in 0..2 {
        let message = std::panic::catch_unwind(get)
            .unwrap_err()
            .downcast::<String>()
            .unwrap();
        assert!(
            message.contains("::get: cannot read the limit \"often\""),
            "{message}"
        );
    }
}

#[test]
fn a_warm_call_allocates_nothing() {
    static LIMITER: LazyLock<Limiter> = LazyLock::new(Limiter::default);
    #[throttle(identity = key)]
    async fn bare(key: &str, reply: &Response) -> Result<(), String> {
        throttled!(reply);
        Ok(())
    }
    #[throttle(limiter = LIMITER, scope = "api", cost(tokens = 5))]
    async fn named(reply: &Response) -> Result<&Response, Box<dyn std::error::Error>> {
        Ok(reply)
    }

    let reply = response(
        200,
        &[
            ("x-ratelimit-limit", "5000"),
            ("x-ratelimit-remaining", "4000"),
        ],
    );
    let calls = || {
        bare("key", &reply).now_or_never().unwrap().unwrap();
        named(&reply).now_or_never().unwrap().unwrap();
    };
    (0..100).for_each(|_| calls());

    assert_eq!(allocation_counter::measure(calls).count_total, 0);
}
