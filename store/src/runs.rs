//! Runs: packing a report into a shared roster and a few findings, and reading it back whole.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;

use portbot_model::api::{Counts, LogSpan, MAX_DETAIL_CHARS, RunReport, TestResult};
use portbot_model::text::{one_line, printable, truncate};
use portbot_model::{Millis, Outcome, Status};

use super::new_results::{NewResults, NumberedResult};
use super::query::{row, sql, to_json};
use super::roster::{self, Roster};
use super::timings::PackedTimings;
use super::{Db, JobRow, Result, Store, TestKey, TestNames, compress, damaged, decompress, digest};

/// A result that its run's roster does not foresee: a failure, a flake or an unexpected pass.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct Finding {
    pub job: i64,
    pub test: i64,
    #[sqlx(try_from = "String")]
    pub outcome: Outcome,
    pub detail: String,
}

/// A report made ready for [`Db::record_run`], so that the transaction has little left to do.
pub struct PackedRun {
    /// Without its tests.
    report: RunReport,
    counts: Counts,
    roster_digest: String,
    roster: Vec<u8>,
    /// Absent if it has no results.
    timings: Option<PackedTimings>,
    findings: Vec<(i64, Outcome, String)>,
}

impl PackedRun {
    /// For a job that no worker could finish.
    pub fn infra(reason: String) -> Self {
        Self::new(RunReport::infra(reason), Vec::new(), None)
    }

    fn new(mut report: RunReport, results: Vec<NumberedResult>, timings: Option<PackedTimings>) -> Self {
        let mut counts = Counts::default();
        results.iter().for_each(|result| *counts.0.entry(result.outcome).or_default() += 1);
        if counts.failures() > 0 && matches!(report.status, Status::Pass | Status::Incomplete) {
            report.status = Status::Fail;
        }
        report.reason = printable(&truncate(&report.reason, MAX_DETAIL_CHARS));
        report.fingerprint = one_line(&truncate(&report.fingerprint, MAX_DETAIL_CHARS));
        let roster = Roster::encode(&results);
        let findings = results.into_iter().filter(|result| roster::is_finding(result.outcome));
        let findings = findings.map(|result| (result.test, result.outcome, result.detail.into())).collect();
        Self { report, counts, roster_digest: digest(&roster), roster: compress(&roster), timings, findings }
    }

    pub fn status(&self) -> Status {
        self.report.status
    }

    pub fn reason(&self) -> &str {
        &self.report.reason
    }

    pub fn counts(&self) -> &Counts {
        &self.counts
    }
}

/// A run's results, in the order that the project first saw the tests. Names are spelt out only on demand.
#[derive(Default)]
pub struct RunResults {
    pub rows: Vec<ResultRow>,
    names: Arc<TestNames>,
    /// By test.
    details: HashMap<i64, String>,
}

#[derive(Clone, Copy)]
pub struct ResultRow {
    pub test: i64,
    pub outcome: Outcome,
    listed: bool,
    pub(super) duration_ms: Option<u32>,
    pub log: Option<LogSpan>,
}

impl RunResults {
    pub fn key(&self, row: &ResultRow) -> &TestKey {
        self.names.key(row.test).expect("the names were checked against the roster")
    }

    /// A test's rows, one for each variant that ran.
    pub fn rows_of(&self, id: &str) -> impl Iterator<Item = &ResultRow> {
        self.names.find(id).into_iter().flat_map(|test| &test.numbers).filter_map(|number| self.row(*number))
    }

    pub fn row(&self, test: i64) -> Option<&ResultRow> {
        self.rows.binary_search_by_key(&test, |row| row.test).ok().map(|place| &self.rows[place])
    }

    pub fn spell_out(&self, row: &ResultRow) -> TestResult {
        let TestKey { suite, name, variant } = self.key(row).clone();
        let ResultRow { test, outcome, listed, duration_ms, log } = *row;
        let detail = self.details.get(&test).cloned().unwrap_or_default();
        TestResult { suite, name, variant, outcome, detail, listed, duration_ms, log }
    }

    pub fn all(&self) -> Vec<TestResult> {
        self.rows.iter().map(|row| self.spell_out(row)).collect()
    }
}

