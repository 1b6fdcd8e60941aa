//! What an annotated function keeps for good, and what it works out on each call.

use std::any::type_name_of_val;
use std::borrow::Cow;
use std::env;
use std::sync::OnceLock;
use std::time::Duration;

use crate::limiter::Detached;
use crate::{
    Amount, Call, Dimension, Identity, Limiter, LimiterBuilder, OnMaxBlock, Permit, ThrottleError,
};

/// The `static` in an annotated function.
pub struct Site {
    settings: fn() -> Settings,
    // Not a `LazyLock`, which would hide the reason for a panic from every caller but the first.
    ready: OnceLock<Ready>,
}

/// The options that are evaluated once.
#[must_use]
pub struct Settings {
    path: String,
    package: Option<&'static str>,
    builder: Option<LimiterBuilder>,
    max_block: Option<Duration>,
    on_max_block: OnMaxBlock,
    retries: u32,
}

/// The options as they stand for one call of the function. It borrows no argument.
#[derive(Clone)]
pub struct Entry<const COSTS: usize> {
    settings: &'static Settings,
    account: Detached,
    costs: [(Dimension, u64); COSTS],
}

struct Ready {
    settings: Settings,
    limiter: Option<Limiter>,
    /// The default scope in a store, where other programs may have functions of the same path.
    shared_scope: OnceLock<String>,
}

impl Site {
    pub const fn new(settings: fn() -> Settings) -> Self {
        Self {
            settings,
            ready: OnceLock::new(),
        }
    }

    #[inline]
    pub fn enter<const COSTS: usize>(
        &'static self,
        limiter: Option<Cow<'static, Limiter>>,
        scope: Option<Cow<'static, str>>,
        costs: [(Dimension, u64); COSTS],
        identity: impl Identity,
    ) -> Entry<COSTS> {
        let ready = self.ready.get_or_init(|| Ready::new((self.settings)()));
        let limiter = limiter.unwrap_or_else(|| Cow::Borrowed(ready.limiter()));
        let scope = scope.unwrap_or_else(|| Cow::Borrowed(ready.default_scope(&limiter)));
        Entry {
            settings: &ready.settings,
            account: Detached::new(limiter, scope, &identity),
            costs,
        }
    }
}

impl Settings {
    /// `here` is a closure in the function's `static`. Its type's name has the function's path with
    /// the type of any `impl`, and no generic arguments.
    pub fn new(here: impl Fn(), package: Option<&'static str>, gives_up: bool) -> Self {
        let name = type_name_of_val(&here);
        let path = name
            .rsplit_once("::__THROTTLE_SITE")
            .map_or(name, |(path, _)| path);
        Self {
            path: path.replace("::{{closure}}", ""),
            package,
            builder: None,
            max_block: None,
            on_max_block: if gives_up {
                OnMaxBlock::Fail
            } else {
                OnMaxBlock::Wait
            },
            retries: 0,
        }
    }

    pub fn limiter(mut self, builder: LimiterBuilder) -> Self {
        self.builder = Some(builder);
        self
    }

    pub fn max_block(mut self, longest: Duration) -> Self {
        self.builder = self.builder.map(|builder| builder.max_block(longest));
        self.max_block = Some(longest);
        self
    }

    pub fn retries(mut self, times: u32) -> Self {
        self.retries = times;
        self
    }
}

impl<const COSTS: usize> Entry<COSTS> {
    #[inline]
    pub async fn acquire(&self) -> Result<Permit<'_>, ThrottleError> {
        // The call is made twice over, so that the future need not keep it when there is no wait.
        if let Some(permit) = self.call().at_once() {
            return Ok(permit);
        }
        Box::pin(async { self.call().wait_turn().await }).await
    }

    #[inline]
    pub fn acquire_blocking(&self) -> Result<Permit<'_>, ThrottleError> {
        self.call().acquire_blocking()
    }

    #[must_use]
    pub fn retries(&self) -> u32 {
        self.settings.retries
    }

    #[inline]
    fn call(&self) -> Call<'_, '_> {
        let mut call = self.account.call().on_max_block(self.settings.on_max_block);
        if let Some(longest) = self.settings.max_block {
            call = call.max_block(longest);
        }
        for (dimension, amount) in self.costs {
            call = call.cost(dimension, amount);
        }
        call
    }
}

impl Ready {
    fn new(mut settings: Settings) -> Self {
        let limiter = settings.builder.take().map(|builder| {
            builder
                .build_global()
                .unwrap_or_else(|error| panic!("#[throttle] on {}: {error}", settings.path))
        });
        Self {
            settings,
            limiter,
            shared_scope: OnceLock::new(),
        }
    }

    #[inline]
    fn limiter(&self) -> &Limiter {
        self.limiter.as_ref().unwrap_or_else(|| Limiter::global())
    }

    #[inline]
    fn default_scope(&self, limiter: &Limiter) -> &str {
        if !limiter.is_shared() {
            return &self.settings.path;
        }
        self.shared_scope.get_or_init(|| {
            let Settings { path, package, .. } = &self.settings;
            // Many packages have a binary called `worker`, whose paths start with that alone.
            let root = path.trim_start_matches('<').split("::").next();
            match package.filter(|package| Some(&*package.replace('-', "_")) != root) {
                Some(package) => format!("{package}/{}/{path}", program()),
                None => format!("{}/{path}", program()),
            }
        })
    }
}

#[inline]
pub fn cost(dimension: Dimension, amount: impl Amount) -> (Dimension, u64) {
    (dimension, amount.get())
}

#[inline]
#[must_use]
pub fn owned_limiter(limiter: &Limiter) -> Cow<'static, Limiter> {
    Cow::Owned(limiter.clone())
}

#[inline]
#[must_use]
pub fn constant_scope(scope: &'static str) -> Cow<'static, str> {
    Cow::Borrowed(scope)
}

pub fn owned_scope(scope: &(impl AsRef<str> + ?Sized)) -> Cow<'static, str> {
    Cow::Owned(scope.as_ref().to_owned())
}

/// The executable's file stem.
fn program() -> String {
    let path = env::current_exe()
        .ok()
        .or_else(|| env::args_os().next().map(Into::into));
    let stem = path
        .as_deref()
        .and_then(|path| path.file_stem())
        .unwrap_or_default();
    // Linux adds this to the name of a running program that a new version has replaced.
    stem.to_string_lossy()
        .trim_end_matches(" (deleted)")
        .to_owned()
}
