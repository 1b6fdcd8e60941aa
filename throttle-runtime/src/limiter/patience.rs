//! What a caller makes of being held up: when it logs, and when it gives up.

use super::table::Entry;
use super::{Call, OnMaxBlock, events};
use crate::account::Block;
use crate::account::time::Time;
use crate::error::Wait;
use crate::{Reason, ThrottleError};

#[derive(Default)]
pub(super) struct Patience {
    /// What the last log event said.
    announced: Option<Reason>,
    warned: bool,
}

/// What there is to log, once the lock is released: a subscriber may itself make throttled calls.
pub(super) struct News {
    wait: Box<Wait>,
    begins: bool,
    overlong: bool,
}

impl Patience {
    /// Gives the deadline, if the caller has yet to act on it, and any news.
    pub(super) fn review(
        &mut self,
        call: &Call,
        entry: &Entry,
        block: Block,
        since: Time,
        now: Time,
    ) -> Result<(Option<Time>, Option<News>), ThrottleError> {
        let deadline = since + call.max_block;
        let overlong = now >= deadline || (block.firm && block.until > deadline);
        if overlong && call.on_max_block == OnMaxBlock::Fail {
            return Err(ThrottleError(call.describe(entry, block, now)));
        }
        let begins = self.is_news(block);
        let overlong = overlong && !std::mem::replace(&mut self.warned, true);
        let news = (begins || overlong).then(|| News {
            wait: call.describe(entry, block, now),
            begins,
            overlong,
        });
        Ok(((!self.warned).then_some(deadline), news))
    }

    /// A wait is announced once, and again only if it turns out to have another, lasting cause.
    fn is_news(&mut self, block: Block) -> bool {
        let news = self
            .announced
            .is_none_or(|told| told != block.reason && block.reason != Reason::AwaitingReply);
        if news {
            self.announced = Some(block.reason);
        }
        news
    }
}

impl News {
    pub(super) fn emit(self) {
        if self.begins {
            events::waiting(&self.wait);
        }
        if self.overlong {
            events::overlong(&self.wait);
        }
    }
}
