//! An answer that async and blocking callers can both wait for.

use std::pin::Pin;
use std::task::{Context, Poll};

/// The answer to a request that is already under way: `.await` it, or [`wait`](Self::wait).
///
/// In memory it is ready at once. Dropping it does not withdraw the request.
#[derive(Debug)]
#[must_use = "await it, or call `wait`"]
pub struct Pending<T>(Option<T>);

impl<T> Pending<T> {
    /// Blocks the thread until the answer is there. It needs no async runtime.
    #[inline]
    pub fn wait(mut self) -> T {
        self.take()
    }

    #[inline]
    pub(super) fn ready(answer: T) -> Self {
        Self(Some(answer))
    }

    #[inline]
    fn take(&mut self) -> T {
        self.0.take().expect("polled after completion")
    }
}

impl<T: Unpin> Future for Pending<T> {
    type Output = T;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<T> {
        Poll::Ready(self.take())
    }
}
