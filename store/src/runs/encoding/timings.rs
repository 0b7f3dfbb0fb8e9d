//! Each result's duration and log span.
//!
//! These change little between runs, so a run stores their differences from the target's usual timings. Its record
//! has three columns, one for each part of a [`Timing`]. A column is a length-prefixed zstd frame of signed varints, in
//! manifest order. One more frame follows, with the details of the expected results.
//!
//! Usual timings are stored as the same three columns, with an entry for every test number from 0.

use std::collections::HashMap;

use portbot_model::api::LogSpan;

use super::result::{NewResult, ResultRow};
use super::varint::{put, put_bytes, put_signed, take, take_bytes, take_signed, take_text};
use crate::codec::{compress, decompress};
use crate::error::Result;

/// The duration + 1, the log span's length + 1, and the gap since the previous test's span. Zero means absent.
type Timing = [i64; 3];

const NO_TIMING: Timing = [0; 3];

/// Indexed by test number.
#[derive(Default)]
pub struct UsualTimings(Vec<Timing>);

impl UsualTimings {
    pub fn encode(&self) -> Vec<u8> {
        encode_columns(self.0.iter().copied())
    }

    pub fn decode(mut record: &[u8]) -> Result<Self> {
        let mut timings = Vec::new();
        decode_columns(&mut record, |timing| timings.push(timing))?;
        Ok(Self(timings))
    }

    fn get(&self, test: usize) -> Timing {
        self.0.get(test).copied().unwrap_or(NO_TIMING)
    }

    /// How many of these results have a timing, but no usual one.
    pub fn count_missing(&self, results: &[NewResult]) -> usize {
        timings_of(results).filter(|(test, timing)| self.get(*test) == NO_TIMING && *timing != NO_TIMING).count()
    }

    pub fn update(&mut self, results: &[NewResult]) {
        for (test, timing) in timings_of(results) {
            self.0.resize(self.0.len().max(test + 1), NO_TIMING);
            self.0[test] = timing;
        }
    }

    /// `results` must be sorted by test number.
    pub fn encode_run(&self, results: &[NewResult]) -> Vec<u8> {
        let mut record = encode_columns(timings_of(results).map(|(test, timing)| {
            let usual = self.get(test);
            std::array::from_fn(|part| timing[part].wrapping_sub(usual[part]))
        }));
        record.extend(encode_details(results));
        record
    }

    /// Sets the duration and log span of each row. Returns the details, by test.
    pub fn decode_run(&self, mut record: &[u8], rows: &mut [ResultRow]) -> Result<HashMap<i64, String>> {
        let mut rows = rows.iter_mut();
        let mut last_end = 0_u64;
        decode_columns(&mut record, |difference| {
            let Some(row) = rows.next() else { return };
            let usual = self.get(row.test as usize);
            let [duration, length, gap] = std::array::from_fn(|part| difference[part].wrapping_add(usual[part]) as u64);
            row.duration_ms = duration.checked_sub(1).map(|duration| duration as u32);
            row.log = length.checked_sub(1).map(|length| {
                let start = last_end.wrapping_add(gap);
                last_end = start.saturating_add(length);
                LogSpan { start, end: last_end }
            });
        })?;
        decode_details(record)
    }
}

/// Each result's test number and timing.
fn timings_of(results: &[NewResult]) -> impl Iterator<Item = (usize, Timing)> {
    let mut last_end = 0;
    results.iter().map(move |NewResult { row, .. }| {
        let duration = row.duration_ms.map_or(0, |duration| i64::from(duration) + 1);
        let Some(LogSpan { start, end }) = row.log else { return (row.test as usize, [duration, 0, 0]) };
        let length = end.saturating_sub(start).saturating_add(1);
        let gap = start.wrapping_sub(last_end);
        last_end = end.max(start);
        (row.test as usize, [duration, length as i64, gap as i64])
    })
}

fn encode_columns(timings: impl Iterator<Item = Timing>) -> Vec<u8> {
    let mut columns: [Vec<u8>; 3] = Default::default();
    for timing in timings {
        for (column, number) in columns.iter_mut().zip(timing) {
            put_signed(column, number);
        }
    }
    let mut record = Vec::new();
    for column in columns {
        put_bytes(&mut record, &compress(&column));
    }
    record
}

fn decode_columns(record: &mut &[u8], mut each: impl FnMut(Timing)) -> Result<()> {
    let mut column = || decompress(take_bytes(record)?);
    let columns = [column()?, column()?, column()?];
    let [mut durations, mut lengths, mut gaps] = columns.each_ref().map(Vec::as_slice);
    while !durations.is_empty() {
        each([take_signed(&mut durations)?, take_signed(&mut lengths)?, take_signed(&mut gaps)?]);
    }
    Ok(())
}

/// An unexpected result's detail is left out, because it is stored in that result's own row.
fn encode_details(results: &[NewResult]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut previous = 0;
    for NewResult { row, detail } in results.iter().filter(|it| !it.detail.is_empty() && !it.is_unexpected()) {
        put(&mut bytes, (row.test - previous) as u64);
        put_bytes(&mut bytes, detail.as_bytes());
        previous = row.test;
    }
    compress(&bytes)
}

fn decode_details(frame: &[u8]) -> Result<HashMap<i64, String>> {
    let bytes = decompress(frame)?;
    let rest = &mut bytes.as_slice();
    let mut details = HashMap::new();
    let mut test = 0;
    while !rest.is_empty() {
        test += take(rest)? as i64;
        details.insert(test, take_text(rest)?);
    }
    Ok(details)
}
