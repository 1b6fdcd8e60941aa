//! The command line.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use clap::error::{ContextKind, ContextValue};
use clap::{Args, Parser, Subcommand, ValueHint};
use http::{HeaderName, Method, StatusCode};

use crate::failure::EXIT_CODES;

const PROBE_EXAMPLES: &str = r#"Examples:
  throttle probe https://api.github.com/users/octocat
  throttle probe https://api.example.com/v1/items -H "Authorization: Bearer $TOKEN"
  curl -si https://api.example.com/v1/items | throttle probe --saved - --json"#;

/// Shows an API's rate limits and the #[throttle] attribute for it, and manages shared quotas
#[derive(Parser)]
#[command(name = "throttle", version, max_term_width = 100, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make one request, or read a saved response, and show its limits and the attribute to paste
    #[command(after_help = format!("{PROBE_EXAMPLES}\n\n{EXIT_CODES}"))]
    Probe(Box<Probe>),
    /// List the accounts in a store, with what is left of each window
    #[command(after_help = EXIT_CODES)]
    Status(Status),
    /// Make a store forget an account, with its caps and any pause
    #[command(after_help = EXIT_CODES)]
    Clear(Clear),
    /// Cap an account in a store, whatever the server allows
    #[command(after_help = EXIT_CODES)]
    SetLimit(SetLimit),
    /// Print a shell's completion script
    Completions {
        /// The shell that will load the script
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Probe {
    /// The URL to call; with --saved, the URL that the response came from
    #[arg(required_unless_present = "saved", value_hint = ValueHint::Url)]
    pub url: Option<String>,
    /// Print one line of JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub request: Request,
    #[command(flatten)]
    pub saved: Saved,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
#[command(next_help_heading = "Request")]
pub struct Request {
    /// The method [default: GET, or POST with --data]
    #[arg(
        short = 'X',
        long = "request",
        visible_alias = "method",
        conflicts_with = "saved"
    )]
    #[arg(value_parser = |text: &str| text.to_ascii_uppercase().parse::<Method>())]
    pub method: Option<Method>,
    /// A header, as "Name: value", or @FILE for one on each line; may be repeated
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    pub headers: Vec<String>,
    /// The body, or @FILE to read it without its line breaks, as curl does
    #[arg(short, long, conflicts_with = "saved", allow_hyphen_values = true)]
    pub data: Vec<String>,
    /// How long to wait for the response, in seconds or such as 500ms
    #[arg(short = 'm', long, visible_alias = "max-time", value_name = "DURATION")]
    #[arg(default_value = "30s", value_parser = duration)]
    pub timeout: Duration,
}

#[derive(Args)]
#[command(next_help_heading = "Saved response")]
pub struct Saved {
    /// Send nothing, and read what `curl -i`, `-D` or `-v` saved; - is standard input
    #[arg(id = "saved", long = "saved", value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// When the response was received, for one with no Date header [default: now]
    #[arg(long, value_name = "UNIX_SECONDS", requires = "saved", value_parser = unix_time)]
    pub now: Option<SystemTime>,
    /// The status, for a file with no status line [default: 200]
    #[arg(long, value_name = "CODE", requires = "saved")]
    pub status: Option<StatusCode>,
}

/// The attribute's options that bear on reading a response.
#[derive(Args, Clone)]
#[command(next_help_heading = "Attribute options to try")]
pub struct Options {
    /// A window's period, such as 1m; repeat it in the order that the headers list them
    #[arg(long = "window", value_name = "DURATION", value_parser = duration)]
    pub windows: Vec<Duration>,
    /// The header that gives the limit
    #[arg(long, value_name = "NAME")]
    pub limit_header: Option<HeaderName>,
    /// The header that gives what is left
    #[arg(long, value_name = "NAME")]
    pub remaining_header: Option<HeaderName>,
    /// The header that gives the reset
    #[arg(long, value_name = "NAME")]
    pub reset_header: Option<HeaderName>,
}

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    pub store: Store,
    /// List only this scope
    pub scope: Option<String>,
    /// Print one line of JSON for each listing
    #[arg(long)]
    pub json: bool,
    /// List again and again, until interrupted
    #[arg(long)]
    pub watch: bool,
    /// The time between listings
    #[arg(
        long,
        value_name = "DURATION",
        default_value = "1s",
        requires = "watch"
    )]
    #[arg(value_parser = duration)]
    pub interval: Duration,
}

