//! The credentials of a request, kept so that they can be hidden where a server repeats them.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::input::MIB;

const HIDDEN: &str = "[hidden]";
/// Any run of this many bytes of a credential is hidden, so one that was cut short is too.
const PIECE: usize = 12;
/// Hiding anything shorter would garble the output, and show what was hidden.
const SHORTEST: usize = 3;
/// How the names of credentials end.
const ENDINGS: &[&str] = &[
    "key",
    "token",
    "secret",
    "password",
    "pass",
    "pwd",
    "auth",
    "authorization",
    "credential",
    "signature",
    "sig",
    "cookie",
    "session",
    "appid",
];
/// How the names of request headers that hold no credential start.
const HARMLESS: &[&str] = &["accept", "content-", "host", "user-agent", "cache-control"];

/// Pieces of credentials, in the form that [`fold`] gives.
#[derive(Default)]
pub struct Secrets(HashSet<Vec<u8>>);

impl Secrets {
    /// Whatever may be a credential in a URL and a request's headers.
    pub fn of(url: Option<&Url>, headers: &HeaderMap) -> Self {
        let mut secrets = Self::default();
        for (name, value) in headers {
            secrets.learn_header(name, value);
        }
        if let Some(url) = url {
            secrets.learn(url.username());
            secrets.learn(url.password().unwrap_or_default());
            secrets.learn_target(&url[url::Position::BeforePath..]);
        }
        secrets
    }

    /// Any header that is not known to be harmless counts, since APIs name theirs freely.
    pub fn learn_header(&mut self, name: &HeaderName, value: &HeaderValue) {
        if HARMLESS
            .iter()
            .any(|start| name.as_str().starts_with(start))
        {
            return;
        }
        let value = String::from_utf8_lossy(value.as_bytes());
        let value = match value.split_once(' ') {
            Some((_scheme, rest)) if name.as_str().ends_with("authorization") => rest.trim(),
            _ => &value,
        };
        let login = BASE64_STANDARD.decode(value).unwrap_or_default();
        let login = String::from_utf8(login).unwrap_or_default();
        self.learn(value);
        let parts = value.split([' ', ',', ';']).chain(login.split(':'));
        for part in parts {
            let (_, part) = part.split_once('=').unwrap_or(("", part));
            self.learn(part.trim_matches('"'));
        }
    }

    /// Takes the values in a path and query that are named as credentials or are no plain word.
    pub fn learn_target(&mut self, target: &str) {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let plain = |text: &str| text.bytes().all(|b| b.is_ascii_alphabetic() || b == b'_');
        for segment in path.split('/').filter(|s| s.len() >= 16 && !plain(s)) {
            self.learn(segment);
        }
        for pair in query.split(['&', '#']) {
            let (name, value) = pair.split_once('=').unwrap_or(("", pair));
            if names_credential(name) || value.len() >= PIECE || !plain(value) {
                self.learn(value);
            }
        }
    }

    /// Takes the values that are named as credentials in a form or in JSON.
    pub fn learn_body(&mut self, body: &[u8]) {
        let text = String::from_utf8_lossy(&body[..body.len().min(MIB)]);
        let words = text.split(|c: char| c.is_whitespace() || "\"'&=:,{}[]".contains(c));
        let words = words.filter(|word| !word.is_empty());
        for (name, value) in words.clone().zip(words.skip(1)) {
            if names_credential(name) {
                self.learn(value);
            }
        }
    }

    /// A response's header, as it may be shown.
    pub fn show(&self, name: &HeaderName, value: &HeaderValue) -> (String, String) {
        let value = String::from_utf8_lossy(value.as_bytes());
        // A saved response can repeat a credential that was never given to this command.
        let keyed = names_credential(name.as_str()) && !is_count(&value);
        let value = if keyed { HIDDEN } else { &value };
        (self.hide(name.as_str()), self.hide(value))
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.hide(text) != text
    }

    /// The text, with a mark in place of each credential.
    pub fn hide(&self, text: &str) -> String {
        let folded = fold(text);
        let (mut shown, mut hidden_until) = (String::new(), 0);
        for (at, c) in text.char_indices() {
            let known = |&end: &usize| folded.get(at..end).is_some_and(|p| self.0.contains(p));
            if let Some(end) = (at + SHORTEST..=at + PIECE).rfind(known) {
                if at >= hidden_until {
                    shown.push_str(HIDDEN);
                }
                hidden_until = hidden_until.max(end);
            } else if at >= hidden_until {
                shown.push(c);
            }
        }
        shown
    }

    fn learn(&mut self, secret: &str) {
        for form in [secret, &percent_decode_str(secret).decode_utf8_lossy()] {
            if form.len() >= SHORTEST && !is_count(form) {
                let folded = fold(form);
                let pieces = folded.windows(folded.len().min(PIECE));
                self.0.extend(pieces.map(<[u8]>::to_vec));
            }
        }
    }
}

fn names_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// A page's size, say, which hidden would take the same figure out of the limits.
fn is_count(text: &str) -> bool {
    text.len() < 6 && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Names of headers and dimensions lose their case and punctuation, so those are not compared.
fn fold(text: &str) -> Vec<u8> {
    let fold = |byte: u8| match byte {
        _ if byte.is_ascii_punctuation() || byte == b' ' => b'_',
        _ => byte.to_ascii_lowercase(),
    };
    text.bytes().map(fold).collect()
}
