//! Every way to write a function compiles, behaves as it did, and is paced.

use std::cell::Cell;
use std::error::Error;
use std::fmt::Display;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use throttle_runtime::{Duration, HttpResponse, throttle};
use tracing::instrument;

use super::{Response, Script, assert_paced, ok};

#[tokio::test(start_paused = true)]
async fn coercions_conversions_and_aliases_need_no_annotations() {
    type Reply<T> = Result<T, Box<dyn Error>>;

    #[throttle]
    async fn two_errors(script: &Script) -> Reply<Response> {
        "1".parse::<u8>()?;
        "1.5".parse::<f32>()?;
        Ok(script.send().await)
    }
    #[throttle]
    async fn coerces(script: &Script, early: bool) -> Reply<http::Response<Box<dyn Display>>> {
        if early {
            return Ok(http::Response::new(Box::new(1)));
        }
        let (parts, ()) = script.send().await.into_parts();
        Ok(http::Response::from_parts(parts, Box::new("text")))
    }
    #[throttle]
    async fn boxes(script: &Script, real: bool) -> Box<dyn HttpResponse> {
        if real {
            Box::new(script.send().await)
        } else {
            Box::new(http::Response::new(1))
        }
    }
    #[throttle]
    async fn converts(script: &Script) -> reqwest::Response {
        script.send().await.map(|()| "").into()
    }

    assert_paced(async |script| two_errors(script).await).await;
    assert_paced(async |script| coerces(script, false).await).await;
    assert_paced(async |script| boxes(script, true).await).await;
    assert_paced(async |script| converts(script).await).await;
}

#[tokio::test(start_paused = true)]
async fn impl_trait_works_in_arguments_and_in_the_return_type() {
    #[throttle(identity = key.as_ref())]
    async fn get(
        script: &Script,
        key: impl AsRef<str>,
    ) -> Result<http::Response<impl Fn() -> usize>, String> {
        let reply = script.send().await;
        let length = Rc::new(key.as_ref().len());
        Ok(reply.map(move |()| move || *length))
    }
    #[throttle]
    async fn hidden(script: &Script) -> impl HttpResponse {
        script.send().await
    }

    assert_paced(async |script| assert_eq!(get(script, "abc").await.unwrap().body()(), 3)).await;
    assert_paced(async |script| hidden(script).await.status()).await;
}

