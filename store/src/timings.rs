//! Each result's duration and place in the log, which would be most of a run's size if they were kept as they come.
//!
//! They hardly change from run to run, so a run keeps its difference from a target's usual timings. A record is
//! a zstd frame for each part of a [`Timing`], holding signed LEB128 numbers in roster order, and one for the details
//! of the results that are no findings. The usual timings are the same, but hold every test number from 0.

use std::collections::HashMap;

use portbot_model::Millis;
use portbot_model::api::LogSpan;

use super::new_results::NumberedResult;
use super::numbers::{put, put_bytes, put_signed, take, take_bytes, take_signed, take_text};
use super::query::sql;
use super::{Db, Result, ResultRow, Store, compress, decompress, roster};

/// Fewer results than this are not worth usual timings.
const FEWEST_TESTS: usize = 500;
/// Durations drift, so the usual ones are taken again this often.
const USUAL_LIFETIME_MS: Millis = 7 * 24 * 3600 * 1000;

/// The duration + 1, the length in the log + 1, and the distance from the end of the test before. Zero is "absent".
type Timing = [i64; 3];

pub(super) struct PackedTimings {
    usual: Option<i64>,
    data: Vec<u8>,
}

fn timings_of(results: &[NumberedResult]) -> impl Iterator<Item = (usize, Timing)> {
    results.iter().scan(0, |last_end, result| {
        let duration = result.duration_ms.map_or(0, |duration| i64::from(duration) + 1);
        let Some(LogSpan { start, end }) = result.log else { return Some((result.test as usize, [duration, 0, 0])) };
        let gap = start.wrapping_sub(std::mem::replace(last_end, end.max(start)));
        Some((result.test as usize, [duration, end.saturating_sub(start).saturating_add(1) as i64, gap as i64]))
    })
}

fn encode(timings: impl Iterator<Item = Timing>) -> Vec<u8> {
    let mut columns: [Vec<u8>; 3] = Default::default();
    for timing in timings {
        columns.iter_mut().zip(timing).for_each(|(column, number)| put_signed(column, number));
    }
    let mut record = Vec::new();
    columns.iter().for_each(|column| put_bytes(&mut record, &compress(column)));
    record
}

fn decode(record: &mut &[u8], mut each: impl FnMut(Timing)) -> Result<()> {
    let mut column = || decompress(take_bytes(record)?);
    let columns = [column()?, column()?, column()?];
    let [mut durations, mut lengths, mut gaps] = columns.each_ref().map(Vec::as_slice);
    while !durations.is_empty() {
        each([take_signed(&mut durations)?, take_signed(&mut lengths)?, take_signed(&mut gaps)?]);
    }
    Ok(())
}

/// `tests` is about how many it holds.
fn decode_usual(record: Option<&[u8]>, tests: usize) -> Result<Vec<Timing>> {
    let Some(mut record) = record else { return Ok(Vec::new()) };
    let mut usual = Vec::with_capacity(tests + tests / 4);
    decode(&mut record, |timing| usual.push(timing))?;
    Ok(usual)
}

fn usual_for(usual: &[Timing], test: usize) -> Timing {
    usual.get(test).copied().unwrap_or_default()
}

impl Store {
    /// `results` must be in order of number.
    pub(super) async fn pack_timings(&self, scope: (&str, &str), results: &[NumberedResult]) -> Result<PackedTimings> {
        let usual = if results.len() < FEWEST_TESTS { None } else { self.usual_timings(scope, results).await? };
        let (id, usual) = usual.map_or((None, Vec::new()), |(id, usual)| (Some(id), usual));
        let mut data = encode(timings_of(results).map(|(test, timing)| {
            let usual = usual_for(&usual, test);
            std::array::from_fn(|part| timing[part].wrapping_sub(usual[part]))
        }));
        let (mut details, mut last) = (Vec::new(), 0);
        let explained = results.iter().filter(|it| !it.detail.is_empty() && !roster::is_finding(it.outcome));
        for result in explained {
            put(&mut details, (result.test - std::mem::replace(&mut last, result.test)) as u64);
            put_bytes(&mut details, result.detail.as_bytes());
        }
        data.extend(compress(&details));
        Ok(PackedTimings { usual: id, data })
    }

    /// The target's, brought up to date with `results` if they are old or lack many of these tests.
    async fn usual_timings(
        &self,
        (project, target): (&str, &str),
        results: &[NumberedResult],
    ) -> Result<Option<(i64, Vec<Timing>)>> {
        let text = "SELECT id, created_at, data FROM usual_timings WHERE project = $1 AND target = $2
            ORDER BY id DESC LIMIT 1";
        let latest: Option<(i64, Millis, Vec<u8>)> = self.read().await?.optional(sql!(text, project, target)).await?;
        let mut usual = decode_usual(latest.as_ref().map(|(.., data)| data.as_slice()), results.len())?;
        let is_new = |(test, timing): &(usize, Timing)| usual_for(&usual, *test) == [0; 3] && *timing != [0; 3];
        let is_old = latest.as_ref().is_some_and(|(_, at, _)| crate::now() - at > USUAL_LIFETIME_MS);
        if !is_old && timings_of(results).filter(is_new).count() < results.len() / 10 {
            return Ok(latest.map(|(id, ..)| (id, usual)));
        }
        for (test, timing) in timings_of(results) {
            usual.resize(usual.len().max(test + 1), [0; 3]);
            usual[test] = timing;
        }
        let text = "INSERT INTO usual_timings (project, target, created_at, data) VALUES ($1, $2, $3, $4) RETURNING id";
        let query = sql!(text, project, target, crate::now(), encode(usual.iter().copied()));
        let mut db = self.write().await?;
        let (id,) = db.one(query).await?;
        db.commit().await?;
        Ok(Some((id, usual)))
    }
}

impl Db {
    pub(super) async fn add_timings(&mut self, job: i64, PackedTimings { usual, data }: PackedTimings) -> Result<()> {
        self.execute(sql!("INSERT INTO timings (job, usual, data) VALUES ($1, $2, $3)", job, usual, data))
            .await
            .map(drop)
    }

    /// Gives `rows`, which are those of the run's roster, their durations and places. The details are by test.
    pub(super) async fn fill_in_timings(&mut self, job: i64, rows: &mut [ResultRow]) -> Result<HashMap<i64, String>> {
        let text = "SELECT timings.data, usual_timings.data FROM timings
            LEFT JOIN usual_timings ON usual_timings.id = timings.usual WHERE job = $1";
        let (record, usual): (Vec<u8>, Option<Vec<u8>>) = self.one(sql!(text, job)).await?;
        let usual = decode_usual(usual.as_deref(), rows.len())?;
        let (mut record, mut rows, mut last_end) = (record.as_slice(), rows.iter_mut(), 0_u64);
        decode(&mut record, |difference| {
            let Some(row) = rows.next() else { return };
            let usual = usual_for(&usual, row.test as usize);
            let [duration, length, gap] = std::array::from_fn(|part| difference[part].wrapping_add(usual[part]) as u64);
            row.duration_ms = duration.checked_sub(1).map(|duration| duration as u32);
            row.log = length.checked_sub(1).map(|length| {
                let start = last_end.wrapping_add(gap);
                last_end = start.saturating_add(length);
                LogSpan { start, end: last_end }
            });
        })?;
        let (explained, mut details, mut test) = (decompress(record)?, HashMap::new(), 0);
        let rest = &mut explained.as_slice();
        while !rest.is_empty() {
            test += take(rest)? as i64;
            details.insert(test, take_text(rest)?);
        }
        Ok(details)
    }
}
