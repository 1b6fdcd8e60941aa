//! Where accounts are kept so that processes can share them.
//!
//! [`LimiterBuilder::store`](crate::LimiterBuilder::store) takes the URL of a built-in store. This
//! module is for writing a [`Store`] of your own, or for wrapping a built-in one.

pub(crate) mod format;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;
mod url;

use std::time::{Duration, SystemTime};

use self::url::Location;
use crate::{ConfigError, StoreError};

/// A map from keys to opaque bytes that expire, which several processes can update atomically.
///
/// The limiter calls it on threads of its own, several at once, so methods may block. Each should
/// give up after its `timeout`: callers are released by then anyway, but the thread is not. Neither
/// keys nor bytes hold an identity. Errors are logged, so they must hold no password.
///
/// ```
/// use std::collections::HashMap;
/// use std::sync::Mutex;
/// use std::time::{Duration, SystemTime};
/// use throttle_runtime::store::{Change, Page, Store};
/// use throttle_runtime::{Limiter, StoreError};
///
/// #[derive(Default)]
/// struct Map(Mutex<HashMap<String, (Vec<u8>, SystemTime)>>);
///
/// impl Store for Map {
///     fn update(&self, key: &str, _: Duration, change: &mut Change) -> Result<(), StoreError> {
///         let mut map = self.0.lock().map_err(StoreError::new)?;
///         let now = SystemTime::now();
///         map.retain(|_, (_, expiry)| *expiry > now);
///         if let Some(put) = change(map.get(key).map(|(bytes, _)| &bytes[..]), now) {
///             map.insert(key.to_owned(), (put.bytes, now + put.time_to_live));
///         }
///         Ok(())
///     }
///
///     fn list(&self, _: Duration, page: &mut Page) -> Result<(), StoreError> {
///         let map = self.0.lock().map_err(StoreError::new)?;
///         page(map.values().map(|(bytes, _)| bytes.clone()).collect(), SystemTime::now());
///         Ok(())
///     }
/// }
///
/// let limiter = Limiter::builder().custom_store(Map::default()).build()?;
/// limiter.set_limit("example", "my-api-key", "5/1m").wait()?;
/// assert_eq!(limiter.accounts().wait()?[0].windows[0].remaining, 5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Store: Send + Sync + 'static {
    /// Calls `change` with what is stored under `key` and the store's own time, and stores its
    /// answer, with no other update of that key in between. A key is 32 hexadecimal digits.
    ///
    /// A store that compares and sets calls `change` again after each conflict, or when it does not
    /// know whether a write arrived. `Ok` means that the last answer took effect.
    ///
    /// # Errors
    ///
    /// If the store failed. The write may or may not have happened.
    fn update(&self, key: &str, timeout: Duration, change: &mut Change) -> Result<(), StoreError>;

    /// Passes every stored value to `page`, in any order and any number of pages. The timeout
    /// starts anew with each page, which may be empty. Repeated and expired values do no harm.
    ///
    /// # Errors
    ///
    /// If the store failed.
    fn list(&self, timeout: Duration, page: &mut Page) -> Result<(), StoreError>;
}

/// Takes the stored bytes, if any, and the store's time. Answers `None` to leave them as they are.
pub type Change<'a> = dyn FnMut(Option<&[u8]>, SystemTime) -> Option<Put> + 'a;

/// Takes some stored values and the store's time.
pub type Page<'a> = dyn FnMut(Vec<Vec<u8>>, SystemTime) + 'a;

/// A value to store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Put {
    /// The new value.
    pub bytes: Vec<u8>,
    /// How long it must be kept. At least a second.
    pub time_to_live: Duration,
}

/// Opens the built-in store at a URL, and creates its SQLite database if there is none. Redis is
/// not contacted until it is used.
///
/// # Errors
///
/// If the URL is bad, its feature is off, or the file cannot be used as a store.
pub fn open(url: &str) -> Result<Box<dyn Store>, ConfigError> {
    open_at(url, true)
}

/// As [`open`], but never creates a database, so that a mistyped path is noticed.
///
/// # Errors
///
/// As for [`open`], or if there is no store at the path.
pub fn open_existing(url: &str) -> Result<Box<dyn Store>, ConfigError> {
    open_at(url, false)
}

#[cfg_attr(not(feature = "sqlite"), expect(unused_variables))]
fn open_at(url: &str, create: bool) -> Result<Box<dyn Store>, ConfigError> {
    match Location::parse(url)? {
        #[cfg(feature = "sqlite")]
        Location::Sqlite(path) => Ok(Box::new(sqlite::Sqlite::open(path, create)?)),
        #[cfg(feature = "redis")]
        Location::Redis(nodes) => Ok(Box::new(redis::Redis::new(&nodes)?)),
        #[cfg(not(all(feature = "sqlite", feature = "redis")))]
        other => Err(ConfigError::new(format!(
            "this store needs the `{0}` feature: add `features = [\"{0}\"]` to throttle-runtime \
             in Cargo.toml",
            match other {
                Location::Sqlite(_) => "sqlite",
                Location::Redis(_) => "redis",
            }
        ))),
    }
}

impl<S: Store + ?Sized> Store for Box<S> {
    fn update(&self, key: &str, timeout: Duration, change: &mut Change) -> Result<(), StoreError> {
        (**self).update(key, timeout, change)
    }

    fn list(&self, timeout: Duration, page: &mut Page) -> Result<(), StoreError> {
        (**self).list(timeout, page)
    }
}
