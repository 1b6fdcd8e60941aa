//! Tasks on two runtimes and blocking threads, all on one limiter.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use http::Response;
use parking_lot::Mutex;
use throttle_runtime::{Limiter, OnMaxBlock, Permit, throttle};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::server::{Kind, LIMIT, PERIOD, Server, announce};

pub const SCOPE: &str = "soak";
/// How many call each server.
pub const CALLERS_EACH: usize = RUNTIMES * TASKS + THREADS;

const RUNTIMES: usize = 2;
const TASKS: usize = 6;
const THREADS: usize = 2;
/// Each tick has a new identity, which callers on every thread race for.
const TICK: Duration = Duration::from_millis(10);

pub struct World {
    pub limiter: Limiter,
    pub servers: [Server; 4],
    pub start: Instant,
    pub cancelled: AtomicUsize,
    pub panicked: AtomicUsize,
    /// How many calls were made on new identities, and the longest that one waited.
    pub handovers: Mutex<(usize, Duration)>,
    length: Duration,
}

/// What a caller panics with on purpose.
struct Planned;

/// Starts every caller. The threads end once the time is up and their last calls are served.
pub fn start(world: &Arc<World>) -> Vec<JoinHandle<()>> {
    let on_thread = |work: Box<dyn FnOnce(Arc<World>) + Send>| {
        let world = Arc::clone(world);
        thread::spawn(move || work(world))
    };
    let mut threads = Vec::new();
    for _ in 0..RUNTIMES {
        threads.push(on_thread(Box::new(|world| run_tasks(&world))));
    }
    for _ in 0..THREADS {
        threads.push(on_thread(Box::new(|world| world.churn_blocking())));
        let each_server = Kind::ALL.map(|kind| Box::new(move |w: Arc<World>| w.block_on(kind)));
        threads.extend(each_server.map(|work| on_thread(work)));
    }
    threads
}

fn run_tasks(world: &Arc<World>) {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(2).enable_time().build().unwrap();
    runtime.block_on(async {
        let mut tasks = JoinSet::new();
        for _ in 0..TASKS {
            tasks.spawn(Arc::clone(world).churn());
            for kind in Kind::ALL {
                tasks.spawn(Arc::clone(world).wait_on(kind));
            }
        }
        tasks.join_all().await;
    });
}

impl World {
    pub fn new(length: Duration) -> Self {
        let world = Self {
            limiter: Limiter::default(),
            servers: Kind::ALL.map(Server::new),
            start: Instant::now(),
            cancelled: AtomicUsize::new(0),
            panicked: AtomicUsize::new(0),
            handovers: Mutex::default(),
            length,
        };
        world.cap(LIMIT);
        world
    }

    pub fn server(&self, kind: Kind) -> &Server {
        &self.servers[usize::from(kind.key())]
    }

    pub fn cap(&self, limit: usize) {
        let cap = format!("{limit}/{PERIOD:?}");
        let setting = self.limiter.set_limit(SCOPE, Kind::Capped.key(), &cap);
        setting.wait().unwrap();
    }

    fn running(&self) -> bool {
        self.start.elapsed() < self.length
    }

    async fn wait_on(self: Arc<Self>, kind: Kind) {
        while self.running() {
            let call = AssertUnwindSafe(self.send(kind, Instant::now())).catch_unwind();
            // Short deadlines catch calls in flight, and long ones anywhere in the queue.
            let deadline = match fastrand::u8(..50) {
                0 => up_to(Duration::from_millis(5)),
                1..10 => up_to(PERIOD / 2),
                _ => Duration::MAX,
            };
            match timeout(deadline, call).await {
                Ok(outcome) => self.finish(kind, outcome),
                Err(_) => _ = self.cancelled.fetch_add(1, Relaxed),
            }
        }
    }

    fn block_on(&self, kind: Kind) {
        while self.running() {
            let call = AssertUnwindSafe(|| self.send_blocking(kind, Instant::now()));
            self.finish(kind, catch_unwind(call));
        }
    }

    #[throttle(limiter = self.limiter, scope = SCOPE, identity = kind.key())]
    async fn send(&self, kind: Kind, asked: Instant) -> Response<()> {
        sleep(latency()).await;
        let reply = self.server(kind).handle(asked);
        sleep(latency()).await;
        sometimes_panic();
        reply
    }

    #[throttle(limiter = self.limiter, scope = SCOPE, identity = kind.key())]
    fn send_blocking(&self, kind: Kind, asked: Instant) -> Response<()> {
        let reply = self.server(kind).handle(asked);
        thread::sleep(latency());
        sometimes_panic();
        reply
    }

    fn finish(&self, kind: Kind, outcome: thread::Result<Response<()>>) {
        match outcome {
            Ok(reply) => self.server(kind).observed(&reply),
            Err(panic) if panic.is::<Planned>() => _ = self.panicked.fetch_add(1, Relaxed),
            Err(panic) => resume_unwind(panic),
        }
    }

    /// Calls on new identities have quota to spare and never drop a permit, so they wait only for
    /// the scout's reply, and nothing later would hide a wake-up that was lost.
    async fn churn(self: Arc<Self>) {
        while self.running() {
            let (identity, until) = self.next_tick();
            sleep(until).await;
            let asked = Instant::now();
            let acquire = self.limiter.acquire("churn", identity);
            let deadline = match fastrand::u8(..4) {
                0 => latency(),
                _ => Duration::MAX,
            };
            if let Ok(permit) = timeout(deadline, acquire).await {
                let waited = asked.elapsed();
                sleep(latency()).await;
                self.answer(permit.unwrap(), waited);
            }
        }
    }

    fn churn_blocking(&self) {
        while self.running() {
            let (identity, until) = self.next_tick();
            thread::sleep(until);
            let asked = Instant::now();
            let mut call = self.limiter.call("churn", identity);
            if fastrand::u8(..4) == 0 {
                call = call.max_block(latency()).on_max_block(OnMaxBlock::Fail);
            }
            if let Ok(permit) = call.acquire_blocking() {
                self.answer(permit, asked.elapsed());
            }
        }
    }

    /// The next tick's identity, and the time until it.
    fn next_tick(&self) -> (u64, Duration) {
        let now = self.start.elapsed();
        let tick = u32::try_from(now.as_nanos() / TICK.as_nanos()).unwrap() + 1;
        (tick.into(), (TICK * tick).saturating_sub(now))
    }

    fn answer(&self, mut permit: Permit, waited: Duration) {
        permit.observe(&announce(LIMIT, LIMIT - 1, PERIOD)).wait();
        let (count, longest) = &mut *self.handovers.lock();
        *count += 1;
        *longest = waited.max(*longest);
    }
}

fn sometimes_panic() {
    if fastrand::u8(..100) == 0 {
        // Unlike `panic!`, this prints nothing.
        resume_unwind(Box::new(Planned));
    }
}

fn latency() -> Duration {
    up_to(Duration::from_millis(2))
}

fn up_to(span: Duration) -> Duration {
    span.mul_f64(fastrand::f64())
}
