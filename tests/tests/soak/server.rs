//! Servers that keep only totals. The mock logs every call, which would hide a leak.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use http::Response;
use parking_lot::Mutex;

pub const LIMIT: usize = 200;
pub const PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A window that starts at its first call.
    Fixed,
    /// A sliding log.
    Sliding,
    /// Like `Fixed`, but every third window halves the limit or restores it.
    Changing,
    /// A sliding log that announces nothing. Only `set_limit` keeps callers within it.
    Capped,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Fixed, Self::Sliding, Self::Changing, Self::Capped];

    pub fn key(self) -> u8 {
        self as u8
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    pub accepted: usize,
    /// Refusals that the limiter had been told enough to avoid.
    pub overshot: usize,
    pub cuts: usize,
    /// Refusals of calls that asked for leave before a cut was known, and lived to see the reply.
    pub surprised: usize,
    /// The longest time between two calls.
    pub standstill: Duration,
}

pub struct Server {
    pub kind: Kind,
    state: Mutex<State>,
}

struct State {
    limit: usize,
    windows: u64,
    log: VecDeque<Instant>,
    last_call: Instant,
    /// When the limiter had seen a reply with the present limit.
    told: Option<Instant>,
    score: Score,
}

/// The number of cuts before a reply was made.
#[derive(Clone, Copy)]
struct Cuts(usize);

impl Server {
    pub fn new(kind: Kind) -> Self {
        let state = State {
            limit: LIMIT,
            windows: 0,
            log: VecDeque::with_capacity(LIMIT),
            last_call: Instant::now(),
            told: Some(Instant::now()),
            score: Score::default(),
        };
        Self {
            kind,
            state: Mutex::new(state),
        }
    }

    /// Answers a call that `asked` the limiter for leave at that time.
    pub fn handle(&self, asked: Instant) -> Response<()> {
        let state = &mut *self.state.lock();
        let now = Instant::now();
        state.score.standstill = state.score.standstill.max(now - state.last_call);
        state.last_call = now;
        state.expire(self.kind, now);

        let accepted = state.log.len() < state.limit;
        if accepted {
            state.log.push_back(now);
            state.score.accepted += 1;
        } else if state.told.is_some_and(|told| told < asked) {
            state.score.overshot += 1;
        }
        let mut reply = match self.kind {
            Kind::Capped => Response::new(()),
            _ => announce(
                state.limit,
                state.limit - state.log.len(),
                state.log[0] + PERIOD - now,
            ),
        };
        if !accepted {
            *reply.status_mut() = http::StatusCode::TOO_MANY_REQUESTS;
        }
        reply.extensions_mut().insert(Cuts(state.score.cuts));
        reply
    }

    /// Notes that the limiter has observed this reply.
    pub fn observed(&self, reply: &Response<()>) {
        let state = &mut *self.state.lock();
        state.score.surprised += usize::from(!reply.status().is_success());
        let cuts = reply.extensions().get::<Cuts>();
        if cuts.is_some_and(|cuts| cuts.0 == state.score.cuts) {
            state.told.get_or_insert_with(Instant::now);
        }
    }

    pub fn score(&self) -> Score {
        self.state.lock().score
    }
}

impl State {
    fn expire(&mut self, kind: Kind, now: Instant) {
        let expired = self.log.partition_point(|&call| call + PERIOD <= now);
        if expired == 0 || matches!(kind, Kind::Sliding | Kind::Capped) {
            self.log.drain(..expired);
            return;
        }
        self.log.clear();
        self.windows += 1;
        match (kind, self.windows % 6) {
            (Kind::Changing, 3) => {
                (self.limit, self.told) = (LIMIT / 2, None);
                self.score.cuts += 1;
            }
            (_, 0) => self.limit = LIMIT,
            _ => {}
        }
    }
}

/// A success with these counts.
pub fn announce(limit: usize, remaining: usize, reset: Duration) -> Response<()> {
    let reply = Response::builder()
        .header(
            "ratelimit-policy",
            format!("{limit};w={}", PERIOD.as_secs()),
        )
        .header("ratelimit-limit", limit)
        .header("ratelimit-remaining", remaining)
        .header("ratelimit-reset", format!("{}ms", reset.as_millis() + 1));
    reply.body(()).unwrap()
}
