//! What has to wait until the lock is released, since it runs the user's code.

use std::task::Waker;

use tracing::Dispatch;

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
        self.run(move || tracing::dispatcher::with_default(&dispatch, event));
    }

    pub(super) fn wake(&mut self, waker: &Waker) {
        self.wakers.push(waker.clone());
    }

    pub(super) fn send(self) {
        self.jobs.into_iter().for_each(|job| job());
        self.wakers.into_iter().for_each(Waker::wake);
    }
}
