//! The stored bytes: a magic number, the format's version, a checksum, and a postcard body.

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Postcard does not name its fields, so any change to a stored type needs a new version.
pub(crate) const VERSION: u16 = 1;
const MAGIC: [u8; 4] = *b"THRL";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unreadable {
    Corrupt,
    Newer(u16),
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    let body = postcard::to_stdvec(value).expect("stored types are plain data");
    let checksum = crc32fast::hash(&body).to_be_bytes();
    [&MAGIC[..], &VERSION.to_be_bytes(), &checksum, &body].concat()
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    let (version, rest) = (bytes.strip_prefix(&MAGIC))
        .and_then(<[u8]>::split_first_chunk)
        .ok_or(Unreadable::Corrupt)?;
    match (u16::from_be_bytes(*version), rest.split_first_chunk()) {
        (version, _) if version > VERSION => Err(Unreadable::Newer(version)),
        (VERSION, Some((checksum, body))) if *checksum == crc32fast::hash(body).to_be_bytes() => {
            postcard::from_bytes(body).map_err(|_| Unreadable::Corrupt)
        }
        _ => Err(Unreadable::Corrupt),
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Corrupt => f.write_str("a stored account is corrupt"),
            Self::Newer(version) => write!(
                f,
                "a stored account has the newer format {version}, and this program reads format \
                 {VERSION}; upgrade throttle-runtime, or use another store"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_flipped_bit_or_cut_goes_unnoticed() {
        let bytes = encode(&("scope", 7_u64));
        assert_eq!(decode(&bytes), Ok(("scope".to_owned(), 7_u64)));
        for bit in 0..bytes.len() * 8 {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(decode::<(String, u64)>(&damaged).is_err());
            assert!(decode::<(String, u64)>(&bytes[..bit / 8]).is_err());
        }
    }
}
