//! The ways in which a command ends early, and their exit codes.

use std::io;
use std::process::ExitCode;

use crate::output;

/// The end of `--help`.
pub const EXIT_CODES: &str = "\
Exit codes:
  0  done; for `probe`, a response was read, even a refusal or one with no limits
  1  the output could not be written
  2  wrong usage
  3  a file or standard input could not be read or understood
  4  no response: the connection, TLS or the timeout failed
  5  the store is missing, unusable or out of reach
  6  no such account

Colour is used only on a terminal, and never if NO_COLOR is set.";

/// Why a command ended early. No message holds a credential.
#[derive(Debug)]
pub enum Failure {
    Output(io::Error),
    Usage(String),
    Input(String),
    Network(String),
    Store(String),
    NoAccount(String),
}

impl Failure {
    /// Prints the message, and gives the exit code.
    pub fn report(self) -> ExitCode {
        let (code, message) = match self {
            // The reader has all that it wants, as under `head`.
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                return ExitCode::SUCCESS;
            }
            Self::Output(error) => (1, format!("cannot write the output: {error}")),
            Self::Usage(message) => (2, message),
            Self::Input(message) => (3, message),
            Self::Network(message) => (4, message),
            Self::Store(message) => (5, message),
            Self::NoAccount(message) => (6, message),
        };
        output::complain("error", &message);
        ExitCode::from(code)
    }
}
