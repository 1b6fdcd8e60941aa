//! The ways into the limiter, behind one trait, so that each scenario is written once.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use http::Response;
use throttle_runtime::{Limiter, throttle};

use crate::wire::{Request, Wire};

/// One way into the limiter.
///
/// Each value paces on its own, like a function with no `scope`: two values share no account.
pub trait Front: Send + Sync + 'static {
    /// A quick run of the simulations plays one row in this many. Front ends are thin layers over
    /// the limiter, which plays them all.
    const SAMPLE: usize = 4;

    /// A client that sends over `wire`. `periods` are the leading durations: none when bare.
    fn new(periods: &[Duration], wire: Wire) -> Self;

    /// Waits its turn, sends the request over the wire and lets the limiter see the outcome.
    fn call(&self, request: &Request) -> impl Future<Output = ()> + Send;
}

/// Makes a test for each front end from each function `fn name<F: Front>()` in scope.
#[macro_export]
macro_rules! test_each_front {
    ($($(#[$attribute:meta])* $name:ident),+ $(,)?) => {
        $crate::test_each_front!(@one limiter, $crate::front::Direct, $($(#[$attribute])* $name),+);
        $crate::test_each_front!(@one middleware, $crate::adapters::Middleware, $($(#[$attribute])* $name),+);
        $crate::test_each_front!(@one layer, $crate::adapters::Layered, $($(#[$attribute])* $name),+);
        $crate::test_each_front!(@one attribute, $crate::front::Attribute, $($(#[$attribute])* $name),+);
    };
    (@one $module:ident, $front:ty, $($(#[$attribute:meta])* $name:ident),+) => {
        mod $module {
            $(
                #[test]
                $(#[$attribute])*
                fn $name() {
                    super::$name::<$front>();
                }
            )+
        }
    };
}

/// A [`Limiter`] called by hand.
#[derive(Debug)]
pub struct Direct {
    limiter: Limiter,
    wire: Wire,
}

impl Front for Direct {
    const SAMPLE: usize = 1;

    fn new(periods: &[Duration], wire: Wire) -> Self {
        Self {
            limiter: limiter(periods),
            wire,
        }
    }

    async fn call(&self, request: &Request) {
        let mut call = self.limiter.call("api", request.call.key.as_str());
        if let Some(tokens) = request.stated_tokens {
            call = call.cost("tokens", tokens);
        }
        let mut permit = call.acquire().await.expect("by default a call waits");
        if let Ok(response) = self.wire.send(request).await {
            permit.observe(&response).await;
        }
    }
}

/// Functions under `#[throttle]`.
#[derive(Debug)]
pub struct Attribute {
    /// Part of the identity, since every value calls the same few functions.
    id: u64,
    periods: Vec<Duration>,
    limiter: Limiter,
    wire: Wire,
}

impl Front for Attribute {
    fn new(periods: &[Duration], wire: Wire) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            periods: periods.to_vec(),
            limiter: limiter(periods),
            wire,
        }
    }

    async fn call(&self, request: &Request) {
        // A lost request is part of the scenario.
        let _ = match (request.stated_tokens, &self.periods[..]) {
            (None, []) => self.bare(request).await,
            (None, [period]) if period.as_secs() == 60 => self.each_minute(request).await,
            (None, _) => self.own_limiter(request).await,
            (Some(tokens), _) => self.marked(request, tokens).await,
        };
    }
}

impl Attribute {
    #[throttle(identity = (self.id, &request.call.key))]
    async fn bare(&self, request: &Request) -> io::Result<Response<()>> {
        self.wire.send(request).await
    }

    #[throttle(Duration::MINUTE, identity = (self.id, &request.call.key))]
    async fn each_minute(&self, request: &Request) -> io::Result<Response<()>> {
        self.wire.send(request).await
    }

    /// Leading durations are fixed when a function is written, so other periods need a limiter.
    #[throttle(limiter = self.limiter, identity = request.call.key)]
    async fn own_limiter(&self, request: &Request) -> io::Result<Response<()>> {
        self.wire.send(request).await
    }

    #[throttle(limiter = self.limiter, identity = request.call.key, cost(tokens = tokens))]
    async fn marked(&self, request: &Request, tokens: u64) -> io::Result<Response<()>> {
        throttled!(self.wire.send(request).await)
    }
}

/// A new limiter with no settings but these leading durations.
///
/// # Panics
///
/// If the limiter rejects the periods.
#[must_use]
pub fn limiter(periods: &[Duration]) -> Limiter {
    let builder = Limiter::builder().windows(periods.iter().copied());
    builder.build().expect("the periods are valid")
}
