//! The pure model: a call and a time in, a response out.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use http::header::{DATE, RETRY_AFTER};
use http::{Response, StatusCode};

use crate::headers::{self, put, seconds_up};
use crate::quota::Quota;
use crate::{Call, Policy, Style};

/// A rate-limited API that never reads a clock.
#[derive(Debug)]
pub struct Api {
    policy: Policy,
    /// What the server's wall clock showed at time zero.
    epoch: SystemTime,
    quotas: HashMap<String, Quota>,
    log: Vec<Arrival>,
}

impl Api {
    /// An API whose time zero is `epoch`, before the policy's skew.
    #[must_use]
    pub fn new(policy: Policy, epoch: SystemTime) -> Self {
        let skew = Duration::from_secs(policy.skew_seconds.unsigned_abs().into());
        Self {
            epoch: if policy.skew_seconds < 0 {
                epoch - skew
            } else {
                epoch + skew
            },
            policy,
            quotas: HashMap::new(),
            log: Vec::new(),
        }
    }

    /// Answers a call that arrives at `now`, which must not run backwards. The call is charged to
    /// all of its windows or to none.
    pub fn handle(&mut self, now: Duration, call: Call) -> Response<()> {
        let mut response = Response::new(());
        let (verdict, wait) = match self.policy.outage_end(now) {
            Some(end) => (Verdict::Unavailable, Some(end.saturating_sub(now))),
            None => self.judge(now, &call, response.headers_mut()),
        };
        let github = self.policy.style == Style::GitHub;
        *response.status_mut() = match verdict {
            Verdict::Accepted => StatusCode::OK,
            Verdict::Free => StatusCode::NOT_MODIFIED,
            Verdict::Refused if github => StatusCode::FORBIDDEN,
            Verdict::Refused => StatusCode::TOO_MANY_REQUESTS,
            Verdict::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        let hinted = self.policy.retry_after && !(github && verdict == Verdict::Refused);
        if let Some(wait) = wait.filter(|_| hinted) {
            put(response.headers_mut(), RETRY_AFTER, &seconds_up(wait));
        }
        put(
            response.headers_mut(),
            DATE,
            &httpdate::HttpDate::from(self.epoch + now),
        );
        self.log.push(Arrival {
            at: now,
            call,
            verdict,
        });
        response
    }

    /// What the API allows.
    #[must_use]
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Every call so far, in order of arrival.
    #[must_use]
    pub fn log(&self) -> &[Arrival] {
        &self.log
    }

    /// Charges the call if it fits and announces the windows. A refusal comes with its wait.
    fn judge(
        &mut self,
        now: Duration,
        call: &Call,
        headers: &mut http::HeaderMap,
    ) -> (Verdict, Option<Duration>) {
        let policy = &self.policy;
        let prefix = policy.prefix_for(&call.route);
        let quota = self
            .quotas
            .entry(call.key.clone())
            .or_insert_with(|| Quota::new(policy, now));
        let mut meters: Vec<_> = quota.at(policy, now).iter_mut().collect();
        meters.retain(|meter| Some(meter.window.prefix) == prefix);

        let wait = meters.iter().filter_map(|meter| {
            let cost = call.cost_in(meter.window.dimension);
            (meter.remaining() < cost).then(|| meter.wait_for(cost))
        });
        let wait = wait.max();
        let verdict = match wait {
            Some(_) => Verdict::Refused,
            None if call.free => Verdict::Free,
            None => Verdict::Accepted,
        };
        if verdict == Verdict::Accepted {
            for meter in &mut meters {
                meter.charge(call.cost_in(meter.window.dimension));
            }
        }
        headers::announce(headers, policy, &meters, self.epoch + now);
        (verdict, wait)
    }
}

/// One call in the log.
#[derive(Clone, Debug)]
pub struct Arrival {
    /// When it arrived.
    pub at: Duration,
    /// What it asked for.
    pub call: Call,
    /// What became of it.
    pub verdict: Verdict,
}

/// What became of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Served and charged.
    Accepted,
    /// Answered with a 304, and not charged.
    Free,
    /// Turned down for exceeding a limit, and not charged.
    Refused,
    /// Arrived during an outage.
    Unavailable,
}

/// Totals over part of a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Calls served, free ones included.
    pub accepted: u64,
    /// Calls turned down for exceeding a limit.
    pub refused: u64,
    /// What the accepted calls were charged.
    pub spent: u64,
}

impl Tally {
    /// Adds up these arrivals, with `spent` in this dimension.
    pub fn of<'a>(arrivals: impl IntoIterator<Item = &'a Arrival>, dimension: &str) -> Self {
        let mut tally = Self::default();
        for arrival in arrivals {
            match arrival.verdict {
                Verdict::Accepted => {
                    tally.accepted += 1;
                    tally.spent += arrival.call.cost_in(dimension);
                }
                Verdict::Free => tally.accepted += 1,
                Verdict::Refused => tally.refused += 1,
                Verdict::Unavailable => {}
            }
        }
        tally
    }

    /// The percentage of `offered` that was spent.
    #[must_use]
    pub fn percent_used(&self, offered: u64) -> f64 {
        percent(self.spent, offered)
    }

    /// The percentage of calls that were refused.
    #[must_use]
    pub fn percent_refused(&self) -> f64 {
        percent(self.refused, self.accepted + self.refused)
    }
}

#[expect(clippy::cast_precision_loss, reason = "counts are far below 2^52")]
fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}
