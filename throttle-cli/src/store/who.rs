//! Which of a scope's accounts is meant.

use std::env;
use std::path::Path;

use throttle_runtime::{Identity, IdentityDigest, IdentityHasher, Limiter};

use crate::args::Who;
use crate::failure::Failure;
use crate::input::Source;

const VARIABLE: &str = "THROTTLE_IDENTITY";
/// The attribute's default.
const DEFAULT: &str = "global";

/// An identity. It is a secret, so it cannot be displayed.
pub enum Named {
    /// A text, or the parts of a tuple.
    Parts(Vec<Vec<u8>>),
    Digest(IdentityDigest),
}

impl Named {
    pub fn find(who: &Who, limiter: &Limiter, scope: &str) -> Result<Self, Failure> {
        if let Some(prefix) = &who.digest {
            return by_digest(prefix, limiter, scope).map(Self::Digest);
        }
        let parts = match &who.identity[..] {
            [] => match env::var_os(VARIABLE) {
                Some(identity) => vec![identity.into_encoded_bytes()],
                None => return unnamed(limiter, scope),
            },
            [dash] if dash == "-" => bytes(Source(Path::new(dash)).lines()?),
            parts => bytes(parts.to_vec()),
        };
        // Most likely a variable that was not set, and not a wish for the default.
        if parts.iter().all(Vec::is_empty) {
            return Err(Failure::Usage(format!(
                "the identity is empty; check --identity and {VARIABLE}, or use --digest"
            )));
        }
        Ok(Self::Parts(parts))
    }
}

impl Identity for Named {
    fn feed(&self, hasher: &mut IdentityHasher) {
        match self {
            Self::Parts(parts) => parts.iter().for_each(|part| part.feed(hasher)),
            Self::Digest(digest) => digest.feed(hasher),
        }
    }
}

fn bytes(parts: Vec<String>) -> Vec<Vec<u8>> {
    parts.into_iter().map(String::into_bytes).collect()
}

/// The attribute's default identity, unless the scope is in use under others alone: a cap on it
/// would then hold nobody.
fn unnamed(limiter: &Limiter, scope: &str) -> Result<Named, Failure> {
    let default = Named::Parts(vec![DEFAULT.into()]);
    let status = limiter.status(scope, &default).wait();
    if status.map_err(super::failed)?.is_some() {
        return Ok(default);
    }
    match &super::accounts(limiter, Some(scope))?[..] {
        [] => Ok(default),
        [only] => Ok(Named::Digest(only.identity)),
        several => Err(Failure::Usage(format!(
            "the scope {scope:?} has {} accounts; name one with --identity or --digest",
            several.len()
        ))),
    }
}

/// No message repeats the prefix, which could be a key given in the wrong place.
fn by_digest(prefix: &str, limiter: &Limiter, scope: &str) -> Result<IdentityDigest, Failure> {
    if prefix.is_empty() || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Failure::Usage(
            "--digest takes the first hexadecimal digits of a digest that `throttle status` shows"
                .to_owned(),
        ));
    }
    let prefix = prefix.to_ascii_lowercase();
    let mut found = super::accounts(limiter, Some(scope))?;
    found.retain(|account| account.identity.to_string().starts_with(&prefix));
    match &found[..] {
        [account] => Ok(account.identity),
        [] => Err(Failure::NoAccount(format!(
            "no account of the scope {scope:?} has that digest; `throttle status` lists them"
        ))),
        several => Err(Failure::Usage(format!(
            "{} accounts have a digest that starts so; give more digits",
            several.len()
        ))),
    }
}
