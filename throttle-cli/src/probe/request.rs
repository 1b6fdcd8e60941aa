//! Building and sending the one request. Its parts may be credentials, so no error repeats one.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use percent_encoding::percent_decode_str;
use ureq::tls::{Certificate, TlsConfig};
use url::{Position, Url};

use super::Response;
use super::secrets::Secrets;
use crate::args::Request;
use crate::failure::Failure;
use crate::input::{MIB, Source};
use crate::output::Seconds;

const MAX_BODY_MIB: usize = 64;

/// Reads the URL. One with no scheme is HTTPS.
pub fn url(text: &str) -> Result<Url, Failure> {
    let invalid = |why: &str| Failure::Usage(format!("cannot use the URL: {why}"));
    let start = text.split(['?', '#']).next().unwrap_or_default();
    let scheme = if start.contains(":/") { "" } else { "https://" };
    let url = Url::parse(&format!("{scheme}{}", text.trim()))
        .map_err(|error| invalid(&error.to_string()))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(invalid("it must start with https:// or http://"));
    }
    Ok(url)
}

/// The headers that were given, and one for the URL's login.
pub fn headers(request: &Request, url: Option<&Url>) -> Result<HeaderMap, Failure> {
    let mut lines = Vec::new();
    for given in &request.headers {
        match given.strip_prefix('@') {
            Some(path) => lines.extend(Source(Path::new(path)).lines()?),
            None => lines.push(given.clone()),
        }
    }
    let mut headers = HeaderMap::new();
    for (number, line) in (1..).zip(lines) {
        let added = header(&line).and_then(|(name, value)| headers.try_append(name, value).ok());
        added.ok_or_else(|| {
            Failure::Usage(format!(
                "header {number} is not valid: write -H \"Name: value\", in quotes and on one line"
            ))
        })?;
    }
    if let Some(login) = url.and_then(login) {
        _ = (headers.try_entry(AUTHORIZATION)).map(|entry| entry.or_try_insert(login));
    }
    Ok(headers)
}

/// Reads `Name: value`.
pub fn header(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':')?;
    let value = HeaderValue::from_bytes(value.trim().as_bytes());
    Some((name.trim().parse().ok()?, value.ok()?))
}

/// Sends the request, and reads no further than the head of its response.
pub fn send(
    request: &Request,
    url: Url,
    mut headers: HeaderMap,
    secrets: &mut Secrets,
) -> Result<Response, Failure> {
    let body = body(&request.data)?;
    if let Some(body) = &body {
        secrets.learn_body(body);
        let form = HeaderValue::from_static("application/x-www-form-urlencoded");
        _ = (headers.try_entry(CONTENT_TYPE)).map(|entry| entry.or_try_insert(form));
    }
    let implied = body.as_ref().map_or(Method::GET, |_| Method::POST);
    let method = request.method.clone().unwrap_or(implied);
    let takes_body = matches!(method, Method::POST | Method::PUT | Method::PATCH);

    let origin = url.origin().ascii_serialization();
    let target = format!(
        "{origin}{}",
        &url[Position::BeforePath..Position::AfterQuery]
    );
    let mut message = (http::Request::builder().method(method).uri(target).body(()))
        .map_err(|error| Failure::Usage(format!("cannot use the URL: {error}")))?;
    *message.headers_mut() = headers;

    let agent = agent(request);
    let sent = match body.or(takes_body.then(Vec::new)) {
        Some(body) => agent.run(message.map(|()| body)),
        None => agent.run(message),
    };
    let (head, _) = sent
        .map_err(|error| {
            let why = secrets.hide(&cause(&error, request));
            Failure::Network(format!("no response from {origin}: {why}"))
        })?
        .into_parts();
    Ok(Response {
        status: head.status,
        headers: head.headers,
        url: Some(url),
        received: SystemTime::now(),
    })
}

fn login(url: &Url) -> Option<HeaderValue> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>());
    let value = format!("Basic {encoded}").parse().ok();
    value.filter(|_| login != ":")
}

fn body(data: &[String]) -> Result<Option<Vec<u8>>, Failure> {
    let part = |given: &String| match given.strip_prefix('@') {
        Some(path) => Source(Path::new(path))
            .bytes(MAX_BODY_MIB)
            .map(|mut bytes| {
                bytes.retain(|byte| !matches!(byte, b'\r' | b'\n'));
                bytes
            }),
        None => Ok(given.clone().into_bytes()),
    };
    let parts = data.iter().map(part).collect::<Result<Vec<_>, _>>()?;
    Ok((!parts.is_empty()).then(|| parts.join(&b'&')))
}

fn agent(request: &Request) -> ureq::Agent {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots
        .iter()
        .map(|der| Certificate::from_der(der).to_owned());
    #[allow(
        deprecated,
        reason = "it lacks post-quantum key exchange, but builds quickly"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(roots.into())
        .unversioned_rustls_crypto_provider(Arc::new(provider));
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        // A redirect would spend a second call, and could carry a credential elsewhere.
        .max_redirects(0)
        .max_response_header_size(MIB)
        .input_buffer_size(2 * MIB)
        .timeout_global(Some(request.timeout))
        .user_agent(concat!("throttle/", env!("CARGO_PKG_VERSION")))
        .build()
        .new_agent()
}

fn cause(error: &ureq::Error, request: &Request) -> String {
    match error {
        ureq::Error::Timeout(_) => format!(
            "timed out after {}; --timeout allows longer",
            Seconds(request.timeout)
        ),
        ureq::Error::Io(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => format!(
                "{error}; the system's roots are trusted, or those in the file SSL_CERT_FILE names"
            ),
            Some(_) => format!("TLS failed: {error}; for a server without TLS, write http://"),
            None => error.to_string(),
        },
        ureq::Error::BadUri(_) => "the URL is not valid".to_owned(),
        ureq::Error::LargeResponseHeader(..) => "its headers are larger than 1 MiB".to_owned(),
        other => other.to_string(),
    }
}
