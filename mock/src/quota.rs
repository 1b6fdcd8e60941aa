//! All the meters of one key, and what a perfect client could have had from them.

use std::ops::Range;
use std::time::Duration;

use crate::Policy;
use crate::meter::Meter;

impl Policy {
    /// The quota on offer to one key on one route: the most that a client could spend in
    /// `dimension` during `span` if it knew everything, had no latency and found the quota unspent.
    ///
    /// This counts a token bucket's first burst, windows that the span only touches, whichever
    /// window binds, changed limits and outages. Windows in other dimensions are left out.
    #[must_use]
    pub fn offered(&self, route: &str, dimension: &str, span: Range<Duration>) -> u64 {
        let prefix = self.prefix_for(route);
        let applies = |meter: &&mut Meter| {
            Some(meter.window.prefix) == prefix && meter.window.dimension == dimension
        };
        let last = span.end.saturating_sub(Duration::from_nanos(1));
        let events = self.changes.iter().map(|change| change.at);
        let events = events.chain(self.outages.iter().map(|outage| outage.end));
        let before_outages = self
            .outages
            .iter()
            .map(|outage| outage.start.saturating_sub(Duration::from_nanos(1)));
        let events: Vec<_> = events.chain(before_outages).chain([last]).collect();

        let mut quota = Quota::new(self, span.start);
        let (mut now, mut total) = (span.start, 0);
        while now < span.end {
            let mut meters: Vec<_> = quota.at(self, now).iter_mut().filter(applies).collect();
            let mut next = events
                .iter()
                .copied()
                .filter(|&at| at > now)
                .min()
                .unwrap_or(span.end);
            if self.outage_end(now).is_none() {
                let room = meters
                    .iter()
                    .map(|meter| meter.remaining())
                    .min()
                    .unwrap_or(0);
                total += room;
                for meter in &mut meters {
                    meter.charge(room);
                }
                // Large quotas are taken a hundredth at a time, which loses nothing and is quick.
                let step = meters
                    .iter()
                    .map(|meter| meter.window.limit / 100)
                    .min()
                    .unwrap_or(0);
                let wait = meters.iter().map(|meter| meter.wait_for(step.max(1))).max();
                next = wait.map_or(next, |wait| next.min(now + wait));
            }
            now = next;
        }
        total
    }
}

/// One key's meters, in the order of the policy's windows.
#[derive(Debug)]
pub(crate) struct Quota {
    meters: Vec<Meter>,
    changes_applied: usize,
}

impl Quota {
    /// A quota that is unspent at `now`.
    pub(crate) fn new(policy: &Policy, now: Duration) -> Self {
        let changes_applied = policy.changes.partition_point(|change| change.at <= now);
        let mut windows = policy.windows.clone();
        for change in &policy.changes[..changes_applied] {
            windows[change.window].limit = change.limit;
        }
        let meters = windows.into_iter().map(Meter::new).collect();
        Self {
            meters,
            changes_applied,
        }
    }

    /// The meters, brought up to `now`.
    pub(crate) fn at(&mut self, policy: &Policy, now: Duration) -> &mut [Meter] {
        let pending = &policy.changes[self.changes_applied..];
        for change in pending.iter().take_while(|change| change.at <= now) {
            let meter = &mut self.meters[change.window];
            meter.advance(change.at);
            meter.window.limit = change.limit;
            self.changes_applied += 1;
        }
        for meter in &mut self.meters {
            meter.advance(now);
        }
        &mut self.meters
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Algorithm::{self, Aligned, FirstCall, SlidingCounter, SlidingLog, TokenBucket};
    use crate::{REQUESTS, Window};

    const MINUTE: Duration = Duration::from_mins(1);

    fn per_minute(algorithm: Algorithm, limit: u64) -> Policy {
        Policy::new([Window::new(algorithm, limit, MINUTE)])
    }

    fn in_ten_minutes(policy: &Policy) -> u64 {
        policy.offered("/", REQUESTS, Duration::ZERO..MINUTE * 10)
    }

    #[test]
    fn each_algorithm_offers_its_own_total() {
        assert_eq!(in_ten_minutes(&per_minute(Aligned, 100)), 1000);
        assert_eq!(in_ten_minutes(&per_minute(FirstCall, 100)), 1000);
        assert_eq!(in_ten_minutes(&per_minute(SlidingLog, 100)), 1000);
        assert_eq!(in_ten_minutes(&per_minute(TokenBucket, 100)), 1099);
        assert_eq!(in_ten_minutes(&per_minute(TokenBucket, 100_000)), 1_099_999);
        // The last of the previous window's count fades only as the current window ends.
        assert_eq!(in_ten_minutes(&per_minute(SlidingCounter, 100)), 991);
    }

    #[test]
    fn an_aligned_window_that_the_span_only_touches_counts_in_full() {
        let span = MINUTE / 2..MINUTE * 3 / 2;
        assert_eq!(
            per_minute(Aligned, 10).offered("/", REQUESTS, span.clone()),
            20
        );
        assert_eq!(per_minute(FirstCall, 10).offered("/", REQUESTS, span), 10);
    }

    #[test]
    fn the_tightest_window_binds() {
        let windows = [
            Window::new(Aligned, 100, MINUTE),
            Window::new(Aligned, 250, MINUTE * 5),
        ];
        assert_eq!(in_ten_minutes(&Policy::new(windows)), 500);
    }

    #[test]
    fn changes_and_outages_alter_the_offer() {
        let policy = per_minute(Aligned, 100);
        assert_eq!(
            in_ten_minutes(&policy.clone().change_limit(MINUTE * 5, 0, 10)),
            550
        );
        assert_eq!(in_ten_minutes(&policy.outage(MINUTE..MINUTE * 3)), 800);
    }
}
