//! What lies under a front end: a simulated link or a real connection.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use http::{Response, StatusCode};
use parking_lot::Mutex;
use throttle_mock::{Call, Link};

/// A call, and what its caller tells the limiter about it.
#[derive(Clone, Debug)]
pub struct Request {
    /// What the server will see.
    pub call: Call,
    /// The cost in tokens that the caller states, which need not be true.
    pub stated_tokens: Option<u64>,
}

/// Carries requests. Calls are counted here, below the front end, so that retries count too.
#[derive(Clone, Debug)]
pub enum Wire {
    /// The mock API, in process.
    Simulated {
        /// The way to it.
        link: Link,
        /// While this lasts, requests are lost and fail after a second.
        broken: Range<Duration>,
    },
    /// A real server.
    Http {
        /// The client to send with.
        client: reqwest::Client,
        /// Where to send.
        url: String,
        /// The status of each reply so far.
        statuses: Arc<Mutex<Vec<StatusCode>>>,
    },
}

impl Wire {
    /// Sends a request with no pacing.
    ///
    /// # Errors
    ///
    /// If no response comes.
    pub async fn send(&self, request: &Request) -> io::Result<Response<()>> {
        match self {
            Self::Simulated { link, broken } => {
                if !broken.is_empty() && broken.contains(&link.now()) {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    return Err(io::ErrorKind::TimedOut.into());
                }
                Ok(link.send(request.call.clone()).await)
            }
            Self::Http {
                client,
                url,
                statuses,
            } => {
                let sending = client
                    .get(url)
                    .header("x-api-key", &request.call.key)
                    .send();
                let response = Box::pin(sending).await.map_err(io::Error::other)?;
                statuses.lock().push(response.status());
                Ok(Response::from(response).map(drop))
            }
        }
    }
}
