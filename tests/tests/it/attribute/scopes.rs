//! Which calls share a quota.

use std::marker::PhantomData;

use throttle_runtime::{Limiter, ThrottleError, throttle};

use super::{Response, Script, ok, waits};

#[tokio::test(start_paused = true)]
async fn functions_that_name_one_scope_share_its_limit() {
    const SCOPE: &str = "scopes-shared";
    #[throttle(scope = "scopes-shared", limits = "5/1m")]
    async fn first() {}
    #[throttle(scope = SCOPE, limits = "5/1m")]
    async fn second() {}

    for _ in 0..2 {
        assert!(!waits(first()).await);
        assert!(!waits(second()).await);
    }
    assert!(!waits(first()).await);
    assert!(waits(second()).await);
}

macro_rules! get {
    () => {
        #[throttle(limiter = limiter)]
        pub async fn get(limiter: &Limiter) -> Response {
            ok()
        }
    };
}

mod north {
    use super::{Limiter, Response, ok, throttle};
    get!();
}

mod south {
    use super::{Limiter, Response, ok, throttle};
    get!();
}

struct A;
struct B;
struct Generic<T>(PhantomData<T>);

impl A {
    get!();
}

impl B {
    get!();
}

impl<T> Generic<T> {
    get!();
}

#[tokio::test(start_paused = true)]
async fn the_default_scope_is_the_functions_path() {
    let limiter = Limiter::default();
    north::get(&limiter).await;
    south::get(&limiter).await;
    A::get(&limiter).await;
    B::get(&limiter).await;
    Generic::<A>::get(&limiter).await;
    Generic::<B>::get(&limiter).await;

    let accounts = limiter.accounts().await.unwrap();
    let mut scopes: Vec<_> = accounts
        .iter()
        .map(|account| account.scope.clone())
        .collect();
    scopes.sort();
    let expected = [
        "A::get",
        "B::get",
        "Generic<_>::get",
        "north::get",
        "south::get",
    ];
    assert_eq!(
        scopes,
        expected.map(|name| format!("{}::{name}", module_path!()))
    );
}

#[test]
fn clones_runtimes_and_instantiations_have_one_budget() {
    #[derive(Clone)]
    struct Client {
        token: String,
    }
    impl Client {
        #[throttle(identity = self.token, limits = "5/1h", on_max_block = fail)]
        async fn get<E: From<ThrottleError>>(&self, script: &Script) -> Result<Response, E> {
            Ok(script.send().await)
        }
    }

    let (client, script) = (
        Client {
            token: "token".into(),
        },
        Script::new([ok()]),
    );
    let runtimes = [(); 2].map(|()| {
        tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap()
    });
    let accepted: Vec<_> = (0..8)
        .map(|n| {
            let client = client.clone();
            match n % 2 {
                0 => runtimes[0]
                    .block_on(client.get::<ThrottleError>(&script))
                    .is_ok(),
                _ => runtimes[1]
                    .block_on(client.get::<anyhow::Error>(&script))
                    .is_ok(),
            }
        })
        .collect();

    assert_eq!(
        accepted,
        [true, true, true, true, true, false, false, false]
    );
}
