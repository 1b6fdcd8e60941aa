//! The `throttle` command: shows an API's rate limits, and manages the accounts in a store.

#![forbid(unsafe_code)]

mod args;
mod failure;
mod input;
mod output;
mod probe;
mod store;

use std::process::ExitCode;

use clap::CommandFactory;

use self::args::{Cli, Command};
use self::failure::Failure;

fn main() -> ExitCode {
    let done = match Cli::read().command {
        Command::Probe(args) => probe::run(&args),
        Command::Status(args) => store::status(&args),
        Command::Clear(args) => store::clear(&args),
        Command::SetLimit(args) => store::set_limit(&args),
        Command::Completions { shell } => completions(shell),
    };
    done.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    // The generator panics if a write fails, so it gets no pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "throttle", &mut script);
    output::print(&String::from_utf8_lossy(&script))
}
