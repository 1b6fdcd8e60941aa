//! Single values in headers.

use crate::reading::Bucket;

/// The digest of a server's name for a bucket. FNV-1a, because stores keep it.
pub(super) fn bucket(name: &[u8]) -> Bucket {
    let digest = name.iter().fold(0xcbf2_9ce4_8422_2325, |digest, &byte| {
        (digest ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    Bucket::new(digest).unwrap_or(Bucket::MIN)
}
