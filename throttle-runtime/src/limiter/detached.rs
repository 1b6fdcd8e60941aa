//! An account's address that borrows nothing from the caller.

use std::borrow::Cow;

use super::table::Key;
use super::{Call, Limiter};
use crate::Identity;

/// A limiter, a scope and a digested identity. Unlike a [`Call`], it can own its limiter.
#[derive(Clone)]
pub(crate) struct Detached {
    limiter: Cow<'static, Limiter>,
    scope: Cow<'static, str>,
    key: Key,
}

impl Detached {
    #[inline]
    pub(crate) fn new(
        limiter: Cow<'static, Limiter>,
        scope: Cow<'static, str>,
        identity: &impl Identity,
    ) -> Self {
        let key = limiter.key(&scope, identity);
        Self {
            limiter,
            scope,
            key,
        }
    }

    #[inline]
    pub(crate) fn call(&self) -> Call<'_, '_> {
        Call::new(&self.limiter.inner, self.key, Cow::Borrowed(&self.scope))
    }
}
