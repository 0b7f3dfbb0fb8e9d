//! Stores a run's timings against the target's usual timings, and renews those when they go stale.

use std::collections::HashMap;

use portbot_model::Millis;

use super::encoding::{NewResult, ResultRow, UsualTimings};
use crate::error::Result;
use crate::sql::{Pool, Reader, sql};

/// A run with fewer results stores its timings in full, not as differences.
const MIN_RESULTS_FOR_USUAL_TIMINGS: usize = 500;
/// Durations drift, so usual timings are renewed at this age.
const USUAL_TIMINGS_MAX_AGE_MS: Millis = 7 * 24 * 3600 * 1000;

pub struct PackedTimings {
    /// The row of `usual_timings` that `data` is relative to. Such rows must never be deleted.
    pub usual: Option<i64>,
    pub data: Vec<u8>,
}

/// `results` must be sorted by test number.
pub async fn pack(pool: &Pool, project: &str, target: &str, results: &[NewResult]) -> Result<PackedTimings> {
    if results.len() < MIN_RESULTS_FOR_USUAL_TIMINGS {
        return Ok(PackedTimings { usual: None, data: UsualTimings::default().encode_run(results) });
    }
    let (id, usual) = usual_timings(pool, project, target, results).await?;
    Ok(PackedTimings { usual: id, data: usual.encode_run(results) })
}

/// The target's usual timings, renewed from `results` if they are old or lack a tenth of these tests.
async fn usual_timings(
    pool: &Pool,
    project: &str,
    target: &str,
    results: &[NewResult],
) -> Result<(Option<i64>, UsualTimings)> {
    let text = "SELECT id, created_at, data FROM usual_timings WHERE project = $1 AND target = $2
        ORDER BY id DESC LIMIT 1";
    let latest: Option<(i64, Millis, Vec<u8>)> = pool.read().await?.optional(sql!(text, project, target)).await?;
    let now = jiff::Timestamp::now().as_millisecond();
    let (id, is_old, mut usual) = match latest {
        Some((id, at, data)) => (Some(id), now - at > USUAL_TIMINGS_MAX_AGE_MS, UsualTimings::decode(&data)?),
        None => (None, false, UsualTimings::default()),
    };
    if !is_old && usual.count_missing(results) < results.len() / 10 {
        return Ok((id, usual));
    }
    usual.update(results);
    let text = "INSERT INTO usual_timings (project, target, created_at, data) VALUES ($1, $2, $3, $4) RETURNING id";
    let query = sql!(text, project, target, now, usual.encode());
    let mut db = pool.write().await?;
    let (id,) = db.one(query).await?;
    db.commit().await?;
    Ok((Some(id), usual))
}

/// Sets the duration and log span of each of a run's `rows`. Returns the details of its expected results, by test.
pub async fn read_into(db: &mut Reader, job: i64, rows: &mut [ResultRow]) -> Result<HashMap<i64, String>> {
    let text = "SELECT timings.data, usual_timings.data FROM timings
        LEFT JOIN usual_timings ON usual_timings.id = timings.usual WHERE job = $1";
    let (record, usual): (Vec<u8>, Option<Vec<u8>>) = db.one(sql!(text, job)).await?;
    let usual = usual.as_deref().map(UsualTimings::decode).transpose()?.unwrap_or_default();
    usual.decode_run(&record, rows)
}
