//! The commands that act on a store.

mod change;
mod status;
mod who;

use std::fmt::Display;
use std::time::Duration;

use throttle_runtime::{Limiter, Status, store};

pub use self::change::{clear, set_limit};
pub use self::status::status;
use crate::args::Store;
use crate::failure::Failure;

/// Longer than a limiter's own, since no call is held up and the store may be far away.
const TIMEOUT: Duration = Duration::from_secs(5);

fn open(args: &Store) -> Result<Limiter, Failure> {
    let store = store::open_existing(&args.url).map_err(failed)?;
    let builder = Limiter::builder().custom_store(store);
    builder.store_timeout(TIMEOUT).build().map_err(failed)
}

/// The accounts of one scope, or of all.
fn accounts(limiter: &Limiter, scope: Option<&str>) -> Result<Vec<Status>, Failure> {
    let mut accounts = limiter.accounts().wait().map_err(failed)?;
    accounts.retain(|account| scope.is_none_or(|scope| account.scope == scope));
    Ok(accounts)
}

fn failed(error: impl Display) -> Failure {
    Failure::Store(error.to_string())
}
