//! Store URLs. They may hold a password, so no error repeats one.

use crate::ConfigError;

const REDIS_SCHEMES: [&str; 4] = ["redis", "rediss", "redis+cluster", "rediss+cluster"];

#[cfg_attr(test, derive(Debug, PartialEq))]
#[cfg_attr(not(all(feature = "sqlite", feature = "redis")), allow(dead_code))]
pub(super) enum Location<'a> {
    Sqlite(&'a str),
    /// The plain URL of each node.
    Redis(Vec<String>),
}

impl<'a> Location<'a> {
    pub(super) fn parse(url: &'a str) -> Result<Self, ConfigError> {
        let (scheme, rest) = url.trim().split_once(':').unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let location = match rest.strip_prefix("//") {
            path if scheme == "sqlite" => sqlite(path.unwrap_or(rest)),
            Some(rest) if REDIS_SCHEMES.contains(&&*scheme) => redis(&scheme, rest),
            _ => Err(
                "its scheme is unknown; write \"sqlite:PATH\" or \"redis://HOST\" (or rediss://, \
                 redis+cluster://, rediss+cluster://)",
            ),
        };
        location.map_err(invalid)
    }
}

pub(super) fn invalid(why: impl std::fmt::Display) -> ConfigError {
    ConfigError::new(format!("cannot use the store's URL: {why}"))
}

fn sqlite(path: &str) -> Result<Location<'_>, &'static str> {
    match path {
        "" => Err("it has no path; write \"sqlite:limits.db\""),
        ":memory:" => Err("a database in memory shares nothing; give a path, or leave `store` out"),
        _ if path.contains('?') => Err("SQLite takes no options; remove the `?` and what follows"),
        _ => Ok(Location::Sqlite(path)),
    }
}

fn redis(scheme: &str, rest: &str) -> Result<Location<'static>, &'static str> {
    let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    // Part of the password would be taken for the host, and be looked up and logged.
    if tail.contains('@') {
        return Err("write `/`, `?` and `#` in a password as %2F, %3F and %23");
    }
    if tail.contains('#') {
        return Err("remove the `#` and what follows; SSL_CERT_FILE names a certificate to trust");
    }
    let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let plain = scheme.strip_suffix("+cluster");
    if plain.is_none() && hosts.contains(',') {
        return Err("several hosts need redis+cluster:// or rediss+cluster://");
    }
    if hosts.split(',').any(str::is_empty) {
        return Err("it has no host; write \"redis://HOST:PORT\"");
    }
    let mut ports = (hosts.split(',')).filter_map(|host| host.rsplit(']').next()?.split_once(':'));
    if ports.any(|(_, port)| port.parse::<u16>().is_err()) {
        return Err("its port is not a number up to 65535; write \"redis://HOST[:PORT]\"");
    }
    let scheme = plain.unwrap_or(scheme);
    let node = |host| format!("{scheme}://{login}{host}{tail}");
    Ok(Location::Redis(hosts.split(',').map(node).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_relative_and_absolute_paths() {
        for (url, path) in [
            ("sqlite:a b.db", "a b.db"),
            ("sqlite://a.db", "a.db"),
            ("sqlite:/var/a.db", "/var/a.db"),
            ("SQLite:///var/a.db\n", "/var/a.db"),
        ] {
            assert_eq!(Location::parse(url), Ok(Location::Sqlite(path)));
        }
    }

    #[test]
    fn every_node_of_a_cluster_gets_the_login() {
        let nodes = ["rediss://me:p,@ss@a:1/", "rediss://me:p,@ss@[::1]:2/"];
        assert_eq!(
            Location::parse("rediss+cluster://me:p,@ss@a:1,[::1]:2/"),
            Ok(Location::Redis(nodes.map(String::from).into()))
        );
    }
}
