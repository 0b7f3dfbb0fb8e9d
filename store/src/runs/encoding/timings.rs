//! Each result's duration and log span.
//!
//! These change little between runs, so a run stores their differences from the target's usual timings. Its record
//! has three columns, one for each part of a [`Timing`]. A column is a length-prefixed zstd frame of signed varints, in
//! manifest order. One more frame follows, with the details of the expected results.
//!
//! The results that later uploads added come after that. Each upload has a length-prefixed manifest of its own tests, and
//! a length-prefixed record of them, which is relative to no usual timings.
//!
//! Usual timings are stored as the same three columns, and a fourth with each test's number minus the previous test's.
//! Without the fourth, there is an entry for every test number from 0.

use std::collections::HashMap;

use portbot_model::api::LogSpan;

use super::manifest::TestManifest;
use super::result::{NewResult, ResultRow};
use super::varint::{put, put_bytes, put_signed, take, take_bytes, take_signed, take_str};
use crate::codec::{compress, compressed_length, decompress};
use crate::error::{Result, damaged};

/// Past this many, and twice the size of a run, the usual timings of the tests that the run lacks are dropped.
const MIN_KEPT_TIMINGS: usize = 100_000;

/// The duration + 1, the log span's length + 1, and the gap since the previous test's span. Zero means absent.
type Timing = [i64; 3];

const NO_TIMING: Timing = [0; 3];

/// Sorted by test number.
#[derive(Default)]
pub struct UsualTimings(Vec<(i64, Timing)>);

impl UsualTimings {
    pub fn encode(&self) -> Vec<u8> {
        let mut steps = Vec::new();
        let mut previous = 0;
        for (test, _) in &self.0 {
            put(&mut steps, (test - previous) as u64);
            previous = *test;
        }
        [encode_columns(self.0.iter().map(|(_, timing)| *timing)), compress(&steps)].concat()
    }

    pub fn decode(mut record: &[u8]) -> Result<Self> {
        let mut timings = Vec::new();
        decode_columns(&mut record, |timing| timings.push((timings.len() as i64, timing)))?;
        if !record.is_empty() {
            let steps = decompress(record)?;
            let steps = &mut steps.as_slice();
            let mut previous = 0;
            for (test, _) in &mut timings {
                previous += take(steps)? as i64;
                *test = previous;
            }
        }
        timings.retain(|(_, timing)| *timing != NO_TIMING);
        Ok(Self(timings))
    }

    /// Looks up tests, which must come in order.
    fn cursor(&self) -> impl FnMut(i64) -> Timing {
        let mut rest = self.0.iter().peekable();
        move |test| {
            while rest.next_if(|(other, _)| *other < test).is_some() {}
            rest.next_if(|(other, _)| *other == test).map_or(NO_TIMING, |(_, timing)| *timing)
        }
    }

    /// How many of these results have a timing, but no usual one.
    pub fn count_missing(&self, results: &[NewResult]) -> usize {
        let mut usual = self.cursor();
        timings_of(results).filter(|(test, timing)| usual(*test) == NO_TIMING && *timing != NO_TIMING).count()
    }

    pub fn update(&mut self, results: &[NewResult]) {
        self.0.retain(|(test, _)| results.binary_search_by_key(test, |result| result.row.test).is_err());
        if self.0.len() > MIN_KEPT_TIMINGS.max(2 * results.len()) {
            self.0.clear();
        }
        self.0.extend(timings_of(results));
        self.0.sort_unstable_by_key(|(test, _)| *test);
    }

    /// `results` must be sorted by test number.
    pub fn encode_run(&self, results: &[NewResult]) -> Vec<u8> {
        let mut usual = self.cursor();
        let mut record = encode_columns(timings_of(results).map(|(test, timing)| {
            let usual = usual(test);
            std::array::from_fn(|part| timing[part].wrapping_sub(usual[part]))
        }));
        record.extend(encode_details(results));
        record
    }

    /// Sets the duration and log span of each row. Returns the details, by test.
    pub fn decode_run(&self, record: &[u8], rows: &mut [ResultRow]) -> Result<HashMap<i64, String>> {
        let (first, mut appended) = split_first(record)?;
        let mut details = HashMap::new();
        let mut is_appended = vec![false; rows.len()];
        while !appended.is_empty() {
            let manifest = TestManifest::decode(&decompress(take_bytes(&mut appended)?)?)?;
            let places = manifest.iter().map(|(test, ..)| rows.binary_search_by_key(&test, |row| row.test).ok());
            let places: Option<Vec<usize>> = places.collect();
            let places = places.ok_or_else(|| damaged("a timing's test is not in its run's manifest"))?;
            places.iter().for_each(|place| is_appended[*place] = true);
            details.extend(Self::default().decode_rows(take_bytes(&mut appended)?, rows, places.into_iter())?);
        }
        let places = (0..rows.len()).filter(|place| !is_appended[*place]);
        details.extend(self.decode_rows(first, rows, places)?);
        Ok(details)
    }

    fn decode_rows(
        &self,
        mut record: &[u8],
        rows: &mut [ResultRow],
        mut places: impl Iterator<Item = usize>,
    ) -> Result<HashMap<i64, String>> {
        let mut usual = self.cursor();
        let mut last_end = 0_u64;
        decode_columns(&mut record, |difference| {
            let Some(place) = places.next() else { return };
            let row = &mut rows[place];
            let usual = usual(row.test);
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

/// Adds to a run's record the results of tests that it does not have. They must be sorted by number.
pub fn append_timings(record: &mut Vec<u8>, results: &[NewResult]) {
    put_bytes(record, &compress(&TestManifest::of(results).encode()));
    put_bytes(record, &UsualTimings::default().encode_run(results));
}

/// Splits a run's record from what has been appended to it.
fn split_first(record: &[u8]) -> Result<(&[u8], &[u8])> {
    let mut details = record;
    for _ in NO_TIMING {
        take_bytes(&mut details)?;
    }
    Ok(record.split_at(record.len() - details.len() + compressed_length(details)?))
}

/// Each result's test number and timing.
fn timings_of(results: &[NewResult]) -> impl Iterator<Item = (i64, Timing)> {
    let mut last_end = 0;
    results.iter().map(move |NewResult { row, .. }| {
        let duration = row.duration_ms.map_or(0, |duration| i64::from(duration) + 1);
        let Some(LogSpan { start, end }) = row.log else { return (row.test, [duration, 0, 0]) };
        let length = end.saturating_sub(start).saturating_add(1);
        let gap = start.wrapping_sub(last_end);
        last_end = end.max(start);
        (row.test, [duration, length as i64, gap as i64])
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
        details.insert(test, take_str(rest)?.to_owned());
    }
    Ok(details)
}