impl Store {
    pub async fn pack_run(&self, scope: (&str, &str), mut report: RunReport) -> Result<PackedRun> {
        let mut results = self.new_results(scope.0).await?;
        results.extend(take(&mut report.tests).into_iter());
        self.pack_results(scope, report, results).await
    }

    /// Like [`Store::pack_run`], with the results apart from their report.
    pub async fn pack_results(&self, scope: (&str, &str), report: RunReport, results: NewResults) -> Result<PackedRun> {
        let results = self.number_results(scope.0, results).await?;
        let timings = if results.is_empty() { None } else { Some(self.pack_timings(scope, &results).await?) };
        Ok(PackedRun::new(report, results, timings))
    }

    pub async fn roster(&self, id: i64) -> Result<Arc<Roster>> {
        if let Some(roster) = self.rosters.get(id) {
            return Ok(roster);
        }
        let (bytes,): (Vec<u8>,) = self.read().await?.one(sql!("SELECT zstd FROM rosters WHERE id = $1", id)).await?;
        let roster = Arc::new(Roster::decode(&decompress(&bytes)?)?);
        self.rosters.put(id, roster.clone());
        Ok(roster)
    }

    pub async fn results(&self, job: &JobRow) -> Result<Arc<RunResults>> {
        let Some(run) = job.run.as_ref().filter(|run| !run.summary.counts.0.is_empty()) else {
            return Ok(Arc::default());
        };
        if let Some(results) = self.results.get(&job.id) {
            return Ok(results);
        }
        let (roster, names) = (self.roster(run.roster).await?, self.test_names(&job.project).await?);
        let mut db = self.read().await?;
        let mut rows = Vec::with_capacity(run.summary.counts.0.values().sum::<u32>() as usize);
        rows.extend(roster.iter().map(|(test, outcome, listed)| ResultRow {
            test,
            outcome,
            listed,
            duration_ms: None,
            log: None,
        }));
        let mut details = db.fill_in_timings(job.id, &mut rows).await?;
        if rows.last().is_some_and(|row| row.test > names.last()) {
            return Err(damaged("a test has no name"));
        }
        for Finding { test, outcome, detail, .. } in db.findings(&[job.id]).await? {
            let place =
                rows.binary_search_by_key(&test, |row| row.test).map_err(|_| damaged("a finding has no test"))?;
            rows[place].outcome = outcome;
            details.insert(test, detail);
        }
        Ok(self.results.keep(job.id, RunResults { rows, names, details }))
    }
}

impl Db {
    /// Ends a job with its one run.
    pub async fn record_run(&mut self, job: i64, lease: Option<i64>, run: PackedRun, now: Millis) -> Result<()> {
        let PackedRun { report, counts, roster_digest, roster, timings, findings } = run;
        let text = "INSERT INTO rosters (digest, zstd) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.execute(sql!(text, &roster_digest, roster)).await?;
        let text = "INSERT INTO runs
            (job, lease, status, reason, fingerprint, clean, roster, counts, steps, failures_only, finished_at, started_at)
            VALUES ($1, $2, $3, $4, $5, $6, (SELECT id FROM rosters WHERE digest = $7), $8, $9, $10, $11,
                (SELECT started_at FROM leases WHERE id = $2))";
        let RunReport { status, reason, fingerprint, clean, .. } = report;
        let (counts, steps, failures_only) = (to_json(&counts), to_json(&report.steps), to_json(&report.failures_only));
        self.execute(sql!(
            text,
            job,
            lease,
            status,
            reason,
            fingerprint,
            clean,
            roster_digest,
            counts,
            steps,
            failures_only,
            now
        ))
        .await?;
        let rows = findings.into_iter().map(|(test, outcome, detail)| row![job, test, outcome, detail]).collect();
        self.insert("INSERT INTO findings (job, test, outcome, detail)", rows, "").await?;
        if let Some(timings) = timings {
            self.add_timings(job, timings).await?;
        }
        self.execute(sql!("UPDATE jobs SET state = 'done' WHERE id = $1", job)).await.map(drop)
    }

    pub async fn findings(&mut self, jobs: &[i64]) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for jobs in jobs.chunks(500) {
            let query = sql!("SELECT * FROM findings").then_list(" WHERE job IN ", jobs.iter().copied());
            findings.extend(self.all(query).await?);
        }
        Ok(findings)
    }
}
