//! Reads outcomes across many runs, without their logs, steps or names.

use portbot_model::api::EventKind;
use portbot_model::{Millis, Outcome, Sha};

use crate::codec::from_json;
use crate::error::{Result, StoreError};
use crate::sql::{Query, Reader, sql};

/// A failure, a flake or an unexpected pass. It overrides the outcome in its run's manifest.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct UnexpectedResult {
    pub job: i64,
    pub test: i64,
    #[sqlx(try_from = "String")]
    pub outcome: Outcome,
    pub detail: String,
}

/// The few columns of a run that are needed to look up its outcomes.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct RunHeader {
    pub job: i64,
    #[sqlx(try_from = "String")]
    pub sha: Sha,
    #[sqlx(try_from = "i64")]
    pub landing: u32,
    #[sqlx(rename = "roster")]
    pub manifest: i64,
    /// None of its reports was truncated or missing.
    pub is_complete: bool,
    #[sqlx(try_from = "String")]
    failures_only: Suites,
    pub finished_at: Millis,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Suites(Vec<String>);

impl TryFrom<String> for Suites {
    type Error = StoreError;

    fn try_from(json: String) -> Result<Self> {
        from_json(&json).map(Self)
    }
}

impl RunHeader {
    pub fn names_every_test(&self) -> bool {
        self.failures_only.0.is_empty()
    }

    /// Whether the suite's report lists only failures, so that a test missing from the run may have passed.
    pub fn names_failures_only(&self, suite: &str) -> bool {
        self.failures_only.0.iter().any(|name| name == suite)
    }
}

/// An unexpected result, with all the jobs that had it.
#[derive(sqlx::FromRow)]
pub struct RepeatedResult {
    pub test: i64,
    #[sqlx(try_from = "String")]
    pub outcome: Outcome,
    pub detail: String,
    jobs: String,
}

impl RepeatedResult {
    pub fn jobs(&self) -> impl Iterator<Item = i64> {
        self.jobs.split(' ').filter_map(|job| job.parse().ok())
    }
}

#[derive(Debug, Clone, Copy)]
pub enum RunKind {
    Whole,
    Probe,
}

fn headers_query((project, target): (&str, &str), kind: RunKind) -> Query {
    let text = "SELECT job, sha, landing, roster, reason = '' AS is_complete, failures_only, finished_at
        FROM jobs JOIN runs ON runs.job = jobs.id
        WHERE project = $1 AND target = $2 AND state = 'done' AND status NOT IN ('infra', 'build_error')";
    sql!(text, project, target).then(match kind {
        RunKind::Whole => " AND whole",
        RunKind::Probe => " AND purpose = 'probe'",
    })
}

impl Reader {
    /// A target's runs that got as far as testing. The newest landing comes first, and within it the newest job.
    pub async fn run_headers(&mut self, scope: (&str, &str), kind: RunKind, limit: usize) -> Result<Vec<RunHeader>> {
        self.all(headers_query(scope, kind).then_bind(" ORDER BY landing DESC, id DESC LIMIT ", limit)).await
    }

    /// Like [`Reader::run_headers`], for the whole runs at some landings, in no order.
    pub async fn run_headers_at(&mut self, scope: (&str, &str), landings: &[u32]) -> Result<Vec<RunHeader>> {
        self.all_in(headers_query(scope, RunKind::Whole).then(" AND landing IN"), landings).await
    }

    /// Each target and landing at which a job has finished since an event. Sorted by landing.
    pub async fn landings_run_since(&mut self, project: &str, event: i64) -> Result<Vec<(String, u32)>> {
        let text = "SELECT DISTINCT target, landing FROM events JOIN jobs ON jobs.id = events.job
            WHERE events.id > $1 AND events.project = $2 AND kind = $3 ORDER BY landing";
        let rows: Vec<(String, i64)> = self.all(sql!(text, event, project, EventKind::JobFinished)).await?;
        Ok(rows.into_iter().map(|(target, landing)| (target, landing as u32)).collect())
    }

    pub async fn unexpected_results(&mut self, jobs: &[i64]) -> Result<Vec<UnexpectedResult>> {
        self.all_in(sql!("SELECT * FROM findings WHERE job IN"), jobs).await
    }

    /// Every unexpected result of these test numbers. Numbers repeat across projects, so look the results up by job.
    pub async fn unexpected_results_of_tests(&mut self, tests: &[i64]) -> Result<Vec<RepeatedResult>> {
        // A test can fail the same way in thousands of jobs. Grouping them saves transferring a row for each.
        let text = "SELECT test, outcome, detail, string_agg(CAST(job AS TEXT), ' ') AS jobs FROM findings
            WHERE test IN";
        let mut results = Vec::new();
        for query in sql!(text).in_batches(tests) {
            results.extend(self.all(query.then(" GROUP BY test, outcome, detail")).await?);
        }
        Ok(results)
    }
}
