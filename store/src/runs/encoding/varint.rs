//! LEB128 varints and length-prefixed bytes. `put` appends to a record, and `take` reads from its front.

use crate::error::{Result, damaged};

pub fn put(bytes: &mut Vec<u8>, number: u64) {
    leb128::write::unsigned(bytes, number).expect("writing to memory cannot fail");
}

pub fn take(bytes: &mut &[u8]) -> Result<u64> {
    leb128::read::unsigned(bytes).map_err(damaged)
}

pub fn put_signed(bytes: &mut Vec<u8>, number: i64) {
    leb128::write::signed(bytes, number).expect("writing to memory cannot fail");
}

pub fn take_signed(bytes: &mut &[u8]) -> Result<i64> {
    leb128::read::signed(bytes).map_err(damaged)
}

pub fn put_bytes(bytes: &mut Vec<u8>, part: &[u8]) {
    put(bytes, part.len() as u64);
    bytes.extend_from_slice(part);
}

pub fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = take(bytes)? as usize;
    bytes.split_off(..length).ok_or_else(|| damaged("a record is truncated"))
}

pub fn take_str<'a>(bytes: &mut &'a [u8]) -> Result<&'a str> {
    str::from_utf8(take_bytes(bytes)?).map_err(damaged)
}
