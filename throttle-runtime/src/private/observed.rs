//! Waits for a reading to reach the store, without changing whether the caller's future is `Send`.

use std::convert::identity;

use super::read::Peek;
use crate::Settled;

/// Gives the value in `$observed` once its reading is stored.
///
/// Only what is known to be `Send` lives across the `.await`. The inner block ends the life of all
/// else, as the compiler counts a borrowed variable as held until its scope ends.
#[doc(hidden)]
#[macro_export]
macro_rules! __throttle_settle {
    ($observed:ident) => {
        'settled: {
            let (held, settled, restore) = {
                use $crate::__private::dispatch::*;
                let observed = $observed;
                let hold = (&&&Peek::of(&observed)).holder();
                match hold(observed) {
                    $crate::__private::Ok(held) => held,
                    $crate::__private::Err(output) => break 'settled output,
                }
            };
            settled.await;
            restore(held)
        }
    };
}

/// A call's value, and its reading if it had one.
pub struct Observed<T> {
    output: T,
    settled: Option<Settled>,
}

/// Splits off a part `H` to hold while waiting, with the way back to a `T`; or gives the `T` now.
type Holder<T, H> = fn(Observed<T>) -> Result<(H, Settled, fn(H) -> T), T>;

impl<T> Observed<T> {
    #[inline]
    pub fn new(output: T, settled: Option<Settled>) -> Self {
        Self { output, settled }
    }

    /// Keeps a final attempt, or drops a refused one and takes one of the retries that are `left`.
    pub fn or_retry(mut self, left: &mut u32) -> Result<Self, Settled> {
        match self
            .settled
            .take_if(|settled| settled.is_refusal() && *left > 0)
        {
            Some(settled) => {
                *left -= 1;
                Err(settled)
            }
            None => Ok(self),
        }
    }

    #[inline]
    pub fn wait(self) -> T {
        if let Some(settled) = self.settled {
            settled.wait();
        }
        self.output
    }

    /// For async code with a value that it may not hold. The reading is written either way; only one
    /// that holds up later calls, and must not be lost if the process exits next, is worth blocking for.
    #[inline]
    pub fn without_holding(mut self) -> T {
        self.settled = self.settled.filter(Settled::holds_others);
        self.wait()
    }
}

pub trait HoldAll<T> {
    #[inline]
    fn holder(&self) -> Holder<T, T> {
        |Observed { output, settled }| match settled.filter(Settled::is_pending) {
            Some(settled) => Ok((output, settled, identity)),
            None => Err(output),
        }
    }
}

impl<T: Send> HoldAll<T> for &&Peek<'_, Observed<T>> {}

pub trait HoldOk<T, E> {
    #[inline]
    fn holder(&self) -> Holder<Result<T, E>, T> {
        |observed| match observed {
            Observed {
                output: Ok(value),
                settled: Some(settled),
            } if settled.is_pending() => Ok((value, settled, Ok)),
            other => Err(other.without_holding()),
        }
    }
}

impl<T: Send, E> HoldOk<T, E> for &Peek<'_, Observed<Result<T, E>>> {}

pub trait HoldNothing<T> {
    #[inline]
    fn holder(&self) -> Holder<T, ()> {
        |observed| Err(observed.without_holding())
    }
}

impl<T> HoldNothing<T> for Peek<'_, Observed<T>> {}
