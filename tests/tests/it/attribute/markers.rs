//! `throttled!` paces the sends inside a body.

use futures_util::future::join_all;
use throttle_runtime::{Duration, ThrottleError, throttle, throttled};

use super::{Response, Script, assert_paced, waits};

#[tokio::test(start_paused = true)]
async fn a_marker_delivers_headers_that_the_function_does_not_return() {
    #[throttle]
    async fn parsed(script: &Script) -> u16 {
        throttled!(script.send().await).status().as_u16()
    }
    #[throttle]
    async fn qualified(script: &Script) {
        throttle_runtime::throttled!(script.send().await);
    }

    assert_paced(async |script| assert_eq!(parsed(script).await, 200)).await;
    assert_paced(qualified).await;
}

#[tokio::test(start_paused = true)]
async fn each_pass_through_a_loop_takes_a_permit() {
    #[throttle(identity = key)]
    async fn pages(script: &Script, key: String) {
        drop(key);
        for page in 0.. {
            throttled!(if page < 3 { script.send().await } else { break });
        }
    }

    let script = Script::one_in_ten_seconds();
    pages(&script, "key".into()).await;
    assert_eq!(script.arrivals(), [0, 10, 20]);
}

#[tokio::test(start_paused = true)]
async fn a_cache_hit_takes_no_permit() {
    #[throttle]
    async fn get(script: &Script, cached: Option<Response>) -> Response {
        match cached {
            Some(hit) => hit,
            None => throttled!(script.send().await),
        }
    }

    let script = Script::one_in_ten_seconds();
    let first = get(&script, None).await;

    assert!(!waits(get(&script, Some(first))).await);
    assert!(waits(get(&script, None)).await);
}

#[tokio::test(start_paused = true)]
async fn markers_work_in_closures_and_spawned_tasks() {
    #[throttle(scope = format!("markers-{name}"))]
    async fn fan_out(script: &Script, name: &str) {
        join_all((0..2).map(|_| async move { throttled!(script.send().await) })).await;
        let owned = script.clone();
        tokio::spawn(async move { throttled!(owned.send().await) })
            .await
            .unwrap();
        throttled!(script.send().await);
    }

    let script = Script::one_in_ten_seconds();
    fan_out(&script, "spawned").await;
    assert_eq!(script.arrivals(), [0, 10, 20, 30]);
}

#[tokio::test(start_paused = true)]
async fn markers_work_inside_other_macros() {
    #[throttle]
    async fn get(script: &Script) {
        macro_rules! send {
            () => {
                throttled!(script.send().await)
            };
        }
        assert_eq!(throttled!(script.send().await).status(), 200);
        tokio::join!(
            async move { throttle_runtime::throttled!(script.send().await) },
            async { send!() }
        );
    }

    let script = Script::one_in_ten_seconds();
    get(&script).await;
    assert_eq!(script.arrivals(), [0, 10, 20]);
}

#[tokio::test(start_paused = true)]
async fn a_nested_function_keeps_its_own_markers() {
    #[throttle]
    async fn outer(script: &Script, other: &Script) -> Response {
        #[throttle]
        async fn inner(script: &Script) {
            throttled!(script.send().await);
        }
        inner(other).await;
        script.send().await
    }

    let other = Script::new([super::ok()]);
    assert_paced(async |script| outer(script, &other).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_marker_that_gives_up_returns_from_the_function() {
    #[throttle(max_block = Duration::SECOND, on_max_block = fail)]
    async fn twice(script: &Script) -> Result<(), ThrottleError> {
        throttled!(script.send().await);
        throttled!(script.send().await);
        Ok(())
    }

    let script = Script::one_in_ten_seconds();
    assert!(twice(&script).await.is_err());
    assert_eq!(script.arrivals(), [0]);
}

#[tokio::test(start_paused = true)]
async fn two_attributes_keep_two_quotas() {
    #[throttle(scope = "markers-all", limits = "2/1m")]
    #[throttle(identity = key, limits = "1/10s")]
    async fn get(script: &Script, key: &str) {
        throttled!(script.send().await);
    }

    let script = Script::new([super::ok()]);
    for key in ["a", "a", "b"] {
        get(&script, key).await;
    }
    assert_eq!(script.arrivals(), [0, 10, 60]);
}
