//! Converts values to and from what a column holds: zstd, JSON, words and digests.

use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::error::{Result, damaged};

/// Keeps a damaged length field from exhausting memory.
const MAX_DECOMPRESSED_BYTES: u64 = 1 << 30;

pub fn compress(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 1).expect("compressing into memory cannot fail")
}

pub fn decompress(bytes: &[u8]) -> Result<Vec<u8>> {
    match zstd::zstd_safe::get_frame_content_size(bytes) {
        Ok(Some(size)) if size <= MAX_DECOMPRESSED_BYTES => {
            zstd::bulk::decompress(bytes, size as usize).map_err(damaged)
        }
        _ => Err(damaged("a compressed record has no length")),
    }
}

/// The length of the compressed record that `bytes` begin with.
pub fn compressed_length(bytes: &[u8]) -> Result<usize> {
    zstd::zstd_safe::find_frame_compressed_size(bytes).map_err(|_| damaged("a compressed record is truncated"))
}

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..20])
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored values are plain data")
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(damaged)
}

/// Parses a text column that may be NULL.
pub fn parse_optional<T: FromStr<Err: ToString>>(text: Option<String>) -> Result<Option<T>> {
    text.map(|text| text.parse().map_err(damaged)).transpose()
}
