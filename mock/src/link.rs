//! An in-process network between callers and the model, on Tokio's clock.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::Response;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use crate::{Api, Arrival, Call, Policy};

/// Reaches an [`Api`] in process, with seeded latency each way, so that both requests and replies
/// overtake one another. Clones share the API.
///
/// Time is Tokio's, so on a paused clock an hour passes at once.
#[derive(Clone, Debug)]
pub struct Link {
    zero: Instant,
    shared: Arc<Mutex<Shared>>,
}

impl Link {
    /// A link to a new API whose time zero is now.
    #[must_use]
    pub fn new(policy: Policy, latency: Latency, seed: u64) -> Self {
        Self::to(Api::new(policy, SystemTime::now()), latency, seed)
    }

    /// A link to an API that has had no calls, and whose time zero is now.
    #[must_use]
    pub fn to(api: Api, latency: Latency, seed: u64) -> Self {
        let shared = Shared {
            api,
            latency,
            rng: fastrand::Rng::with_seed(seed),
            on_the_way: BTreeMap::new(),
            sent: 0,
            departures: Vec::new(),
            news: None,
        };
        Self {
            zero: Instant::now(),
            shared: Arc::new(Mutex::new(shared)),
        }
    }

    /// The time on the model's clock.
    #[must_use]
    pub fn now(&self) -> Duration {
        self.zero.elapsed()
    }

    /// Makes a call. Once polled it reaches the API, even if the future is then dropped.
    #[expect(
        clippy::missing_panics_doc,
        reason = "a request arrives before its reply is due"
    )]
    pub async fn send(&self, call: Call) -> Response<()> {
        let (reply, mut replied) = oneshot::channel();
        let (arrives, returns) = self.shared.lock().depart(self.now(), call, reply);
        sleep_until(self.zero + returns).await;
        let mut shared = self.shared.lock();
        shared.deliver(returns);
        shared.news = shared.news.max(Some(arrives));
        replied.try_recv().expect("the request has arrived")
    }

    /// Every call that has arrived, in order of arrival.
    #[must_use]
    pub fn trips(&self) -> Vec<Trip> {
        let mut shared = self.shared.lock();
        shared.deliver(self.now());
        let trips = shared.departures.iter().zip(shared.api.log());
        trips
            .map(|(&Departure { sent, news }, arrival)| Trip {
                sent,
                news,
                arrival: arrival.clone(),
            })
            .collect()
    }
}

/// How long each direction takes, in milliseconds, drawn evenly from a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Latency {
    /// From the send until the server counts the call.
    pub request: RangeInclusive<u64>,
    /// From then until the caller has the reply, the server's work included.
    pub reply: RangeInclusive<u64>,
}

impl Latency {
    /// No delay at all.
    pub const NONE: Self = Self {
        request: 0..=0,
        reply: 0..=0,
    };
    /// Within one data centre.
    pub const LAN: Self = Self {
        request: 1..=5,
        reply: 1..=5,
    };
    /// Within one region.
    pub const NEAR: Self = Self {
        request: 5..=25,
        reply: 5..=25,
    };
    /// Across the world.
    pub const FAR: Self = Self {
        request: 10..=150,
        reply: 10..=150,
    };
    /// A congested path.
    pub const SLOW: Self = Self {
        request: 50..=600,
        reply: 50..=600,
    };
    /// A language model, which counts a call at once and answers seconds later.
    pub const LLM: Self = Self {
        request: 20..=100,
        reply: 1000..=8000,
    };
}

/// One call, from both ends.
#[derive(Clone, Debug)]
pub struct Trip {
    /// When it was sent.
    pub sent: Duration,
    /// When the server made the freshest reply that any caller had received by then.
    pub news: Option<Duration>,
    /// What the server saw.
    pub arrival: Arrival,
}

type ReplySlot = oneshot::Sender<Response<()>>;

#[derive(Debug)]
struct Shared {
    api: Api,
    latency: Latency,
    rng: fastrand::Rng,
    /// By time of arrival, then order of sending.
    on_the_way: BTreeMap<(Duration, u64), (Departure, Call, ReplySlot)>,
    sent: u64,
    /// One for each entry in the API's log.
    departures: Vec<Departure>,
    news: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
struct Departure {
    sent: Duration,
    news: Option<Duration>,
}

impl Shared {
    /// Puts a call on its way, and says when it arrives and when its reply does.
    fn depart(&mut self, now: Duration, call: Call, reply: ReplySlot) -> (Duration, Duration) {
        let arrives = now + Duration::from_millis(self.rng.u64(self.latency.request.clone()));
        let returns = arrives + Duration::from_millis(self.rng.u64(self.latency.reply.clone()));
        let departure = Departure {
            sent: now,
            news: self.news,
        };
        self.sent += 1;
        self.on_the_way
            .insert((arrives, self.sent), (departure, call, reply));
        (arrives, returns)
    }

    /// Hands the API all that has arrived by `now`. Doing so only when somebody looks needs no task
    /// for each request, and gives the same answers, since the model takes its time as an argument.
    fn deliver(&mut self, now: Duration) {
        while let Some(next) = self
            .on_the_way
            .first_entry()
            .filter(|next| next.key().0 <= now)
        {
            let ((at, _), (departure, call, reply)) = next.remove_entry();
            self.departures.push(departure);
            // The caller may have gone.
            let _ = reply.send(self.api.handle(at, call));
        }
    }
}
