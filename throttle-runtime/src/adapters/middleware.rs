//! The limiter as `reqwest-middleware` middleware, with retries.

use std::time::Duration;

use http::{Extensions, StatusCode};
use reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next, Result};

use super::{Head, ScopeRoom};
use crate::Limiter;

const DEFAULT_RETRIES: u32 = 3;
/// The least wait before a 503 is first retried. It doubles each time, up to the longest.
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// Paces every request of a client, by host and credential.
///
/// ```
/// use throttle_runtime::Limiter;
///
/// let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new())
///     .with(Limiter::default())
///     .build();
/// ```
///
/// A refused request is sent again up to [`retries`](crate::LimiterBuilder::retries) times if it
/// can be cloned, and so is an idempotent one after a 503. The caller gets the last response.
/// [`RequestOptions`](crate::RequestOptions) sets a request's scope, identity or cost.
///
/// Under [`OnMaxBlock::Fail`](crate::OnMaxBlock::Fail), a request that is never sent ends in
/// [`Error::Middleware`], which downcasts to [`ThrottleError`](crate::ThrottleError). A request
/// that is dropped while it waits, or that cannot connect, costs nothing.
#[async_trait::async_trait]
impl Middleware for Limiter {
    async fn handle(
        &self,
        mut request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response> {
        let mut room = ScopeRoom::new();
        let call = head(&request, extensions).call(self, &mut room);
        let idempotent = request.method().is_idempotent();
        let mut retries = self.retries().unwrap_or(DEFAULT_RETRIES);
        let mut backoff = FIRST_BACKOFF;
        let mut permit = call.acquire().await.map_err(Error::middleware)?;
        loop {
            let spare = (retries > 0).then(|| request.try_clone()).flatten();
            let response = match next.clone().run(request, extensions).await {
                Ok(response) => response,
                Err(error) => {
                    if error.is_connect() || error.is_builder() {
                        permit.release();
                    }
                    return Err(error);
                }
            };
            let settled = permit.observe(&response);
            let refused = settled.is_refusal();
            settled.await;

            let unavailable = idempotent && response.status() == StatusCode::SERVICE_UNAVAILABLE;
            let Some(spare) = spare.filter(|_| refused || unavailable) else {
                return Ok(response);
            };
            // A refusal always holds up the next permit, but a 503 may name no wait.
            if !refused {
                tokio::time::sleep(backoff).await;
                backoff = LONGEST_BACKOFF.min(2 * backoff);
            }
            permit = match call.acquire().await {
                Ok(permit) => permit,
                Err(_) => return Ok(response),
            };
            (request, retries) = (spare, retries - 1);
        }
    }
}

fn head<'a>(request: &'a Request, extensions: &'a Extensions) -> Head<'a> {
    let url = request.url();
    Head {
        method: request.method(),
        origin: url.host_str().zip(url.port_or_known_default()),
        path: url.path(),
        query: url.query(),
        headers: request.headers(),
        options: extensions.get(),
    }
}
