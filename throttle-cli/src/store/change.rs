//! `throttle clear` and `throttle set-limit`.

use throttle_runtime::{Limiter, SetLimitError};

use super::status::Account;
use super::who::Named;
use super::{accounts, failed, open};
use crate::args::{Clear, SetLimit};
use crate::failure::Failure;
use crate::output;

/// Accounts cleared at once: enough to overlap round trips, and too few to time out in a queue.
const AT_ONCE: usize = 32;

pub fn clear(args: &Clear) -> Result<(), Failure> {
    let limiter = open(&args.store)?;
    let cleared = match args.scope.as_deref() {
        Some(scope) if !args.all => {
            let identity = Named::find(&args.who, &limiter, scope)?;
            if !limiter.clear(scope, identity).wait().map_err(failed)? {
                return Err(no_account(&limiter, scope)?);
            }
            1
        }
        scope => clear_all(&limiter, scope)?,
    };
    let plural = if cleared == 1 { "" } else { "s" };
    output::print(&format!("Cleared {cleared} account{plural}.\n"))
}

pub fn set_limit(args: &SetLimit) -> Result<(), Failure> {
    let (limiter, scope) = (open(&args.store)?, &args.scope);
    let identity = Named::find(&args.who, &limiter, scope)?;
    let look = || limiter.status(scope, &identity).wait().map_err(failed);
    let is_new = look()?.is_none();
    let lifts = args.limits.trim().is_empty();
    if is_new && lifts {
        return Err(no_account(&limiter, scope)?);
    }

    let set = limiter.set_limit(scope, &identity, &args.limits).wait();
    set.map_err(|error| match error {
        SetLimitError::Config(error) => Failure::Usage(error.to_string()),
        error => failed(error),
    })?;
    if is_new {
        output::complain(
            "warning",
            "the store had no such account, so one was made; if calls already use this store, \
             check the scope and the identity with `throttle status`",
        );
    }
    let account = look()?.map(|status| Account::from(status).to_string());
    let done = if lifts { "Lifted" } else { "Set" };
    output::print(&format!(
        "{done} the caps.\n{}",
        account.unwrap_or_default()
    ))
}

fn clear_all(limiter: &Limiter, scope: Option<&str>) -> Result<usize, Failure> {
    let mut cleared = 0;
    for some in accounts(limiter, scope)?.chunks(AT_ONCE) {
        let started = some.iter().map(|a| limiter.clear(&a.scope, a.identity));
        for pending in started.collect::<Vec<_>>() {
            cleared += usize::from(pending.wait().map_err(failed)?);
        }
    }
    Ok(cleared)
}

fn no_account(limiter: &Limiter, scope: &str) -> Result<Failure, Failure> {
    Ok(Failure::NoAccount(
        match accounts(limiter, Some(scope))?.len() {
            0 => format!("the scope {scope:?} has no account; `throttle status` lists the scopes"),
            others => format!(
                "the scope {scope:?} has no account of that identity, and {others} of others; name one \
             with --identity or --digest, or clear them all with `clear --all`"
            ),
        },
    ))
}
