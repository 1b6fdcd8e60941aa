//! The middleware and the tower layer as front ends.

use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use http::{Extensions, Response};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Error, Next};
use throttle_runtime::tower::Throttled;
use throttle_runtime::{Limiter, RequestOptions};
use tower::util::BoxCloneSyncService;
use tower::{Layer, ServiceExt};

use crate::front::{Front, limiter};
use crate::wire::{Request, Wire};

/// Where requests say that they go. None of them reaches a socket by it.
pub const ORIGIN: &str = "http://localhost";

/// A [`Limiter`] in a `reqwest-middleware` client.
#[derive(Debug)]
pub struct Middleware(ClientWithMiddleware);

impl Front for Middleware {
    fn new(periods: &[Duration], wire: Wire) -> Self {
        Self(client_answered_by(
            limiter(periods),
            move |_, extensions| send(wire.clone(), extensions),
        ))
    }

    async fn call(&self, request: &Request) {
        let sending = (self.0.get(url(request)))
            .bearer_auth(&request.call.key)
            .with_extension(options(request))
            .with_extension(request.clone());
        // The wire keeps the score.
        let _ = sending.send().await;
    }
}

/// A [`Limiter`] as a tower layer, cloned for each call.
#[derive(Debug)]
pub struct Layered(Throttled<BoxCloneSyncService<http::Request<()>, Response<()>, io::Error>>);

impl Front for Layered {
    fn new(periods: &[Duration], wire: Wire) -> Self {
        let transport = move |request: http::Request<()>| send(wire.clone(), request.extensions());
        Self(limiter(periods).layer(BoxCloneSyncService::new(tower::service_fn(transport))))
    }

    async fn call(&self, request: &Request) {
        let request = http::Request::get(url(request))
            .header("x-api-key", &request.call.key)
            .extension(options(request))
            .extension(request.clone())
            .body(());
        let _ = self.0.clone().oneshot(request.expect("it is valid")).await;
    }
}

/// A client with `limiter` as its middleware, whose requests go to `answer` and not the network.
pub fn client_answered_by<A, F>(limiter: Limiter, answer: A) -> ClientWithMiddleware
where
    A: Fn(reqwest::Request, &Extensions) -> F + Send + Sync + 'static,
    F: Future<Output = io::Result<Response<()>>> + Send + 'static,
{
    static UNUSED: LazyLock<reqwest::Client> = LazyLock::new(reqwest::Client::new);
    let builder = ClientBuilder::new(UNUSED.clone());
    builder.with(limiter).with(Answering(answer)).build()
}

struct Answering<A>(A);

#[async_trait::async_trait]
impl<A, F> reqwest_middleware::Middleware for Answering<A>
where
    A: Fn(reqwest::Request, &Extensions) -> F + Send + Sync + 'static,
    F: Future<Output = io::Result<Response<()>>> + Send + 'static,
{
    async fn handle(
        &self,
        request: reqwest::Request,
        extensions: &mut Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        let response = self.0(request, extensions).await;
        Ok(response.map_err(Error::middleware)?.map(|()| "").into())
    }
}

fn url(request: &Request) -> String {
    format!("{ORIGIN}{}", request.call.route)
}

fn options(request: &Request) -> RequestOptions {
    match request.stated_tokens {
        Some(tokens) => RequestOptions::new().cost("tokens", tokens),
        None => RequestOptions::new(),
    }
}

fn send(
    wire: Wire,
    extensions: &Extensions,
) -> impl Future<Output = io::Result<Response<()>>> + use<> {
    let request = extensions
        .get::<Request>()
        .expect("it was attached")
        .clone();
    async move { wire.send(&request).await }
}
