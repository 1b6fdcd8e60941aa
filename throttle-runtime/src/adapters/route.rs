//! Turning a method and a path into the digests by which an account learns its routes.

use std::num::NonZeroU64;

use http::Method;

use crate::account::Route;
use crate::detect::Digest;

/// Groups that tend to have a bucket of their own, wherever a server has several.
const APART: &[&[u8]] = &[b"search", b"code_search", b"graphql"];
/// Discord counts each bucket separately for every id that follows one of these.
const OWNERS: &[&[u8]] = &[b"channels", b"guilds", b"webhooks"];
/// The fewest digits in a Discord id.
const SNOWFLAKE: usize = 17;

pub(super) fn of(method: &Method, path: &str) -> Route {
    // Bytes, since `str::split` is slow to start on such short pieces.
    let segments = path.as_bytes().split(|&byte| byte == b'/');
    let mut segments = segments.filter(|segment| !segment.is_empty());
    let first = segments.find(|segment| !is_preamble(segment));
    let first = first.unwrap_or_default();
    let second = || segments.clone().next().unwrap_or_default();
    let name = match first {
        // GitHub's name for this route's bucket.
        b"search" if second() == b"code" => b"code_search",
        _ => first,
    };
    let named = Digest::EMPTY.and(name);
    let owner = (OWNERS.contains(&first) && second().len() >= SNOWFLAKE)
        .then(|| str::from_utf8(second()).ok()?.parse().ok())
        .flatten();

    let start = (named.and(b" ").and(method.as_str().as_bytes()))
        .and(&owner.map_or(0, NonZeroU64::get).to_le_bytes());
    let (mut exact, mut depth, mut last) = (start, start, &[][..]);
    for segment in segments {
        (exact, depth) = (exact.and(b"/"), depth.and(b"/"));
        if !is_id(segment) {
            (exact, last) = (exact.and(segment), segment);
        }
    }
    Route {
        exact: exact.0,
        shape: depth.and(last).0,
        group: match owner {
            Some(_) => exact.0,
            None => named.and(&[method.is_safe().into()]).0,
        },
        name: named.0,
        apart: owner.is_some() || APART.contains(&name),
        owner,
    }
}

/// Whether a leading segment tells nothing of the route: `api`, a version or an id.
fn is_preamble(segment: &[u8]) -> bool {
    let version = matches!(segment, [b'v' | b'V', b'0'..=b'9', ..]);
    version || matches!(segment, b"api" | b"rest" | b"beta" | b"latest") || is_id(segment)
}

/// Numbers, dates, UUIDs and hashes, but not a word with a digit or two, such as `oauth2`.
fn is_id(segment: &[u8]) -> bool {
    let mut digits = segment.iter().filter(|byte| byte.is_ascii_digit());
    digits.next().is_some()
        && (digits.nth(1).is_some() || !segment.iter().any(u8::is_ascii_alphabetic))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(path: &str) -> Route {
        of(&Method::GET, path)
    }

    #[test]
    fn ids_and_versions_do_not_make_a_new_route() {
        let route = get("/issues/7/comments");
        for path in [
            "/issues/1234/comments/",
            "/api/v3/issues/0b7e6a52-7c1f-4d0e-9d57-3f6c1e2a9b10/comments",
            "/rest/api/2024-01/issues/cus_9s6XKzk3/comments",
        ] {
            assert_eq!(get(path), route, "{path}");
        }
        assert_ne!(get("/issues/7/labels").exact, route.exact);
        assert_ne!(get("/oauth2/token").group, get("/token").group);
    }

    #[test]
    fn names_in_a_path_keep_its_shape_and_group() {
        let (a, b) = (get("/repos/ann/x/issues"), get("/repos/bob/y/issues"));
        assert_ne!(a.exact, b.exact);
        assert_eq!((a.shape, a.group), (b.shape, b.group));
        assert_ne!(get("/repos/ann/issues").shape, a.shape);
    }

    #[test]
    fn reads_and_writes_are_different_groups() {
        assert_eq!(of(&Method::HEAD, "/items").group, get("/items").group);
        assert_ne!(of(&Method::POST, "/items").group, get("/items").group);
    }

    #[test]
    fn only_a_discord_id_owns_its_buckets() {
        let route = get("/api/v10/channels/290926798626357250/messages");
        assert_eq!(route.owner, NonZeroU64::new(290_926_798_626_357_250));
        assert_eq!(get("/channels/17/messages").owner, None);
        assert_eq!(get("/tweets/290926798626357250").owner, None);
    }

    #[test]
    fn a_name_has_the_digest_of_the_bucket_of_that_name() {
        // The published FNV-1a test vector.
        assert_eq!(get("/foobar").name, 0x8594_4171_f739_67e8);
    }
}
