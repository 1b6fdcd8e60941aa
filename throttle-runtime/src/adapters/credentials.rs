//! Finding the identity in a request: the parts of its credentials that last from call to call.

use std::borrow::Cow;

use http::HeaderMap;
use smallvec::SmallVec;

use crate::{Identity, IdentityHasher};

/// The identity of a request with no credentials: the same as the attribute's default.
const ANONYMOUS: &str = "global";

/// What comes before `key` and before `-token` at the end of a credential header's name. Either
/// word alone would also match idempotency keys and page tokens, which differ on every request.
const KEYS: &[&str] = &["api-", "api_", "api", "access-", "auth-", "subscription-"];
const TOKENS: &[&str] = &[
    "api",
    "access",
    "auth",
    "private",
    "job",
    "deploy",
    "server",
    "subscription",
    "figma",
    "riot",
    "vault",
];

/// Query parameters that hold a credential. `token` is left out, as it is often a page's.
const QUERY_NAMES: &[&str] = &[
    "key",
    "api_key",
    "api-key",
    "apikey",
    "api_token",
    "access_key",
    "access_token",
    "auth_token",
    "private_token",
    "subscription-key",
    "appid",
    "app_id",
    "oauth_consumer_key",
    "oauth_token",
];

/// The parameters of an `Authorization` header that say who signed it.
const SIGNERS: &[&str] = &[
    "oauth_consumer_key",
    "oauth_token",
    "credential",
    "username",
    "id",
    "keyid",
    "apikey",
    "token",
    "client_token",
    "access_token",
];

/// The parameters of an `Authorization` header that show it to differ on every request.
const SIGNATURES: &[&str] = &["signature", "oauth_signature", "sig", "mac", "nonce"];

/// A request's credentials. A lone one is the same identity as the bare key.
#[derive(Default)]
pub(super) struct Credentials<'a>(SmallVec<[Cow<'a, [u8]>; 2]>);

impl<'a> Credentials<'a> {
    /// The query counts only where no header does, since `key` can also be an ordinary parameter.
    pub(super) fn find(headers: &'a HeaderMap, query: Option<&'a str>) -> Self {
        let mut found = Self::default();
        for (name, value) in headers {
            let name = name.as_str();
            if matches!(name, "authorization" | "x-authorization") {
                found.add_authorization(value.as_bytes().trim_ascii());
            } else if holds_credential(name) {
                found.add(value.as_bytes().trim_ascii());
            }
        }
        if let Some(query) = query.filter(|_| found.0.is_empty()) {
            for (name, value) in form_urlencoded::parse(query.as_bytes()) {
                if is_among(name.as_bytes(), QUERY_NAMES) {
                    match value {
                        Cow::Borrowed(text) => found.add(text.as_bytes()),
                        Cow::Owned(text) => found.add(text.into_bytes()),
                    }
                }
            }
        }
        found.0.sort_unstable();
        found.0.dedup();
        found
    }

    fn add(&mut self, part: impl Into<Cow<'a, [u8]>>) {
        let part = part.into();
        if !part.is_empty() {
            self.0.push(part);
        }
    }

    fn add_authorization(&mut self, value: &'a [u8]) {
        let (scheme, rest) = split_at(b' ', value).unwrap_or((b"", value));
        let rest = rest.trim_ascii();
        if is_among(scheme, &["", "bearer", "basic"]) {
            return self.add(rest);
        }
        let mut has_parameters = false;
        let parameters = rest.split(|byte| matches!(byte, b',' | b';' | b'&' | b' '));
        for (name, value) in parameters.filter_map(|parameter| split_at(b'=', parameter)) {
            let signer = is_among(name, SIGNERS);
            has_parameters |= signer || is_among(name, SIGNATURES);
            if signer {
                let value = value.strip_prefix(b"\"").unwrap_or(value);
                // AWS follows the key with the date, the region and the service.
                let dated = is_among(name, &["credential"]);
                self.add(before(if dated { b'/' } else { b'"' }, value));
            }
        }
        if !has_parameters {
            // Schemes such as `SharedKey` follow the key with a colon and a signature.
            self.add(before(b':', rest));
        }
    }
}

