//! Figures for the `metrics` facade, labelled by scope and never by identity.

use std::sync::Arc;
use std::time::Duration;

use metrics::{SharedString, counter, gauge, histogram};
use smallvec::SmallVec;

use crate::{Dimension, Reading};

/// Counts a call that has its permit, after `waited`.
pub(crate) fn admitted(scope: &str, waited: Duration) {
    let labels = [("scope", SharedString::from(Arc::<str>::from(scope)))];
    counter!("throttle_calls_total", &labels).increment(1);
    if !waited.is_zero() {
        counter!("throttle_waits_total", &labels).increment(1);
        histogram!("throttle_wait_seconds", &labels).record(waited);
    }
}

/// The least that one reply says is left, in each dimension.
pub(crate) struct Remaining(SmallVec<[(Dimension, u64); 4]>);

impl Remaining {
    pub(crate) fn of(reading: &Reading) -> Self {
        let windows = reading.windows.iter();
        let mut least: SmallVec<_> = windows
            .filter_map(|window| Some((window.dimension, window.remaining?)))
            .collect();
        least.sort_unstable();
        least.dedup_by_key(|(dimension, _)| *dimension);
        Self(least)
    }
}

/// Records one reply.
#[expect(clippy::cast_precision_loss, reason = "a gauge is a float")]
pub(crate) fn replied(scope: &Arc<str>, refused: bool, remaining: &Remaining) {
    if refused {
        counter!("throttle_refusals_total", "scope" => Arc::clone(scope)).increment(1);
    }
    for (dimension, left) in &remaining.0 {
        let (scope, dimension) = (Arc::clone(scope), dimension.as_str().to_owned());
        gauge!("throttle_remaining", "scope" => scope, "dimension" => dimension).set(*left as f64);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use metrics::{
        Counter, CounterFn, Gauge, GaugeFn, Histogram, HistogramFn, Key, KeyName, Metadata,
        Recorder, Unit,
    };
    use parking_lot::Mutex;

    use super::*;
    use crate::Limiter;

    /// Every series by its name and labels. A histogram is kept as its sum.
    #[derive(Clone, Default)]
    struct Figures(Arc<Mutex<BTreeMap<String, f64>>>);

    struct Series(Figures, String);

    impl Figures {
        fn series(&self, key: &Key) -> Arc<Series> {
            let mut words = vec![key.name().to_owned()];
            words.extend(key.labels().map(|l| format!("{}={}", l.key(), l.value())));
            Arc::new(Series(self.clone(), words.join(" ")))
        }
    }

    impl Recorder for Figures {
        fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

        fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
            Counter::from_arc(self.series(key))
        }

        fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
            Gauge::from_arc(self.series(key))
        }

        fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
            Histogram::from_arc(self.series(key))
        }
    }

    impl HistogramFn for Series {
        fn record(&self, value: f64) {
            *self.0.0.lock().entry(self.1.clone()).or_default() += value;
        }
    }

    impl CounterFn for Series {
        fn increment(&self, value: u64) {
            self.record(u32::try_from(value).unwrap().into());
        }

        fn absolute(&self, value: u64) {
            self.set(u32::try_from(value).unwrap().into());
        }
    }

    impl GaugeFn for Series {
        fn increment(&self, value: f64) {
            self.record(value);
        }

        fn decrement(&self, value: f64) {
            self.record(-value);
        }

        fn set(&self, value: f64) {
            self.0.0.lock().insert(self.1.clone(), value);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn calls_waits_refusals_and_quota_are_recorded_by_scope_alone() {
        let figures = Figures::default();
        let _installed = metrics::set_default_local_recorder(&figures);
        let limiter = Limiter::default();
        let refusal = http::Response::builder()
            .status(429)
            .header("retry-after", "7");
        let success = http::Response::builder()
            .header("x-ratelimit-limit", "60/500")
            .header("x-ratelimit-remaining", "59/12")
            .header("x-ratelimit-remaining-tokens", "900");

        for response in [refusal, success] {
            let mut permit = limiter.acquire("api", "secret").await.unwrap();
            permit.observe(&response.body(()).unwrap()).await;
        }

        let figures = figures.0.lock();
        let lines = figures.iter().map(|(name, n)| format!("{name} {n:.0}"));
        assert_eq!(
            lines.collect::<Vec<_>>(),
            [
                "throttle_calls_total scope=api 2",
                "throttle_refusals_total scope=api 1",
                "throttle_remaining scope=api dimension=requests 12",
                "throttle_remaining scope=api dimension=tokens 900",
                "throttle_wait_seconds scope=api 7",
                "throttle_waits_total scope=api 1",
            ]
        );
    }
}
