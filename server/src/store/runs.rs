//! Runs: packing a report into a shared roster and a few findings, and reading it back whole.

use std::collections::HashMap;
use std::sync::Arc;

use portbot_model::api::{Counts, MAX_DETAIL_CHARS, MAX_NAME_CHARS, RunReport, TestResult};
use portbot_model::text::{one_line, printable, truncate};
use portbot_model::{Millis, Outcome, Status};

use super::query::{row, sql, to_json};
use super::roster::{self, Roster};
use super::{Db, JobRow, Result, Store, TestKey, compress, damaged, decompress, digest};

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
    log_index: Vec<u8>,
    findings: Vec<(i64, Outcome, String)>,
}

impl PackedRun {
    /// For a job that no worker could finish.
    pub fn infra(reason: String) -> Self {
        let (steps, tests, failures_only) = Default::default();
        let report = RunReport {
            status: Status::Infra,
            reason,
            fingerprint: String::new(),
            clean: false,
            steps,
            tests,
            failures_only,
        };
        Self::new(report, Vec::new())
    }

    fn new(mut report: RunReport, mut results: Vec<(i64, TestResult)>) -> Self {
        // Of two results for one test the worse stays, so that a pass never hides a failure.
        results.sort_by_key(|(test, result)| (*test, std::cmp::Reverse(result.outcome.severity())));
        results.dedup_by_key(|(test, _)| *test);
        let mut counts = Counts::default();
        results.iter().for_each(|(_, result)| *counts.0.entry(result.outcome).or_default() += 1);
        if counts.failures() > 0 && matches!(report.status, Status::Pass | Status::Incomplete) {
            report.status = Status::Fail;
        }
        report.reason = printable(&truncate(&report.reason, MAX_DETAIL_CHARS));
        report.fingerprint = one_line(&truncate(&report.fingerprint, MAX_DETAIL_CHARS));
        let roster = Roster::encode(&results);
        let log_index = compress(&roster::encode_log_index(&results));
        let findings = results.into_iter().filter(|(_, result)| roster::is_finding(result.outcome));
        let findings = findings.map(|(test, result)| (test, result.outcome, result.detail)).collect();
        Self { report, counts, roster_digest: digest(&roster), roster: compress(&roster), log_index, findings }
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

fn tidy_name(name: &str) -> String {
    let is_tidy = name.len() <= MAX_NAME_CHARS && name.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    if is_tidy { name.to_owned() } else { one_line(&truncate(name, MAX_NAME_CHARS)) }
}

impl Store {
    pub async fn pack_run(&self, project: &str, mut report: RunReport) -> Result<PackedRun> {
        let mut results = std::mem::take(&mut report.tests);
        let mut keys = Vec::with_capacity(results.len());
        for result in &mut results {
            result.detail = printable(&truncate(&result.detail, MAX_DETAIL_CHARS));
            let [suite, name, variant] = [&result.suite, &result.name, &result.variant].map(|part| tidy_name(part));
            keys.push(TestKey { suite, name, variant });
        }
        let numbers = self.intern_tests(project, &keys).await?;
        Ok(PackedRun::new(report, numbers.into_iter().zip(results).collect()))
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

    /// Every result of a job's run, in the order that the project first saw the tests.
    pub async fn results(&self, job: &JobRow) -> Result<Vec<TestResult>> {
        let Some(run) = &job.run else { return Ok(Vec::new()) };
        let (roster, names) = (self.roster(run.roster).await?, self.test_names(&job.project).await?);
        let mut db = self.read().await?;
        let findings = db.findings(&[job.id]).await?;
        let mut findings: HashMap<i64, Finding> = findings.into_iter().map(|finding| (finding.test, finding)).collect();
        let (index,): (Vec<u8>,) = db.one(sql!("SELECT zstd FROM log_indexes WHERE job = $1", job.id)).await?;
        let index = decompress(&index)?;
        let mut index = index.as_slice();
        let result = |(test, outcome, listed)| {
            let TestKey { suite, name, variant } =
                names.key(test).ok_or_else(|| damaged("a test has no name"))?.clone();
            let detail = String::new();
            let mut result = TestResult { suite, name, variant, outcome, detail, listed, duration_ms: None, log: None };
            roster::decode_log_entry(&mut index, &mut result)?;
            if let Some(finding) = findings.remove(&test) {
                (result.outcome, result.detail) = (finding.outcome, finding.detail);
            }
            Ok(result)
        };
        roster.iter().map(result).collect()
    }
}

impl Db {
    /// Ends a job with its one run.
    pub async fn record_run(&mut self, job: i64, lease: Option<i64>, run: PackedRun, now: Millis) -> Result<()> {
        let PackedRun { report, counts, roster_digest, roster, log_index, findings } = run;
        let text = "INSERT INTO rosters (digest, zstd) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.execute(sql!(text, &roster_digest, roster)).await?;
        let text = "INSERT INTO runs
            (job, lease, status, reason, fingerprint, clean, roster, counts, steps, failures_only, finished_at)
            VALUES ($1, $2, $3, $4, $5, $6, (SELECT id FROM rosters WHERE digest = $7), $8, $9, $10, $11)";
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
        self.execute(sql!("INSERT INTO log_indexes (job, zstd) VALUES ($1, $2)", job, log_index)).await?;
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
