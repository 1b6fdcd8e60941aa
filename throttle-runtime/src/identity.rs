//! Whose quota a call spends. An identity is a secret, so only its digest goes any further.

use std::borrow::Cow;
use std::fmt::{self, Write as _};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

#[cfg(feature = "store")]
use sha2::{Digest, Sha256};
use siphasher::sip128::SipHasher13;

/// Whose quota a call spends: usually an API key, or a tuple such as `(key, model)`.
///
/// Text, bytes and numbers that read the same are the same identity. Implement the trait for your
/// own type by passing on its parts:
///
/// ```
/// use throttle_runtime::{Identity, IdentityHasher};
///
/// struct ApiKey(String);
///
/// impl Identity for ApiKey {
///     fn feed(&self, hasher: &mut IdentityHasher) {
///         self.0.feed(hasher);
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an identity",
    label = "expected text, bytes, an integer, or a tuple of those",
    note = "pass a part of it, such as `key.as_str()`, or implement `Identity` for it"
)]
pub trait Identity {
    /// Passes each part of the identity to `hasher`.
    fn feed(&self, hasher: &mut IdentityHasher);
}

/// The digest of an identity, which is safe to show.
///
/// It stands for its identity wherever one is asked for, in the limiter that gave it, so an account
/// from [`Limiter::accounts`](crate::Limiter::accounts) can be cleared without its key.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct IdentityDigest(pub(crate) [u64; 2]);

/// Turns an [`Identity`] into its digest.
pub struct IdentityHasher {
    /// The digest of the parts so far, which is the key for the next.
    state: [u64; 2],
    /// Takes the place of `state` for a digest that other processes must agree on.
    #[cfg(feature = "store")]
    stable: Option<Box<Sha256>>,
    digested: Option<IdentityDigest>,
}

/// Random keys make digests useless outside the process, and tables safe from chosen identities.
static KEYS: LazyLock<[u64; 2]> = LazyLock::new(|| [0, 1].map(|n| RandomState::new().hash_one(n)));

impl IdentityDigest {
    /// A digest that means something only in this process.
    #[inline]
    pub(crate) fn local(identity: &impl Identity) -> Self {
        let mut hasher = IdentityHasher::new();
        identity.feed(&mut hasher);
        hasher.digested.unwrap_or(Self(hasher.state))
    }

    /// A digest that is the same in every process and release.
    #[cfg(feature = "store")]
    pub(crate) fn stable(identity: &impl Identity) -> Self {
        let mut hasher = IdentityHasher::new();
        // The prefix keeps it from matching a hash of the same key that is kept elsewhere.
        hasher.stable = Some(Box::new(Sha256::new_with_prefix("throttle identity")));
        identity.feed(&mut hasher);
        (hasher.digested).unwrap_or_else(|| Self::cut(*hasher.stable.unwrap_or_default()))
    }

    /// The first 128 bits of a hash.
    #[cfg(feature = "store")]
    pub(crate) fn cut(hash: Sha256) -> Self {
        let bytes = hash.finalize();
        let (words, _) = bytes.as_chunks();
        Self([words[0], words[1]].map(u64::from_be_bytes))
    }
}

impl IdentityHasher {
    #[inline]
    fn new() -> Self {
        Self {
            state: *KEYS,
            #[cfg(feature = "store")]
            stable: None,
            digested: None,
        }
    }

    /// Parts stay apart: `("ab", "c")` is not `("a", "bc")`.
    #[inline]
    fn part(&mut self, bytes: &[u8]) {
        #[cfg(feature = "store")]
        if let Some(hash) = &mut self.stable {
            hash.update((bytes.len() as u64).to_be_bytes());
            return hash.update(bytes);
        }
        let hash = SipHasher13::new_with_keys(self.state[0], self.state[1]).hash(bytes);
        self.state = [hash.h1, hash.h2];
    }
}

impl Identity for IdentityDigest {
    fn feed(&self, hasher: &mut IdentityHasher) {
        hasher.digested = Some(*self);
    }
}

macro_rules! by_bytes {
    ($($type:ty),*) => {$(
        impl Identity for $type {
            #[inline]
            fn feed(&self, hasher: &mut IdentityHasher) {
                hasher.part(self.as_ref());
            }
        }
    )*};
}
by_bytes!(str, String, [u8], Vec<u8>, http::HeaderValue);

impl<const N: usize> Identity for [u8; N] {
    fn feed(&self, hasher: &mut IdentityHasher) {
        hasher.part(self);
    }
}

macro_rules! by_text {
    ($($type:ty),*) => {$(
        impl Identity for $type {
            #[inline]
            fn feed(&self, hasher: &mut IdentityHasher) {
                // The longest is an IPv6 address, at 45 bytes.
                let mut text = arrayvec::ArrayString::<48>::new();
                let _ = write!(text, "{self}");
                hasher.part(text.as_bytes());
            }
        }
    )*};
}
by_text!(
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
);
by_text!(bool, char, std::net::IpAddr);

macro_rules! by_target {
    ($($type:ty),*) => {$(
        impl<T: Identity + ?Sized> Identity for $type {
            #[inline]
            fn feed(&self, hasher: &mut IdentityHasher) {
                (**self).feed(hasher);
            }
        }
    )*};
}
by_target!(&T, &mut T, Box<T>, Rc<T>, Arc<T>);

impl<T: Identity + ToOwned + ?Sized> Identity for Cow<'_, T> {
    fn feed(&self, hasher: &mut IdentityHasher) {
        (**self).feed(hasher);
    }
}

/// `Some(key)` is the same identity as `key`, and `None` the same as an empty one.
impl<T: Identity> Identity for Option<T> {
    fn feed(&self, hasher: &mut IdentityHasher) {
        match self {
            Some(identity) => identity.feed(hasher),
            None => hasher.part(&[]),
        }
    }
}

macro_rules! by_fields {
    ($(($($name:ident $index:tt),+))*) => {$(
        impl<$($name: Identity),+> Identity for ($($name,)+) {
            #[inline]
            fn feed(&self, hasher: &mut IdentityHasher) {
                $(self.$index.feed(hasher);)+
            }
        }
    )*};
}
by_fields!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));

/// 32 hexadecimal digits.
impl fmt::Display for IdentityDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}{:016x}", self.0[0], self.0[1])
    }
}

impl fmt::Debug for IdentityDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for IdentityHasher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IdentityHasher").finish_non_exhaustive()
    }
}
