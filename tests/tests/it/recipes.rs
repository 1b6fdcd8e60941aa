//! The recipes of the manual, run as they stand against servers on loopback.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use throttle_mock::{Algorithm, Api, Call, Policy, REQUESTS, Reset, Tally, Window};
use tokio::net::TcpListener;

/// Includes the recipe with this title.
macro_rules! recipe {
    ($title:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $title, ".rs"));
    };
}

/// The mock API with bodies: three linked pages of JSON, each of which costs 600 tokens.
struct Site {
    url: String,
    api: Arc<Mutex<Api>>,
}

impl Site {
    async fn start(policy: Policy) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let api = Arc::new(Mutex::new(Api::new(policy, SystemTime::now())));
        let site = Self {
            url: url.clone(),
            api: Arc::clone(&api),
        };
        let start = Instant::now();
        let service = hyper::service::service_fn(move |request: http::Request<_>| {
            let call = Call::from_http(request.uri().path(), request.headers());
            let mut response = api.lock().handle(start.elapsed(), call.cost("tokens", 600));
            let page = request.uri().query().map_or(1, |q| q.parse().unwrap());
            if page < 3 {
                let link = format!(r#"<{url}>; rel="first", <{url}?{}>; rel="next""#, page + 1);
                response.headers_mut().insert("link", link.parse().unwrap());
            }
            std::future::ready(Ok::<_, Infallible>(response.map(|()| format!("[{page}]"))))
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let stream = TokioIo::new(stream);
                tokio::spawn(http1::Builder::new().serve_connection(stream, service.clone()));
            }
        });
        site
    }

    /// The calls accepted and refused.
    fn totals(&self) -> (u64, u64) {
        let tally = Tally::of(self.api.lock().log(), REQUESTS);
        (tally.accepted, tally.refused)
    }
}

fn five_in(period: Duration) -> Policy {
    Policy::new([Window::new(Algorithm::FirstCall, 5, period)]).reset(Reset::ExactDelay)
}

const MOMENT: Duration = Duration::from_millis(200);

mod crawl {
    use super::{MOMENT, Site, five_in};

    recipe!("A paginated crawl");

    #[tokio::test]
    async fn crawls_at_once_get_every_page_with_no_refusals() {
        let (site, client) = (Site::start(five_in(MOMENT)).await, reqwest::Client::new());
        let crawls = (0..4).map(|_| crawl(&client, "token", &site.url));
        for items in futures_util::future::join_all(crawls).await {
            assert_eq!(items.unwrap(), [1, 2, 3]);
        }
        assert_eq!(site.totals(), (12, 0));
    }
}

mod tenants {
    use super::{Site, five_in};

    recipe!("A multi-tenant service");

    #[tokio::test]
    async fn a_tenant_that_runs_out_learns_its_wait_and_holds_up_no_other() {
        let site = Site::start(five_in(Duration::from_hours(1))).await;
        let client = reqwest::Client::new();
        for tenant in ["a", "b"] {
            for _ in 0..5 {
                let outcome = handle(&client, &site.url, tenant).await.unwrap();
                assert!(matches!(outcome, Outcome::Orders(orders) if orders == "[1]"));
            }
            let outcome = handle(&client, &site.url, tenant).await.unwrap();
            assert!(matches!(outcome, Outcome::TryAgainIn(wait) if wait.as_secs() > 3_000));
        }
        assert_eq!(site.totals(), (10, 0));
    }
}

mod streaming {
    use throttle_mock::{Algorithm, Policy, Style, Window};

    use super::{MOMENT, Site};

    recipe!("Streaming LLM calls");

    #[tokio::test]
    async fn streams_are_paced_by_their_tokens() {
        let tokens = Window::new(Algorithm::TokenBucket, 6_000, 4 * MOMENT).counting("tokens");
        let site = Site::start(Policy::new([tokens]).style(Style::OpenAi)).await;
        let (client, prompt) = (reqwest::Client::new(), "word".repeat(100));
        let streams = (0..16).map(async |_| {
            let mut text = Vec::new();
            let keep = |chunk: &[u8]| text.extend_from_slice(chunk);
            let streaming = complete(&client, &site.url, "key", "model", &prompt, keep);
            streaming.await.unwrap();
            assert_eq!(text, b"[1]");
        });
        futures_util::future::join_all(streams).await;
        assert_eq!(site.totals(), (16, 0));
    }
}

mod generated_client {
    use super::{MOMENT, Site, five_in};

    recipe!("A generated client");

    #[tokio::test]
    async fn generated_calls_draw_no_refusals() {
        let site = Site::start(five_in(MOMENT)).await;
        let api = petstore(site.url.clone(), "key".into());
        let calls = (0..12).map(|id| generated::get_pet(&api, id));
        futures_util::future::try_join_all(calls).await.unwrap();
        assert_eq!(site.totals(), (12, 0));
    }
}

mod blocking {
    use throttle_mock::{REQUESTS, Server, Tally};

    use super::{MOMENT, five_in};

    recipe!("Blocking code");

    #[test]
    fn threads_with_no_runtime_draw_no_refusals() {
        let (server, agent) = (Server::start(five_in(MOMENT)).unwrap(), agent());
        std::thread::scope(|threads| {
            for _ in 0..12 {
                threads.spawn(|| fetch(&agent, &server.url(), "key").map(drop).unwrap());
            }
        });
        let tally = Tally::of(&server.log(), REQUESTS);
        assert_eq!((tally.accepted, tally.refused), (12, 0));
    }
}
