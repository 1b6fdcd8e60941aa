//! One call, described and ready to ask for its permit.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use super::papers::Papers;
#[cfg(feature = "store")]
use super::shared;
use super::table::{Entry, Key};
use super::waiter::Waiter;
use super::{Inner, OnMaxBlock, Permit, events};
use crate::account::time::{Span, Time, span, until};
use crate::account::{Ask, Block, Route};
use crate::error::Wait;
use crate::{Dimension, Reason, ThrottleError};

/// A call to one account, from [`Limiter::call`](crate::Limiter::call). It can be used for any
/// number of permits.
///
/// ```
/// use throttle_runtime::Limiter;
///
/// let limiter = Limiter::builder().limits("1000 tokens/1m").build()?;
/// let call = limiter.call("llm", "my-api-key").cost("tokens", 600_u32);
///
/// drop(call.acquire_blocking()?);
/// let error = call.try_acquire().unwrap_err();
/// assert_eq!(error.window().map(|window| window.remaining), Some(400));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Call<'l, 's> {
    pub(super) limiter: &'l Inner,
    pub(super) key: Key,
    pub(super) scope: Cow<'s, str>,
    /// Holds what is asked, unless that is one request on no route.
    papers: Option<Papers>,
    pub(super) max_block: Span,
    pub(super) on_max_block: OnMaxBlock,
}

/// A cost: any unsigned integer. `i32` is accepted so that a bare literal is; below zero it is 0.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a cost",
    label = "expected an unsigned integer"
)]
pub trait Amount {
    /// The amount, saturating.
    fn get(self) -> u64;
}

macro_rules! amounts {
    ($($type:ty),*) => {$(
        impl Amount for $type {
            fn get(self) -> u64 {
                u64::try_from(self.max(0)).unwrap_or(u64::MAX)
            }
        }
    )*};
}
amounts!(u8, u16, u32, u64, u128, usize, i32);

impl<'l, 's> Call<'l, 's> {
    /// States what the call spends in one dimension. By default it spends one request, and its
    /// cost in other dimensions is learned from the replies.
    #[inline]
    pub fn cost(mut self, dimension: impl Into<Dimension>, amount: impl Amount) -> Self {
        self.ask_mut().set_cost(dimension.into(), amount.get());
        self
    }

    /// Overrides the limiter's `max_block` for this call.
    #[inline]
    pub fn max_block(mut self, longest: Duration) -> Self {
        self.max_block = span(longest);
        self
    }

    /// Overrides the limiter's `on_max_block` for this call.
    #[inline]
    pub fn on_max_block(mut self, action: OnMaxBlock) -> Self {
        self.on_max_block = action;
        self
    }

