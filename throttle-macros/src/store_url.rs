//! Checks a store's URL that is written as a literal. The runtime has the last word, so nothing is
//! refused here that it would take. A URL may hold a password, so no message repeats one.

const FORMS: &str = r#"expected a store such as "sqlite:limits.db" or "redis://HOST" (or rediss://, redis+cluster://, rediss+cluster://)"#;

/// The runtime's feature that the URL needs, or what to write instead.
pub fn feature(url: &str) -> Result<&'static str, &'static str> {
    let (scheme, rest) = url.trim().split_once(':').ok_or(FORMS)?;
    match (&*scheme.to_ascii_lowercase(), rest.strip_prefix("//")) {
        ("sqlite", path) => sqlite(path.unwrap_or(rest)).map(|()| "sqlite"),
        ("redis" | "rediss", Some(rest)) => redis(rest, false).map(|()| "redis"),
        ("redis+cluster" | "rediss+cluster", Some(rest)) => redis(rest, true).map(|()| "redis"),
        _ => Err(FORMS),
    }
}

fn sqlite(path: &str) -> Result<(), &'static str> {
    if path.is_empty() || path.ends_with('/') || path == ":memory:" || path.contains('?') {
        return Err(r#"expected the path of a file, with no options, as in "sqlite:limits.db""#);
    }
    Ok(())
}

fn redis(rest: &str, is_cluster: bool) -> Result<(), &'static str> {
    let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let hosts = authority.rsplit('@').next().unwrap_or_default();
    let database = tail.split('?').next().unwrap_or_default().trim_matches('/');
    Err(if tail.contains(['@', '#']) {
        "expected no `#`, and `/`, `?` and `#` in a password written as %2F, %3F and %23"
    } else if hosts.contains(',') && !is_cluster {
        "several hosts need redis+cluster:// or rediss+cluster://"
    } else if !hosts.split(',').all(is_address) {
        r#"expected a host, and a number for any port, as in "redis://localhost:6379""#
    } else if !database.is_empty() && database.parse::<i64>().is_err() {
        r#"expected a number for the database, as in "redis://localhost/0""#
    } else {
        return Ok(());
    })
}

fn is_address(address: &str) -> bool {
    let (host, port) = (address.rsplit_once(':'))
        .filter(|_| !address.ends_with(']'))
        .unwrap_or((address, "0"));
    !host.is_empty() && !host.contains(' ') && port.parse::<u16>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_good_url_names_its_feature() {
        for url in ["sqlite:a b.db", "SQLite:///var/a.db", r"sqlite:C:\a.db"] {
            assert_eq!(feature(url), Ok("sqlite"), "{url}");
        }
        for url in [
            "redis://cache",
            "redis://[::1]/",
            "rediss://me:p,@ss@cache:6380/2?protocol=resp3",
            "redis+cluster://a:1,[::1]:2",
        ] {
            assert_eq!(feature(url), Ok("redis"), "{url}");
        }
    }

    #[test]
    fn a_bad_url_names_the_fix() {
        for (url, fix) in [
            ("limits.db", "sqlite:limits.db"),
            ("redis:cache", "redis://HOST"),
            ("sqlite://", "path of a file"),
            ("sqlite::memory:", "path of a file"),
            ("sqlite:a.db?mode=rwc", "no options"),
            ("redis://:secret@", "a host"),
            ("redis://:6379", "a host"),
            ("redis://cache:port", "any port"),
            ("redis://cache:65536", "any port"),
            ("redis://cache/zero", "the database"),
            ("redis://:a/b@cache", "%2F"),
            ("redis://a:1,b:2", "redis+cluster"),
        ] {
            assert!(feature(url).is_err_and(|why| why.contains(fix)), "{url}");
        }
    }
}
