//! Runs that a team's own CI uploads, perhaps in several parts.
//!
//! Each upload makes a new job whose run has all the results so far. That job supersedes the previous one, and takes
//! over its log.

use std::collections::{BTreeMap, BTreeSet};

use portbot_model::api::{LogSpan, ReportLabel};
use portbot_model::{Millis, Sha};
use serde::{Deserialize, Serialize};

use super::packed::PackedRun;
use crate::codec::{from_json, to_json};
use crate::error::Result;
use crate::queue::{JobRow, UPLOAD_KEY_PREFIX};
use crate::sql::{Query, Reader, Transaction, sql};

/// Uploads with the same key are merged into one run.
#[derive(Debug, Clone, Copy)]
pub struct UploadKey<'a> {
    pub project: &'a str,
    pub target: &'a str,
    pub sha: Sha,
    pub attempt: &'a str,
}

/// What the uploads for one run have contained so far, apart from results.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Received {
    /// A digest of each report.
    pub reports: BTreeSet<String>,
    pub parts: BTreeSet<u32>,
    /// The total number of parts, or 0 if no upload has declared it.
    pub parts_expected: u32,
    /// What was wrong with the first incomplete report.
    #[serde(rename = "flaw")]
    pub incomplete_reason: Option<String>,
    pub build_error: Option<String>,
    pub fingerprint: String,
    pub failures_only: BTreeSet<String>,
    pub log_bytes: u64,
    /// The uploads that added something, in order.
    #[serde(default)]
    pub uploads: Vec<StoredUpload>,
}

/// Describes one upload, so that its reports can be parsed again from the run's log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredUpload {
    pub part: Option<u32>,
    /// Whether the upload came from an earlier attempt. It counts until this attempt uploads the same part.
    pub is_inherited: bool,
    pub has_build_error: bool,
    pub reports: Vec<StoredReport>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredReport {
    /// Its `suite` is always set.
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

    /// How many tests of a suite ran, according to the totals in reports that list only failures.
    pub fn tests_counted(&self, suite: &str) -> Option<u32> {
        let reports = self.uploads.iter().flat_map(|upload| &upload.reports);
        let own = reports.filter(|report| report.label.suite.as_deref() == Some(suite));
        own.filter_map(|report| report.tests_counted).reduce(u32::saturating_add)
    }
}

impl Reader {
    /// The id of the job that holds the run so far, and what that job has received.
    pub async fn upload(&mut self, key: UploadKey<'_>) -> Result<Option<(i64, Received)>> {
        let text = "SELECT job, received FROM uploads WHERE project = $1 AND target = $2 AND sha = $3 AND attempt = $4";
        self.with_received(sql!(text, key.project, key.target, key.sha, key.attempt)).await
    }

    /// Like [`Reader::upload`], but only the job's id. It changes with every upload that adds something.
    pub async fn upload_job(&mut self, key: UploadKey<'_>) -> Result<Option<i64>> {
        let text = "SELECT job FROM uploads WHERE project = $1 AND target = $2 AND sha = $3 AND attempt = $4";
        Ok(self.optional(sql!(text, key.project, key.target, key.sha, key.attempt)).await?.map(|(job,)| job))
    }

    /// The lease of this attempt, or else of the latest attempt at the same commit, and what it has received.
    pub async fn nearest_attempt(&mut self, key: UploadKey<'_>) -> Result<Option<(i64, Received)>> {
        let text = "SELECT leases.id, received FROM uploads JOIN leases ON leases.job = uploads.job
            WHERE project = $1 AND target = $2 AND sha = $3 ORDER BY attempt = $4 DESC, uploads.job DESC LIMIT 1";
        self.with_received(sql!(text, key.project, key.target, key.sha, key.attempt)).await
    }

    /// What a job has received. Empty unless it has an uploaded run.
    pub async fn received(&mut self, job: &JobRow) -> Result<Received> {
        let text = "SELECT job, received FROM uploads WHERE project = $1 AND target = $2 AND sha = $3 AND job = $4";
        let found = self.with_received(sql!(text, &job.project, &job.target, job.sha, job.id)).await?;
        Ok(found.map(|(_, received)| received).unwrap_or_default())
    }

    async fn with_received(&mut self, query: Query) -> Result<Option<(i64, Received)>> {
        let found = self.optional::<(i64, String)>(query).await?;
        found.map(|(id, received)| Ok((id, from_json(&received)?))).transpose()
    }
}

impl Transaction {
    /// Adds a job that is never leased. The caller must record its run in this transaction.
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

    /// Logs belong to leases, so an upload gets a lease that has already ended.
    pub async fn add_upload_lease(&mut self, job: i64, uploader: &str, token: i64, now: Millis) -> Result<i64> {
        let text = "INSERT INTO leases (job, worker, token, request_key, started_at, expires_at, ended_at, ending)
            VALUES ($1, $2, $3, $4, $5, $5, $5, 'finished') RETURNING id";
        let request_key = format!("{UPLOAD_KEY_PREFIX}{job}");
        Ok(self.one::<(i64,)>(sql!(text, job, uploader, token, request_key, now)).await?.0)
    }

    /// Cancels an uploaded job, and moves its lease to `successor`, whose `run` replaces its own. Returns the lease's id.
    pub async fn supersede_upload(
        &mut self,
        job: i64,
        (successor, run): (i64, &PackedRun),
        now: Millis,
    ) -> Result<i64> {
        self.give_up_run(job, run).await?;
        self.execute(sql!("UPDATE jobs SET state = 'cancelled', whole = FALSE WHERE id = $1", job)).await?;
        let text = "UPDATE leases SET job = $2, ended_at = $3 WHERE job = $1 RETURNING id";
        Ok(self.one::<(i64,)>(sql!(text, job, successor, now)).await?.0)
    }
}
