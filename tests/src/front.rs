//! The ways into the limiter, behind one trait, so that each scenario is written once.

use std::time::Duration;

use throttle_runtime::Limiter;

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
