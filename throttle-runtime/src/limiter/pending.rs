//! An answer that async and blocking callers can both wait for.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

/// The answer to a request that is already under way: `.await` it, or [`wait`](Self::wait).
///
/// In memory it is ready at once. With a store it is ready when the store has answered or timed
/// out. Dropping it does not withdraw the request.
#[derive(Debug)]
#[must_use = "await it, or call `wait`"]
pub struct Pending<T> {
    answer: Option<T>,
    #[cfg(feature = "store")]
    promised: Option<Promise<T>>,
}

/// Where another thread leaves an answer, and finds whom to wake.
#[cfg(feature = "store")]
#[derive(Debug)]
pub(super) struct Promise<T>(Arc<parking_lot::Mutex<(Option<T>, Waker)>>);

impl<T> Pending<T> {
    /// Blocks the thread until the answer is there. It needs no async runtime.
    #[inline]
    pub fn wait(mut self) -> T {
        (self.answer.take()).unwrap_or_else(|| block_on(|waker| self.take(waker)))
    }

    /// Whether the answer comes from another thread.
    #[inline]
    pub(super) fn is_promised(&self) -> bool {
        cfg!(feature = "store") && self.answer.is_none()
    }

    #[inline]
    pub(super) fn ready(answer: T) -> Self {
        Self {
            answer: Some(answer),
            #[cfg(feature = "store")]
            promised: None,
        }
    }

    #[cfg(feature = "store")]
    pub(super) fn promised() -> (Promise<T>, Self) {
        let slot = Arc::new((None, Waker::noop().clone()).into());
        let pending = Self {
            answer: None,
            promised: Some(Promise(Arc::clone(&slot))),
        };
        (Promise(slot), pending)
    }

    #[inline]
    #[cfg_attr(not(feature = "store"), expect(unused_variables))]
    fn take(&mut self, waker: &Waker) -> Poll<T> {
        #[cfg(feature = "store")]
        if let Some(Promise(slot)) = &self.promised {
            let mut slot = slot.lock();
            slot.1.clone_from(waker);
            return slot.0.take().map_or(Poll::Pending, Poll::Ready);
        }
        Poll::Ready(self.answer.take().expect("polled after completion"))
    }
}

impl<T: Unpin> Future for Pending<T> {
    type Output = T;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        self.take(context.waker())
    }
}

#[cfg(feature = "store")]
impl<T> Promise<T> {
    pub(super) fn keep(self, answer: T) {
        let kept = (Some(answer), Waker::noop().clone());
        let (_, waker) = std::mem::replace(&mut *self.0.lock(), kept);
        waker.wake();
    }
}

/// Parks the thread until `poll` is ready.
pub(super) fn block_on<T>(mut poll: impl FnMut(&Waker) -> Poll<T>) -> T {
    let waker = thread_waker();
    loop {
        match poll(&waker) {
            Poll::Ready(answer) => return answer,
            Poll::Pending => thread::park(),
        }
    }
}

/// A waker that unparks this thread.
pub(super) fn thread_waker() -> Waker {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    Arc::new(Unpark(thread::current())).into()
}
