//! `throttle status`.

use std::io::{self, IsTerminal, Write};
use std::{fmt, thread};

use serde::Serialize;
use throttle_runtime::{Confidence, IdentityDigest, Status};

use super::{accounts, open};
use crate::args;
use crate::failure::Failure;
use crate::output::{self, ALARM, BOLD, Seconds, Window, printable};

/// Enough of a digest to tell a million accounts apart.
const DIGEST_DIGITS: usize = 12;
const CLEAR_SCREEN: &[u8] = b"\x1b[H\x1b[2J";

/// One account, as JSON or as text.
#[derive(Serialize)]
pub struct Account {
    scope: String,
    #[serde(serialize_with = "output::as_text")]
    digest: IdentityDigest,
    paused_for_s: Option<Seconds>,
    windows: Vec<Known>,
}

#[derive(Serialize)]
struct Known {
    #[serde(flatten)]
    window: Window,
    #[serde(skip)]
    period: Seconds,
    #[serde(serialize_with = "output::as_text")]
    confidence: Confidence,
}

#[derive(Serialize)]
struct Listing {
    accounts: Vec<Account>,
}

pub fn status(args: &args::Status) -> Result<(), Failure> {
    let limiter = open(&args.store)?;
    let list = || show(accounts(&limiter, args.scope.as_deref())?, args);
    list()?;
    if !args.watch {
        return Ok(());
    }
    loop {
        thread::sleep(args.interval);
        match list() {
            // A store that has answered once is likely to come back.
            Err(Failure::Store(why)) => output::complain("warning", &why),
            listed => listed?,
        }
    }
}

fn show(accounts: Vec<Status>, args: &args::Status) -> Result<(), Failure> {
    let accounts: Vec<_> = accounts.into_iter().map(Account::from).collect();
    if args.json {
        return output::print_json(&Listing { accounts });
    }
    let mut text: String = accounts.iter().map(Account::to_string).collect();
    if accounts.is_empty() {
        text = match &args.scope {
            Some(scope) => format!("No accounts in the scope {scope:?}.\n"),
            None => "No accounts.\n".to_owned(),
        };
    }
    if args.watch && io::stdout().is_terminal() {
        (io::stdout().write_all(CLEAR_SCREEN)).map_err(Failure::Output)?;
    } else if args.watch {
        text.push('\n');
    }
    output::print(&text)
}

impl From<Status> for Account {
    fn from(status: Status) -> Self {
        let windows = status.windows.iter().map(|window| Known {
            window: Window {
                dimension: printable(window.dimension.as_str()),
                limit: window.limit,
                remaining: Some(window.remaining),
                period_s: Some(Seconds(window.period)),
                reset_in_s: window.reset_in.map(Seconds),
            },
            period: Seconds(window.period),
            confidence: window.confidence,
        });
        Self {
            windows: windows.collect(),
            scope: status.scope,
            digest: status.identity,
            paused_for_s: status.paused_for.map(Seconds),
        }
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scope, digest) = (printable(&self.scope), self.digest.to_string());
        write!(f, "{BOLD}{scope}{BOLD:#}  {digest:.DIGEST_DIGITS$}")?;
        if let Some(pause) = self.paused_for_s {
            write!(f, "  {ALARM}paused for {pause}{ALARM:#}")?;
        }
        if self.windows.is_empty() {
            return writeln!(f, "\n  no window known");
        }
        let rows = (self.windows.iter()).map(|w| (&w.window, w.period, w.confidence));
        write!(f, "\n{}", output::bars(rows))
    }
}
