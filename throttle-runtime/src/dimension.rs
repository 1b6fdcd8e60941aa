//! The unit that a window counts.

use std::fmt;

/// What a window counts: `requests`, `tokens`, `input_tokens`, ...
///
/// Names are compared in lower case with `-` read as `_`, on their first 24 bytes.
///
/// ```
/// use throttle_runtime::Dimension;
///
/// assert_eq!(Dimension::new("Input-Tokens").as_str(), "input_tokens");
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub struct Dimension([u8; Self::CAPACITY]);

impl Dimension {
    /// Calls. Each call costs one unless it states otherwise.
    pub const REQUESTS: Self = Self::new("requests");
    /// The tokens of a language-model API.
    pub const TOKENS: Self = Self::new("tokens");
    /// Calls in progress: a gauge, which a call gives back when it ends.
    pub const CONCURRENT_REQUESTS: Self = Self::new("concurrent_requests");

    const CAPACITY: usize = 24;

    /// The dimension with this name. Anything but ASCII letters and digits becomes `_`, so a name
    /// from a server is safe to print.
    #[must_use]
    pub const fn new(name: &str) -> Self {
        let name = name.as_bytes();
        let mut bytes = [0; Self::CAPACITY];
        let mut i = 0;
        while i < name.len() && i < Self::CAPACITY {
            bytes[i] = if name[i].is_ascii_alphanumeric() {
                name[i].to_ascii_lowercase()
            } else {
                b'_'
            };
            i += 1;
        }
        Self(bytes)
    }

    /// The name, in its normal form.
    #[must_use]
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).map_or("", |name| name.trim_end_matches('\0'))
    }
}

impl From<&str> for Dimension {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