impl Identity for Credentials<'_> {
    fn feed(&self, hasher: &mut IdentityHasher) {
        if self.0.is_empty() {
            ANONYMOUS.feed(hasher);
        }
        for part in &self.0 {
            part.feed(hasher);
        }
    }
}

fn holds_credential(name: &str) -> bool {
    let ends = |word, kinds: &[&str]| {
        (name.strip_suffix(word)).is_some_and(|rest| kinds.iter().any(|kind| rest.ends_with(kind)))
    };
    ends("key", KEYS) || ends("-token", TOKENS) || name.ends_with("api-key-id")
}

fn is_among(name: &[u8], names: &[&str]) -> bool {
    (names.iter()).any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
}

fn split_at(separator: u8, text: &[u8]) -> Option<(&[u8], &[u8])> {
    let at = text.iter().position(|&byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}

fn before(separator: u8, text: &[u8]) -> &[u8] {
    split_at(separator, text).map_or(text, |(before, _)| before)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(headers: &[(&'static str, &str)], query: Option<&str>) -> Vec<String> {
        let headers = (headers.iter())
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        let parts = Credentials::find(&headers, query).0;
        let text = |part: &Cow<[u8]>| String::from_utf8(part.to_vec()).unwrap();
        parts.iter().map(text).collect()
    }

    #[test]
    fn a_key_is_the_same_however_it_is_sent() {
        for header in [
            ("authorization", "Bearer k1"),
            ("authorization", "bearer  k1"),
            ("authorization", "token k1"),
            ("authorization", "Bot k1"),
            ("authorization", "Token token=k1"),
            ("authorization", "k1"),
            ("x-api-key", "k1"),
            ("api-key", "k1"),
            ("x-goog-api-key", "k1"),
            ("x-rapidapi-key", "k1"),
            ("private-token", "k1"),
            ("x-shopify-access-token", "k1"),
            ("ocp-apim-subscription-key", "k1"),
        ] {
            assert_eq!(found(&[header], None), ["k1"], "{header:?}");
        }
        for query in ["key=k1", "q=a&apiKey=k1", "access_token=%6b1&page=2"] {
            assert_eq!(found(&[], Some(query)), ["k1"], "{query}");
        }
    }

    #[test]
    fn a_signed_request_is_known_by_its_signer() {
        for (value, signer) in [
            (
                "AWS4-HMAC-SHA256 Credential=AKID/20270102/us-east-1/s3/aws4_request, \
                 SignedHeaders=host;x-amz-date, Signature=fe5f80",
                &["AKID"][..],
            ),
            (
                r#"OAuth oauth_nonce="n1", oauth_token="user", oauth_consumer_key="app", oauth_signature="s%3D""#,
                &["app", "user"],
            ),
            (
                r#"Digest username="ann", nonce="n1", nc=00000002"#,
                &["ann"],
            ),
            (r#"Hawk id="k1", ts="13", nonce="n1", mac="m=""#, &["k1"]),
            (r#"Signature keyId="a/b",signature="c2ln""#, &["a/b"]),
            ("SharedKey account:c2lnbg==", &["account"]),
            ("HMAC ts=13&sig=c2ln", &[]),
        ] {
            assert_eq!(found(&[("authorization", value)], None), signer, "{value}");
        }
    }

    #[test]
    fn padding_in_a_key_is_no_parameter() {
        let header = ("authorization", "ApiKey dXNlcg==");
        assert_eq!(found(&[header], None), ["dXNlcg=="]);
    }

    #[test]
    fn several_credentials_count_together_in_any_order() {
        let (app, user) = (("apikey", "app"), ("authorization", "Bearer user"));
        assert_eq!(found(&[app, user], None), ["app", "user"]);
        assert_eq!(found(&[user, app], None), ["app", "user"]);
        assert_eq!(found(&[user, ("x-api-key", "user")], None), ["user"]);
    }

    #[test]
    fn what_differs_on_every_request_is_no_credential() {
        let headers = [("idempotency-key", "1"), ("x-page-token", "2")];
        assert!(found(&headers, Some("token=3&pageToken=4&key=")).is_empty());
        assert_eq!(found(&[("x-api-key", "k1")], Some("key=row-7")), ["k1"]);
    }
}
