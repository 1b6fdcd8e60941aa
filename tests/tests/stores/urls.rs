//! Settings that name no usable store.

use std::time::Duration;

use throttle_runtime::Limiter;

#[test]
fn a_bad_url_names_the_fix_and_never_the_password() {
    for (url, fix) in [
        ("", "sqlite:PATH"),
        ("limits.db", "sqlite:PATH"),
        ("postgres://me:hunter2@127.0.0.1", "redis://HOST"),
        ("hunter2:x@127.0.0.1", "redis://HOST"),
        ("sqlite:", "no path"),
        ("sqlite::memory:", "shares nothing"),
        ("sqlite:limits.db?mode=rwc", "remove the `?`"),
        ("redis://:hunter2@", "no host"),
        ("redis://:hunter2@127.0.0.1:port", "port is not a number"),
        ("redis://:hunter2@127.0.0.1/zero", "database number"),
        ("rediss://:hunter2@127.0.0.1/#insecure", "SSL_CERT_FILE"),
        ("redis://hunter2:1#x@127.0.0.1", "%23"),
        ("redis://:hunter2@127.0.0.1:1,127.0.0.1:2", "redis+cluster"),
        ("redis+cluster://:hunter2@127.0.0.1:1,", "no host"),
    ] {
        let builder = Limiter::builder().store(url);
        assert!(!format!("{builder:?}").contains("hunter2"));
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(fix), "{url}: {error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_timeout_must_be_usable() {
    for timeout in [Duration::ZERO, Duration::MAX] {
        let error = Limiter::builder().store_timeout(timeout).build();
        assert!(error.unwrap_err().to_string().contains("store_timeout"));
    }
}
