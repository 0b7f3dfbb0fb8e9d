//! Runs that are uploaded: what has come so far, and handing a run's log from one job to the next.

use std::collections::{BTreeMap, BTreeSet};

use portbot_model::api::{LogSpan, ReportLabel};
use portbot_model::{Millis, Sha};
use serde::{Deserialize, Serialize};

use super::query::{Query, from_json, sql, to_json};
use super::{Db, JobRow, Result};

/// Uploads with one key add up to one run.
#[derive(Debug, Clone, Copy)]
pub struct UploadKey<'a> {
    pub project: &'a str,
    pub target: &'a str,
    pub sha: Sha,
    pub attempt: &'a str,
}

/// What the uploads for one run have brought, apart from results.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Received {
    /// A digest of each report.
    pub reports: BTreeSet<String>,
    pub parts: BTreeSet<u32>,
    /// Zero unless an upload has said how many there are.
    pub parts_expected: u32,
    /// Why the first incomplete report is so.
    pub flaw: Option<String>,
    pub build_error: Option<String>,
    pub fingerprint: String,
    pub failures_only: BTreeSet<String>,
    pub log_bytes: u64,
    /// Those that added something, in order.
    #[serde(default)]
    pub uploads: Vec<KeptUpload>,
}

/// Enough of one upload to read it again from the log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptUpload {
    pub part: Option<u32>,
    /// It came for an earlier attempt, and stands in until its part comes for this one.
    pub is_inherited: bool,
    pub has_build_error: bool,
    pub reports: Vec<KeptReport>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptReport {
    /// With its suite always given.
    pub label: ReportLabel,
    pub log: LogSpan,
    pub tests_counted: Option<u32>,
}

impl Received {
    /// For each suite, how many uploads had a report of it.
    pub fn uploads_by_suite(&self) -> BTreeMap<&str, u32> {
        let mut counts = BTreeMap::new();
        for upload in &self.uploads {
            let suites = BTreeSet::from_iter(upload.reports.iter().filter_map(|report| report.label.suite.as_deref()));
            suites.into_iter().for_each(|suite| *counts.entry(suite).or_default() += 1);
        }
        counts
    }

    /// How many tests of a suite ran, by the count of reports that name failures only.
    pub fn tests_counted(&self, suite: &str) -> Option<u32> {
        let reports = self.uploads.iter().flat_map(|upload| &upload.reports);
        let own = reports.filter(|report| report.label.suite.as_deref() == Some(suite));
        own.filter_map(|report| report.tests_counted).reduce(u32::saturating_add)
    }
}

/// The start of an uploaded job's key.
const UPLOAD_KEY_PREFIX: &str = "upload ";

impl JobRow {
    pub fn is_upload(&self) -> bool {
        self.key.starts_with(UPLOAD_KEY_PREFIX)
    }
}

impl Db {
    /// The job that holds the run so far.
    pub async fn upload(&mut self, key: UploadKey<'_>) -> Result<Option<(i64, Received)>> {
        let text = "SELECT job, received FROM uploads WHERE project = $1 AND target = $2 AND sha = $3 AND attempt = $4";
        self.with_received(sql!(text, key.project, key.target, key.sha, key.attempt)).await
    }

    /// The lease that holds the log of this attempt, or else of the one that was last added to, and what has come.
    pub async fn nearest_attempt(&mut self, key: UploadKey<'_>) -> Result<Option<(i64, Received)>> {
        let text = "SELECT leases.id, received FROM uploads JOIN leases ON leases.job = uploads.job
            WHERE project = $1 AND target = $2 AND sha = $3 ORDER BY attempt = $4 DESC, uploads.job DESC LIMIT 1";
        self.with_received(sql!(text, key.project, key.target, key.sha, key.attempt)).await
    }

    /// What has come for a job. That is nothing unless it holds an uploaded run.
    pub async fn received(&mut self, job: &JobRow) -> Result<Received> {
        let text = "SELECT job, received FROM uploads WHERE project = $1 AND target = $2 AND sha = $3 AND job = $4";
        let found = self.with_received(sql!(text, &job.project, &job.target, job.sha, job.id)).await?;
        Ok(found.map(|(_, received)| received).unwrap_or_default())
    }

    async fn with_received(&mut self, query: Query) -> Result<Option<(i64, Received)>> {
        let found = self.optional::<(i64, String)>(query).await?;
        found.map(|(id, received)| Ok((id, from_json(&received)?))).transpose()
    }

    /// Adds a job that no worker will be handed, for the caller to settle in this transaction.
    pub async fn add_upload(
        &mut self,
        key: UploadKey<'_>,
        (landing, job_key): (u32, &str),
        received: &Received,
        now: Millis,
    ) -> Result<i64> {
        let text = "INSERT INTO jobs (project, target, key, sha, landing, purpose, options, whole, priority, state, created_at)
            VALUES ($1, $2, $3, $4, $5, 'history', '{}', TRUE, 0, 'running', $6) RETURNING id";
        let job_key = format!("{UPLOAD_KEY_PREFIX}{job_key}");
        let (job,): (i64,) = self.one(sql!(text, key.project, key.target, job_key, key.sha, landing, now)).await?;
        let text = "INSERT INTO uploads (project, target, sha, attempt, job, received) VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (project, target, sha, attempt) DO UPDATE SET job = excluded.job, received = excluded.received";
        self.execute(sql!(text, key.project, key.target, key.sha, key.attempt, job, to_json(received))).await?;
        Ok(job)
    }

    /// Logs belong to leases, so an upload gets one that has ended.
    pub async fn add_upload_lease(&mut self, job: i64, uploader: &str, token: i64, now: Millis) -> Result<i64> {
        let text = "INSERT INTO leases (job, worker, token, request_key, started_at, expires_at, ended_at, ending)
            VALUES ($1, $2, $3, $4, $5, $5, $5, 'finished') RETURNING id";
        let request_key = format!("{UPLOAD_KEY_PREFIX}{job}");
        Ok(self.one::<(i64,)>(sql!(text, job, uploader, token, request_key, now)).await?.0)
    }

    /// Cancels an uploaded job and drops its run, all of which `successor` holds. Gives the lease that it hands on.
    pub async fn supersede_upload(&mut self, job: i64, successor: i64, now: Millis) -> Result<i64> {
        for text in [
            "DELETE FROM findings WHERE job = $1",
            "DELETE FROM timings WHERE job = $1",
            "DELETE FROM runs WHERE job = $1",
            "UPDATE jobs SET state = 'cancelled', whole = FALSE WHERE id = $1",
        ] {
            self.execute(sql!(text, job)).await?;
        }
        let text = "UPDATE leases SET job = $2, ended_at = $3 WHERE job = $1 RETURNING id";
        Ok(self.one::<(i64,)>(sql!(text, job, successor, now)).await?.0)
    }
}
