//! The model as a real HTTP server on loopback.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;

use crate::headers::unix;
use crate::{Api, Arrival, Call, Policy};

/// Serves an [`Api`] on a free loopback port until it is dropped. [`Call::from_http`] says how
/// requests are read.
///
/// It has a thread of its own, so callers need no runtime.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

impl Server {
    /// Starts a server that answers at once. Its time zero is the start of the current second.
    ///
    /// # Errors
    ///
    /// If no port or thread can be had.
    pub fn start(policy: Policy) -> io::Result<Self> {
        Self::with_delay(policy, Duration::ZERO)
    }

    /// Starts a server that works this long on each successful call after counting it.
    ///
    /// # Errors
    ///
    /// If no port or thread can be had.
    pub fn with_delay(policy: Policy, delay: Duration) -> io::Result<Self> {
        let wall = unix(SystemTime::now());
        let shared = Arc::new(Shared {
            api: Mutex::new(Api::new(
                policy,
                UNIX_EPOCH + Duration::from_secs(wall.as_secs()),
            )),
            started: Instant::now(),
            head_start: Duration::from_nanos(wall.subsec_nanos().into()),
            delay,
        });
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let listener = {
            let _context = runtime.enter();
            let socket = TcpSocket::new_v4()?;
            socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
            // The default backlog drops connections when a thousand callers start together.
            socket.listen(4096)?
        };
        let address = listener.local_addr()?;
        let (stop, stopped) = oneshot::channel();
        runtime.spawn(accept(listener, Arc::clone(&shared)));
        std::thread::Builder::new().spawn(move || runtime.block_on(stopped))?;
        Ok(Self {
            address,
            shared,
            _stop: stop,
        })
    }

    /// The server's root, such as `http://127.0.0.1:4000`, with no trailing slash.
    #[must_use]
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The time on the model's clock.
    #[must_use]
    pub fn now(&self) -> Duration {
        self.shared.now()
    }

    /// Every call so far, in order of arrival.
    #[must_use]
    pub fn log(&self) -> Vec<Arrival> {
        self.inspect(|api| api.log().to_vec())
    }

    /// Looks at the API without copying its log. Calls wait meanwhile.
    pub fn inspect<T>(&self, look: impl FnOnce(&Api) -> T) -> T {
        look(&self.shared.api.lock())
    }
}

#[derive(Debug)]
struct Shared {
    api: Mutex<Api>,
    started: Instant,
    /// The model's time at `started`.
    head_start: Duration,
    delay: Duration,
}

impl Shared {
    fn now(&self) -> Duration {
        self.head_start + self.started.elapsed()
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let call = Call::from_http(request.uri().path(), request.headers());
        let response = self.api.lock().handle(self.now(), call);
        // An unread body would close the connection.
        let _ = request.into_body().collect().await;
        let status = response.status();
        if status.is_success() && !self.delay.is_zero() {
            tokio::time::sleep(self.delay).await;
        }
        response.map(|()| Full::from(status.canonical_reason().unwrap_or_default()))
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    while let Ok((stream, _)) = listener.accept().await {
        let shared = Arc::clone(&shared);
        tokio::spawn(async move {
            let service =
                service_fn(|request| async { Ok::<_, Infallible>(shared.answer(request).await) });
            // A caller that hangs up is not the server's fault.
            let _ = http1::Builder::new()
                .serve_connection(TokioIo::new(stream), service)
                .await;
        });
    }
}
