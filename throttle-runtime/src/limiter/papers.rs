//! What a call carries from its admission to its settlement.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use crate::Dimension;
use crate::account::{Ask, Ticket};

/// How many spare papers a thread keeps: about 75 kB.
const SPARES: usize = 256;

#[derive(Default)]
pub(super) struct Sheet {
    pub(super) ask: Ask,
    pub(super) ticket: Ticket,
    /// The costs as corrected so far.
    pub(super) corrected: Vec<(Dimension, u64)>,
    pub(super) settled: bool,
}

/// A [`Sheet`] behind a pointer, since a permit is moved several times. Each thread reuses those
/// that it has done with, lists included, so a warm call allocates nothing.
pub(super) struct Papers(Option<Box<Sheet>>);

thread_local! {
    #[expect(clippy::vec_box, reason = "the boxes are what is reused")]
    static SPARE: RefCell<Vec<Box<Sheet>>> = const { RefCell::new(Vec::new()) };
}

impl Papers {
    /// Papers for `ask`. Their ticket is an old one, until an account writes over it.
    #[inline]
    pub(super) fn new(ask: Option<&Ask>) -> Self {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop());
        let mut sheet = spare.ok().flatten().unwrap_or_default();
        sheet.ask.copy_from(ask);
        sheet.corrected.clear();
        sheet.settled = false;
        Self(Some(sheet))
    }
}

impl Clone for Papers {
    fn clone(&self) -> Self {
        Self::new(Some(&self.ask))
    }
}

impl Deref for Papers {
    type Target = Sheet;

    #[inline]
    fn deref(&self) -> &Sheet {
        self.0.as_ref().expect("present until dropped")
    }
}

impl DerefMut for Papers {
    #[inline]
    fn deref_mut(&mut self) -> &mut Sheet {
        self.0.as_mut().expect("present until dropped")
    }
}

impl Drop for Papers {
    #[inline]
    fn drop(&mut self) {
        // A thread that is ending keeps none.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if let Some(sheet) = self.0.take_if(|_| spare.len() < SPARES) {
                spare.push(sheet);
            }
        });
    }
}
