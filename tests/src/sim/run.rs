//! Plays one scenario on a paused clock.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use throttle_mock::{Algorithm, Api, Call, Link, REQUESTS, TOKENS, Trip};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::{Rival, Scenario, Stated};
use crate::front::Front;
use crate::wire::{Request, Wire};

const KEY: &str = "simulated-key";
/// The route by which the log tells a rival's calls from the callers'.
pub(super) const RIVAL_ROUTE: &str = "/rival";

/// A call polled this often is spinning, which also stops a paused clock.
const MAX_POLLS: u32 = 100_000;
/// No scenario has room for a quarter as many calls.
const MAX_CALLS: u64 = 300_000;
/// Catches a loop that never yields. Rows take a second or two at most.
const MAX_REAL_TIME: Duration = Duration::from_mins(3);

/// What happened in a run.
pub(super) struct Record {
    /// The calls that arrived before the end.
    pub(super) trips: Vec<Trip>,
    /// What the share used is measured in.
    pub(super) dimension: &'static str,
    /// The quota that was on offer, to callers and rival together.
    pub(super) offered: u64,
    /// When the callers started.
    pub(super) start: Duration,
}

/// Plays the scenario, or says why it never settled.
pub(super) fn run<F: Front>(scenario: &Scenario) -> Result<Record, String> {
    let scenario = Arc::new(scenario.clone());
    let (done, outcome) = mpsc::channel();
    std::thread::spawn(move || {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build();
        let _ = done.send(runtime.expect("a runtime").block_on(play::<F>(scenario)));
    });
    outcome
        .recv_timeout(MAX_REAL_TIME)
        .unwrap_or_else(|error| Err(format!("never finished: {error}")))
}

async fn play<F: Front>(scenario: Arc<Scenario>) -> Result<Record, String> {
    let mut rng = Rng::with_seed(scenario.load.seed);
    let (link, opening) = open(&scenario, &mut rng).await;
    if let Some(rival) = scenario.rival {
        tokio::spawn(compete(
            rival,
            Arc::clone(&scenario),
            link.clone(),
            rng.fork(),
        ));
        if rival == Rival::HalfOfFirstWindow {
            sleep(scenario.period / 6).await;
        }
    }

    let start = link.now();
    let windows = scenario.policy.windows().iter();
    let periods: Vec<_> = windows.map(|window| window.period).collect();
    let told = if scenario.told_periods {
        &periods[..]
    } else {
        &[]
    };
    let wire = Wire::Simulated {
        link: link.clone(),
        broken: scenario.broken.clone(),
    };
    let fronts: Vec<_> = (0..scenario.functions)
        .map(|_| Arc::new(F::new(told, wire.clone())))
        .collect();
    let finished = Arc::new(AtomicU64::new(0));
    let mut callers = JoinSet::new();
    for front in fronts.iter().cycle().take(scenario.load.callers) {
        let caller = Caller {
            scenario: Arc::clone(&scenario),
            link: link.clone(),
            finished: Arc::clone(&finished),
            rng: rng.fork(),
        };
        callers.spawn(caller.work(Arc::clone(front)));
    }

    // Callers still queued at the end are served too, so one that is stranded shows as a stall.
    let longest = periods.iter().max().copied().unwrap_or_default();
    let patience = longest * 2 + Duration::from_mins(5);
    loop {
        let before = finished.load(Relaxed);
        match timeout(patience, callers.join_next()).await {
            Ok(None) => break,
            Ok(Some(outcome)) => outcome.map_err(|panic| panic.to_string())??,
            Err(_) if finished.load(Relaxed) > before => {}
            Err(_) => {
                let (waiting, now) = (callers.len(), link.now());
                return Err(format!(
                    "stalled: {waiting} callers got nowhere in the {patience:?} before {now:?}"
                ));
            }
        }
    }

    let mut trips = link.trips();
    trips.retain(|trip| trip.arrival.at < scenario.end());
    let dimension = if scenario.tokens.is_some() {
        TOKENS
    } else {
        REQUESTS
    };
    // To the callers, a broken wire is an outage.
    let policy = scenario.policy.clone().outage(scenario.broken.clone());
    let offered = policy.offered("/", dimension, opening..scenario.end());
    Ok(Record {
        trips,
        dimension,
        offered,
        start,
    })
}