    /// Waits for a permit. Dropping the future gives up its place and costs nothing.
    ///
    /// # Errors
    ///
    /// Only under [`OnMaxBlock::Fail`]: if the wait is longer than `max_block`, or the cost is
    /// above a window's whole limit.
    #[inline]
    pub async fn acquire(&self) -> Result<Permit<'l>, ThrottleError> {
        match self.at_once() {
            Some(permit) => Ok(permit),
            // Boxed, so that callers' futures do not carry a timer that they rarely need.
            None => Box::pin(self.wait_turn()).await,
        }
    }

    /// Blocks the thread until there is a permit. It needs no async runtime.
    ///
    /// # Errors
    ///
    /// As for [`acquire`](Self::acquire).
    #[inline]
    pub fn acquire_blocking(&self) -> Result<Permit<'l>, ThrottleError> {
        if let Some(permit) = self.at_once() {
            return Ok(permit);
        }
        #[cfg(feature = "store")]
        if let Some(shared) = &self.limiter.shared {
            return shared::Waiter::new(self, shared).park();
        }
        Waiter::new(self).park()
    }

    /// Takes a permit if there is no need to wait.
    ///
    /// With a store, this blocks the thread until the store answers or times out. Async code gets
    /// the same without blocking from [`acquire`](Self::acquire), with a `max_block` of zero and
    /// [`OnMaxBlock::Fail`].
    ///
    /// # Errors
    ///
    /// If the call would wait, or its cost is above a window's whole limit.
    pub fn try_acquire(&self) -> Result<Permit<'l>, ThrottleError> {
        #[cfg(feature = "store")]
        if self.limiter.shared.is_some() {
            let call = self.clone().max_block(Duration::ZERO);
            return call.on_max_block(OnMaxBlock::Fail).acquire_blocking();
        }
        let mut papers = self.papers();
        self.limiter.table.enter(self.key, &self.scope, |visit| {
            let entry = visit.entry;
            self.check_size(entry)?;
            let block = match entry.queue.line(entry.account.lane(self.ask())) {
                Some(line) => self.block_behind(entry, line.len(), line.block, visit.now),
                None => match self.admit(entry, &mut papers) {
                    Ok(()) => return Ok(()),
                    Err(block) => block,
                },
            };
            Err(ThrottleError(self.describe(entry, block, visit.now)))
        })?;
        Ok(self.permit(papers, Duration::ZERO))
    }

    /// Says which route the call takes, so that it draws only on that route's buckets.
    #[cfg_attr(not(any(feature = "middleware", feature = "tower")), allow(dead_code))]
    pub(crate) fn route(mut self, route: Route) -> Self {
        self.ask_mut().route = Some(route);
        self
    }

    #[inline]
    pub(super) fn new(limiter: &'l Inner, key: Key, scope: Cow<'s, str>) -> Self {
        Self {
            limiter,
            key,
            scope,
            papers: None,
            max_block: limiter.max_block,
            on_max_block: limiter.on_max_block,
        }
    }

    pub(super) fn ask(&self) -> &Ask {
        static PLAIN: Ask = Ask::PLAIN;
        self.papers.as_ref().map_or(&PLAIN, |papers| &papers.ask)
    }

    fn ask_mut(&mut self) -> &mut Ask {
        &mut self.papers.get_or_insert_with(|| Papers::new(None)).ask
    }

    /// Papers for one permit.
    #[inline]
    pub(super) fn papers(&self) -> Papers {
        Papers::new(self.papers.as_ref().map(|papers| &papers.ask))
    }

    /// A permit, if this process can give one with no wait.
    #[inline]
    pub(crate) fn at_once(&self) -> Option<Permit<'l>> {
        Some(self.permit(self.admit_now()?, Duration::ZERO))
    }

    pub(crate) async fn wait_turn(&self) -> Result<Permit<'l>, ThrottleError> {
        #[cfg(feature = "store")]
        if let Some(shared) = &self.limiter.shared {
            return shared::Waiter::new(self, shared).sleep().await;
        }
        Waiter::new(self).sleep().await
    }

    fn admit_now(&self) -> Option<Papers> {
        #[cfg(feature = "store")]
        if self.limiter.shared.is_some() {
            return None;
        }
        let mut papers = self.papers();
        let admitted = self.limiter.table.enter(self.key, &self.scope, |visit| {
            let entry = visit.entry;
            let fits = self.on_max_block == OnMaxBlock::Wait || self.check_size(entry).is_ok();
            entry.queue.is_empty() && fits && self.admit(entry, &mut papers).is_ok()
        });
        admitted.then_some(papers)
    }

    #[inline]
    pub(super) fn admit(&self, entry: &mut Entry, papers: &mut Papers) -> Result<(), Block> {
        let (rules, open) = (&self.limiter.rules, entry.open.into());
        (entry.account).admit(self.ask(), rules, open, &mut papers.ticket)?;
        entry.open += 1;
        Ok(())
    }

    #[inline]
    pub(super) fn permit(&self, papers: Papers, waited: Duration) -> Permit<'l> {
        let permit = Permit::new(self.limiter, self.key, papers);
        events::admitted(&self.scope, waited);
        permit
    }

    pub(super) fn check_size(&self, entry: &mut Entry) -> Result<(), ThrottleError> {
        let Some((cost, window)) = entry.account.oversized(self.ask(), &self.limiter.rules) else {
            return Ok(());
        };
        Err(ThrottleError(Box::new(Wait {
            scope: self.scope.to_string(),
            reason: Reason::TooLarge {
                cost,
                limit: window.limit.unwrap_or(0),
            },
            length: Duration::ZERO,
            window: Some(window),
        })))
    }

    /// What holds up a call with `ahead` others before it, the first of which was told `head`.
    pub(super) fn block_behind(
        &self,
        entry: &Entry,
        ahead: usize,
        head: Option<Block>,
        now: Time,
    ) -> Block {
        let head = head.filter(|block| block.until > now);
        match entry.account.forecast(self.ask(), ahead as u64) {
            Some(forecast) => forecast.binding(head),
            None => head.unwrap_or(Block::reply(now)),
        }
    }

    pub(super) fn describe(&self, entry: &Entry, block: Block, now: Time) -> Box<Wait> {
        Box::new(Wait {
            scope: self.scope.to_string(),
            reason: block.reason,
            length: until(block.until, now),
            window: entry.account.binding_window(block),
        })
    }
}

impl fmt::Debug for Call<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("scope", &self.scope)
            .finish_non_exhaustive()
    }
}
