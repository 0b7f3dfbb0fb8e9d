//! Saves a ledger as bytes, with all that the fold needs to go on from there.
//!
//! The bytes are a cache: whatever cannot be loaded is read from git again.

use crate::hash::digest;
use crate::ledger::Ledger;

/// Keeps a damaged length field from exhausting memory.
const MAX_BYTES: u64 = 4 << 30;

/// A ledger's indexes hold digests, which are of no use to a build that hashes differently.
fn hash_function() -> u64 {
    digest(("a text that is longer than sixteen bytes", 1_u32, [1_usize]))
}

impl Ledger {
    pub fn save(&self) -> Vec<u8> {
        let encoded = postcard::to_allocvec(&(hash_function(), self)).expect("a ledger is plain data");
        let compress = || {
            let mut compressor = zstd::bulk::Compressor::new(1)?;
            compressor.include_checksum(true)?;
            compressor.compress(&encoded)
        };
        compress().expect("compressing into memory cannot fail")
    }

    /// The ledger as it was saved, under the settings and rules of that time. [`Ledger::digest`] tells them apart.
    ///
    /// `None` if the bytes are damaged, or from a version that lays them out differently.
    pub fn load(saved: &[u8]) -> Option<Self> {
        let size = zstd::zstd_safe::get_frame_content_size(saved).ok()?.filter(|&size| size <= MAX_BYTES)?;
        let encoded = zstd::bulk::decompress(saved, size.try_into().ok()?).ok()?;
        let ((hashed_by, ledger), rest): ((u64, Self), _) = postcard::take_from_bytes(&encoded).ok()?;
        (hashed_by == hash_function() && rest.is_empty()).then_some(ledger)
    }
}