/// Starts the server, and waits for the moment of the first call.
///
/// Aligned windows start on a whole second and are joined part-way. The others start with the
/// first call, anywhere in a second. Either way the run ends as a window does, so no quota is
/// counted as on offer that came too late to be used.
async fn open(scenario: &Scenario, rng: &mut Rng) -> (Link, Duration) {
    let aligned = scenario.policy.windows().iter().any(|window| {
        matches!(
            window.algorithm,
            Algorithm::Aligned | Algorithm::SlidingCounter
        )
    });
    let (opening, fraction) = if aligned {
        (part_of(scenario.period / 3, rng), Duration::ZERO)
    } else {
        (Duration::ZERO, part_of(Duration::from_secs(1), rng))
    };
    // Only the whole seconds come from the real clock, so that resets round alike on every run.
    let wall = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let epoch = SystemTime::UNIX_EPOCH + Duration::from_secs(wall - opening.as_secs()) + fraction;
    let api = Api::new(scenario.policy.clone(), epoch);
    let link = Link::to(api, scenario.load.latency.clone(), rng.u64(..));
    sleep(opening).await;
    (link, opening)
}

async fn compete(rival: Rival, scenario: Arc<Scenario>, link: Link, mut rng: Rng) {
    let call = Call::new(KEY).route(RIVAL_ROUTE);
    let send = |call: Call| {
        let link = link.clone();
        tokio::spawn(async move { link.send(call).await });
    };
    let limit = scenario.load.limit;
    if rival == Rival::HalfOfFirstWindow {
        return send(call.cost(REQUESTS, limit / 2));
    }
    let gap = scenario.period * 5 / u32::try_from(limit).expect("a small limit");
    let mut pace = tokio::time::interval(gap);
    let offset = part_of(gap, &mut rng);
    while link.now() < scenario.end() {
        pace.tick().await;
        sleep(if rival == Rival::SteadyFifth {
            offset
        } else {
            part_of(gap, &mut rng)
        })
        .await;
        send(call.clone());
    }
}

struct Caller {
    scenario: Arc<Scenario>,
    link: Link,
    /// How many calls all the callers have seen through.
    finished: Arc<AtomicU64>,
    rng: Rng,
}

impl Caller {
    async fn work(mut self, front: Arc<impl Front>) -> Result<(), String> {
        while self.link.now() < self.scenario.end() {
            let request = self.request();
            let call = without_spinning(front.call(&request));
            match self.deadline() {
                Some(deadline) => timeout(deadline, call).await.unwrap_or(Ok(()))?,
                None => call.await?,
            }
            if self.finished.fetch_add(1, Relaxed) > MAX_CALLS {
                return Err(format!(
                    "ran away: {MAX_CALLS} calls by {:?}",
                    self.link.now()
                ));
            }
        }
        Ok(())
    }

    fn request(&mut self) -> Request {
        let mut call = Call::new(KEY);
        call.free = self.happens(self.scenario.free_one_in);
        let Some(stated) = self.scenario.tokens else {
            return Request {
                call,
                stated_tokens: None,
            };
        };
        let tokens = self.rng.u64(100..=4000);
        let stated_tokens = match stated {
            Stated::Truly => Some(tokens),
            Stated::Not => None,
            Stated::Half => Some(tokens / 2),
            Stated::Double => Some(tokens * 2),
            Stated::Roughly if self.rng.bool() => Some(self.rng.u64(tokens / 2..=tokens)),
            Stated::Roughly => Some(self.rng.u64(tokens..=tokens * 2)),
        };
        Request {
            call: call.cost(TOKENS, tokens),
            stated_tokens,
        }
    }

    /// How long the next call has before it is cancelled: either about a round trip, which catches
    /// calls in flight, or up to two periods, which catches them anywhere in the queue.
    fn deadline(&mut self) -> Option<Duration> {
        self.happens(self.scenario.cancel_one_in).then(|| {
            let latency = &self.scenario.load.latency;
            let round_trip = Duration::from_millis(latency.request.end() + latency.reply.end());
            let span = if self.rng.bool() {
                round_trip
            } else {
                self.scenario.period * 2
            };
            part_of(span, &mut self.rng)
        })
    }

    fn happens(&mut self, one_in: Option<u32>) -> bool {
        one_in.is_some_and(|odds| self.rng.u32(..odds) == 0)
    }
}

async fn without_spinning(call: impl Future<Output = ()>) -> Result<(), String> {
    let mut call = pin!(call);
    let mut polls = 0;
    poll_fn(|context| {
        polls += 1;
        if polls > MAX_POLLS {
            return Err(format!("spun: one call was polled {MAX_POLLS} times")).into();
        }
        call.as_mut().poll(context).map(Ok)
    })
    .await
}

/// A random part of `span`, in the whole milliseconds that Tokio's timers keep.
fn part_of(span: Duration, rng: &mut Rng) -> Duration {
    Duration::from_nanos_u128(rng.u128(..span.as_millis()) * 1_000_000)
}