#[derive(Args)]
pub struct Clear {
    #[command(flatten)]
    pub store: Store,
    /// The account's scope, as `status` shows it
    #[arg(required_unless_present = "all")]
    pub scope: Option<String>,
    #[command(flatten)]
    pub who: Who,
    /// Clear every account of the scope, or of the whole store if no scope is given
    #[arg(long, conflicts_with_all = ["identity", "digest"])]
    pub all: bool,
}

#[derive(Args)]
pub struct SetLimit {
    #[command(flatten)]
    pub store: Store,
    /// The account's scope, as `status` shows it
    pub scope: String,
    /// Such as "60/1m, 90000 tokens/1h"; these replace earlier caps, so "" lifts them
    pub limits: String,
    #[command(flatten)]
    pub who: Who,
}

#[derive(Args)]
pub struct Store {
    /// The store, which must exist: `sqlite:PATH` or `redis://HOST`
    #[arg(long = "store", env = "THROTTLE_STORE", hide_env_values = true)]
    pub url: String,
}

#[derive(Args)]
pub struct Who {
    /// The account's identity, or - to read it from standard input; repeat it for the parts of a
    /// tuple [default: `$THROTTLE_IDENTITY`, else "global" or the scope's only account]
    #[arg(long, allow_hyphen_values = true)]
    pub identity: Vec<String>,
    /// The start of the digest that `status` shows, in place of the identity
    #[arg(long, value_name = "PREFIX", conflicts_with = "identity")]
    pub digest: Option<String>,
}

impl Cli {
    /// Reads the arguments, or exits with help or a usage error.
    pub fn read() -> Self {
        Self::try_parse().unwrap_or_else(|error| without_strays(error).exit())
    }
}

/// A stray argument is often a credential that lost its quotes, so the error must not repeat it.
fn without_strays(mut error: clap::Error) -> clap::Error {
    use clap::error::ErrorKind::{InvalidSubcommand, UnknownArgument, ValueValidation};
    let (context, harmless): (_, fn(&str) -> bool) = match error.kind() {
        UnknownArgument => (ContextKind::InvalidArg, |text| text.starts_with('-')),
        InvalidSubcommand => (ContextKind::InvalidSubcommand, |text| text.len() <= 12),
        ValueValidation => (ContextKind::InvalidValue, |text| !text.contains(':')),
        _ => return error,
    };
    if !matches!(error.get(context), Some(ContextValue::String(text)) if harmless(text)) {
        error.insert(context, ContextValue::String("[hidden]".to_owned()));
    }
    error
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = decimal_seconds(text).or_else(|| humantime::parse_duration(text).ok());
    (duration.filter(|span| (Duration::from_millis(1)..=Duration::from_hours(9600)).contains(span)))
        .ok_or("write seconds, or a duration such as 500ms or 1m, from 1ms to 400 days")
}

fn unix_time(text: &str) -> Result<SystemTime, &'static str> {
    // A larger number is milliseconds, or past the year 5000.
    let since = decimal_seconds(text).filter(|since| since.as_secs() < 100_000_000_000);
    (since.map(|since| SystemTime::UNIX_EPOCH + since))
        .ok_or("write the seconds since 1970, such as 1767225600.25")
}

/// Not through `f64`, which cannot hold a Unix time to the nanosecond.
fn decimal_seconds(text: &str) -> Option<Duration> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let nanos = format!("{fraction:0<9.9}").parse().ok()?;
    Some(Duration::new(whole.parse().ok()?, nanos))
}