#[tokio::test(start_paused = true)]
async fn a_send_future_stays_send() {
    struct NotSync(Cell<u8>);
    impl NotSync {
        #[throttle]
        async fn get(&mut self, script: Script) -> Response {
            self.0.set(1);
            script.send().await
        }
    }
    #[throttle]
    async fn boxed_error(script: Script) -> Result<Response, Box<dyn Error>> {
        Ok(script.send().await)
    }
    #[throttle(retries = 1)]
    async fn retried(script: Script) -> Result<Response, Box<dyn Error>> {
        Ok(script.send().await)
    }
    #[throttle(retries = 1)]
    async fn marked(script: Script) -> Result<(), Box<dyn Error>> {
        throttled!(boxed_error(script.clone()).await)?;
        tokio::task::yield_now().await;
        Ok(())
    }
    #[throttle]
    async fn local_body(script: Script) -> http::Response<Rc<u8>> {
        script.send().await.map(|()| Rc::new(1))
    }

    let script = Script::new([ok()]);
    let shared = script.clone();
    let task = tokio::spawn(async move {
        NotSync(Cell::new(0)).get(shared.clone()).await;
        assert!(boxed_error(shared.clone()).await.is_ok());
        assert!(retried(shared.clone()).await.is_ok());
        assert!(marked(shared.clone()).await.is_ok());
        local_body(shared).await;
    });
    task.await.unwrap();
    assert_eq!(script.arrivals().len(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_body_that_is_not_send_runs_on_a_local_set() {
    #[throttle]
    async fn get(script: Script) -> Response {
        let script = Rc::new(script);
        script.send().await
    }

    let local = tokio::task::LocalSet::new();
    let spawn =
        async |script: &Script| tokio::task::spawn_local(get(script.clone())).await.unwrap();
    local.run_until(assert_paced(spawn)).await;
}

#[tokio::test(start_paused = true)]
async fn every_way_out_of_the_body_is_read() {
    macro_rules! leave {
        ($value:expr) => {
            return Ok($value)
        };
    }
    #[throttle(identity = way)]
    async fn get(script: &Script, way: u8) -> Result<Response, Box<Response>> {
        let reply = script.send().await;
        match way {
            0 => return Ok(reply),
            1 => Err(reply)?,
            _ => leave!(reply),
        }
        Ok(ok())
    }

    for way in 0..3 {
        assert_paced(async |script| get(script, way).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_the_body_strands_nobody() {
    #[throttle]
    async fn get(script: Script, panics: bool) -> Response {
        assert!(!panics);
        script.send().await
    }

    let script = Script::new([ok()]);
    assert!(tokio::spawn(get(script.clone(), true)).await.is_err());
    let next = tokio::time::timeout(Duration::from_secs(10), get(script, false));
    assert!(next.await.is_ok());
}

struct Client {
    token: String,
    calls: u32,
}

fn client() -> Client {
    Client {
        token: "token".into(),
        calls: 0,
    }
}

impl Client {
    #[throttle(identity = self.token)]
    async fn shared(&self, script: &Script) -> Response {
        script.send().await
    }

    #[throttle(identity = self.token, scope = self.token)]
    async fn exclusive(&mut self, script: &Script) -> http::Response<&mut u32> {
        self.token.push_str("");
        script.send().await.map(|()| &mut self.calls)
    }

    #[throttle(identity = self.token)]
    async fn counted(self: Arc<Self>, script: &Script) -> Response {
        drop(self);
        script.send().await
    }

    #[throttle(identity = self.token)]
    async fn consuming(mut self, script: &Script) -> http::Response<String> {
        self.calls += 1;
        script.send().await.map(|()| self.token)
    }

    #[throttle]
    async fn associated(script: &Script) -> http::Response<Option<Self>> {
        script.send().await.map(|()| None)
    }
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_receiver_works() {
    assert_paced(async |script| client().shared(script).await).await;
    assert_paced(async |script| client().exclusive(script).await.status()).await;
    assert_paced(async |script| Arc::new(client()).counted(script).await).await;
    assert_paced(async |script| client().consuming(script).await).await;
    assert_paced(async |script| Client::associated(script).await).await;
}

#[async_trait]
trait Boxed {
    async fn plain(&self, script: &Script) -> anyhow::Result<Response>;
    async fn marked(&mut self, script: &Script) -> anyhow::Result<u16>;
    async fn retried(&mut self, script: &Script, path: String) -> Response;
    async fn outer_span(&self, script: &Script) -> Response;
    async fn inner_span(&self, script: &Script) -> Response;

    #[throttle]
    async fn provided(&self, script: &Script) -> Response {
        script.send().await
    }
}

#[async_trait]
impl Boxed for Client {
    #[throttle(identity = self.token, on_max_block = fail)]
    async fn plain(&self, script: &Script) -> anyhow::Result<Response> {
        Ok(script.send().await)
    }

    #[throttle(identity = self.token, on_max_block = fail)]
    async fn marked(&mut self, script: &Script) -> anyhow::Result<u16> {
        self.calls += 1;
        Ok(throttled!(script.send().await).status().as_u16())
    }

    #[throttle(identity = (self.token, path), retries = 1)]
    async fn retried(&mut self, script: &Script, path: String) -> Response {
        self.calls += u32::from(path.is_empty());
        script.send().await
    }

    #[instrument(skip_all)]
    #[throttle(identity = self.token)]
    async fn outer_span(&self, script: &Script) -> Response {
        script.send().await
    }

    #[throttle(identity = self.token)]
    #[instrument(skip_all)]
    async fn inner_span(&self, script: &Script) -> Response {
        script.send().await
    }
}

#[async_trait(?Send)]
trait Local {
    async fn local(&self, script: Rc<Script>) -> Response;
}

#[async_trait(?Send)]
impl Local for Client {
    #[throttle]
    async fn local(&self, script: Rc<Script>) -> Response {
        script.send().await
    }
}

trait Native {
    fn native(&self, script: &Script) -> impl Future<Output = Response> + Send;
}

impl Native for Client {
    #[throttle(identity = self.token)]
    async fn native(&self, script: &Script) -> Response {
        script.send().await
    }
}

#[tokio::test(start_paused = true)]
async fn methods_of_async_traits_are_paced() {
    assert_paced(async |script| client().plain(script).await).await;
    assert_paced(async |script| client().marked(script).await).await;
    assert_paced(async |script| client().retried(script, String::new()).await).await;
    assert_paced(async |script| client().provided(script).await).await;
    assert_paced(async |script| client().local(Rc::new(script.clone())).await).await;
    assert_paced(async |script| client().native(script).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_future_that_is_never_polled_takes_no_permit() {
    let (script, client) = (
        Script::one_in_ten_seconds(),
        Client {
            token: "unpolled".into(),
            calls: 0,
        },
    );
    let unpolled = (client.plain(&script), client.native(&script));

    client.plain(&script).await.unwrap();
    client.native(&script).await;

    assert_eq!(script.arrivals(), [0, 0]);
    drop(unpolled);
}

#[tokio::test(start_paused = true)]
async fn instrument_stacks_in_both_orders() {
    #[instrument(skip(script, key))]
    #[throttle(identity = key)]
    async fn outer(script: &Script, key: String, (a, b): (u8, u8)) -> Response {
        assert!(a < b);
        script.send().await
    }
    #[throttle(identity = key)]
    #[instrument(skip(script, key, a), err)]
    async fn inner(
        script: &Script,
        key: String,
        (a, b): (u8, u8),
        _: Script,
    ) -> Result<Response, String> {
        assert!(a < b);
        Ok(script.send().await)
    }

    assert_paced(async |script| outer(script, "k".into(), (1, 2)).await).await;
    assert_paced(async |script| inner(script, "k".into(), (1, 2), script.clone()).await).await;
    assert_paced(async |script| client().outer_span(script).await).await;
    assert_paced(async |script| client().inner_span(script).await).await;
}

#[tokio::test(start_paused = true)]
async fn functions_that_return_a_future_are_paced() {
    type Reply<'a> = Pin<Box<dyn Future<Output = anyhow::Result<Response>> + Send + 'a>>;

    #[throttle(identity = key, scope = key)]
    fn outlives_its_arguments(script: &Script, key: &str) -> Reply<'static> {
        let script = script.clone();
        Box::pin(async move { Ok(script.send().await) })
    }
    #[throttle]
    fn boxed(script: &Script) -> BoxFuture<'_, Response> {
        async { script.send().await }.boxed()
    }
    #[throttle]
    fn returns_early(script: &Script, early: bool) -> Reply<'_> {
        if early {
            return Box::pin(script.send().map(Ok));
        }
        Box::pin(async { Ok(ok()) })
    }
    #[throttle]
    fn forwards(script: &Script) -> impl Future<Output = Response> + Send {
        script.send()
    }
    #[throttle]
    fn marks(script: &Script) -> BoxFuture<'_, bool> {
        Box::pin(async { throttled!(script.send().await).status().is_success() })
    }
    #[throttle]
    fn branches(script: &Script, cached: bool) -> BoxFuture<'_, Response> {
        if cached {
            Box::pin(async { ok() })
        } else {
            Box::pin(async { throttled!(script.send().await) })
        }
    }

    assert_paced(async |script| outlives_its_arguments(script, &String::from("outlives")).await)
        .await;
    assert_paced(async |script| boxed(script).await).await;
    assert_paced(async |script| returns_early(script, true).await).await;
    assert_paced(async |script| forwards(script).await).await;
    assert_paced(async |script| branches(script, false).await).await;
    assert_paced(async |script| marks(script).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_function_that_a_macro_writes_is_paced() {
    macro_rules! endpoint {
        ($name:ident($script:ident, $key:ident), $identity:expr, $body:block) => {
            #[throttle(identity = $identity)]
            async fn $name($script: &Script, $key: String) -> Response $body
        };
    }
    endpoint!(get(script, key), key, { script.send().await });

    assert_paced(async |script| get(script, String::new()).await).await;
}

#[tokio::test(start_paused = true)]
async fn a_response_is_found_under_two_layers() {
    #[throttle]
    async fn timed(
        script: &Script,
    ) -> Result<Result<Response, String>, tokio::time::error::Elapsed> {
        tokio::time::timeout(Duration::from_secs(1), script.send().map(Ok)).await
    }
    #[throttle]
    async fn optional(script: &Script) -> anyhow::Result<Option<Response>> {
        Ok(Some(script.send().await))
    }

    assert_paced(async |script| timed(script).await).await;
    assert_paced(async |script| optional(script).await).await;
}

#[tokio::test(start_paused = true)]
async fn error_types_may_borrow() {
    #[throttle]
    async fn generic<E: Error>(script: &Script) -> Result<Response, E> {
        Ok(script.send().await)
    }
    #[throttle]
    async fn borrowed(script: &Script) -> Result<Response, &str> {
        Ok(script.send().await)
    }
    #[throttle]
    async fn boxed(script: &Script) -> Result<Response, Box<dyn Error + '_>> {
        Ok(script.send().await)
    }

    assert_paced(async |script| boxed(script).await.is_ok()).await;
    assert_paced(async |script| generic::<std::fmt::Error>(script).await).await;
    assert_paced(async |script| borrowed(script).await.is_ok()).await;
}
