//! What has to wait until the lock is released, since it runs the user's code.

use std::task::Waker;

use tracing::Dispatch;
use tracing::subscriber::NoSubscriber;

#[derive(Default)]
pub(super) struct Outbox {
    jobs: Vec<Box<dyn FnOnce()>>,
    wakers: Vec<Waker>,
}

impl Outbox {
    pub(super) fn run(&mut self, job: impl FnOnce() + 'static) {
        self.jobs.push(Box::new(job));
    }

    /// Logs to a caller's subscriber, which may be set for that caller's thread only.
    pub(super) fn log(&mut self, dispatch: &Dispatch, event: impl FnOnce() + 'static) {
        let dispatch = dispatch.clone();
        self.run(move || logging_to(&dispatch, event));
    }

    pub(super) fn wake(&mut self, waker: &Waker) {
        self.wakers.push(waker.clone());
    }

    pub(super) fn send(self) {
        self.jobs.into_iter().for_each(|job| job());
        self.wakers.into_iter().for_each(Waker::wake);
    }
}

/// Runs `act` under a subscriber, if there is one. Setting even an empty one would stop tracing
/// from passing events on to the `log` crate, in the whole process and for good.
pub(super) fn logging_to<T>(dispatch: &Dispatch, act: impl FnOnce() -> T) -> T {
    if dispatch.is::<NoSubscriber>() {
        act()
    } else {
        tracing::dispatcher::with_default(dispatch, act)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logging_for_a_caller_with_no_subscriber_sets_none() {
        let mut outbox = Outbox::default();
        outbox.log(&Dispatch::none(), || tracing::warn!("an outage"));
        outbox.send();
        assert!(!tracing::dispatcher::has_been_set());
    }
}
