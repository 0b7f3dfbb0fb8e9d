//! Packs a stored run with more results, as when it is uploaded in parts.
//!
//! Parts seldom share a test. The stored results then stay as they are, so a part costs only what it brings.

use portbot_model::api::{Counts, RunReport};

use super::encoding::{NewResult, ResultRow, TestManifest, append_timings};
use super::new_results::{NewResults, keep_worst};
use super::packed::PackedRun;
use super::store::Runs;
use super::timings::PackedTimings;
use crate::codec::{decompress, from_json};
use crate::error::Result;
use crate::sql::{Reader, sql};

/// A stored run that has results, still encoded.
pub struct EarlierRun {
    job: i64,
    counts: Counts,
    manifest: TestManifest,
    timings: PackedTimings,
}

impl EarlierRun {
    pub fn result_count(&self) -> usize {
        self.counts.0.values().map(|count| *count as usize).sum()
    }
}

#[derive(sqlx::FromRow)]
struct Columns {
    counts: String,
    zstd: Vec<u8>,
    usual: Option<i64>,
    data: Vec<u8>,
}

impl Reader {
    /// `None` if the job has no run, or its run has no results.
    pub async fn earlier_run(&mut self, job: i64) -> Result<Option<EarlierRun>> {
        let text = "SELECT counts, zstd, usual, data FROM runs JOIN rosters ON rosters.id = roster
            JOIN timings ON timings.job = runs.job WHERE runs.job = $1";
        let Some(Columns { counts, zstd, usual, data }) = self.optional(sql!(text, job)).await? else {
            return Ok(None);
        };
        let manifest = TestManifest::decode(&decompress(&zstd)?)?;
        Ok(Some(EarlierRun { job, counts: from_json(&counts)?, manifest, timings: PackedTimings { usual, data } }))
    }
}

impl Runs {
    /// Like [`Runs::pack_results`], for the results of `earlier` and then these.
    pub async fn pack_addition(
        &self,
        scope @ (project, _): (&str, &str),
        report: RunReport,
        earlier: EarlierRun,
        results: NewResults,
    ) -> Result<PackedRun> {
        let EarlierRun { job, counts, manifest, mut timings } = earlier;
        let mut results = results.finish(&self.names, project).await?;
        if let Some(joined) = manifest.joined(&TestManifest::of(&results)) {
            append_timings(&mut timings.data, &results);
            return Ok(PackedRun::new(report, &joined, results, Some(timings)).added_to(job, &counts));
        }
        let (rows, mut details) = self.rows(job, &manifest).await?;
        let with_detail =
            |row: ResultRow| NewResult { row, detail: details.remove(&row.test).unwrap_or_default().into() };
        results.splice(..0, rows.into_iter().map(with_detail));
        keep_worst(&mut results);
        self.pack_sorted(scope, report, results).await
    }
}
