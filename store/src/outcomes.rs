//! Reads outcomes across many runs, without their logs, steps or names.

use portbot_model::api::EventKind;
use portbot_model::{Millis, Outcome, Sha};

use super::query::{Query, from_json, sql};
use super::{Db, Result};

/// Enough of a run to look up its outcomes.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct RunStub {
    pub job: i64,
    #[sqlx(try_from = "String")]
    pub sha: Sha,
    #[sqlx(try_from = "i64")]
    pub landing: u32,
    pub roster: i64,
    /// No report of it was cut short or missing.
    pub is_complete: bool,
    #[sqlx(try_from = "String")]
    failures_only: Suites,
    pub finished_at: Millis,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Suites(Vec<String>);

impl TryFrom<String> for Suites {
    type Error = super::StoreError;

    fn try_from(json: String) -> Result<Self> {
        from_json(&json).map(Self)
    }
}

impl RunStub {
    pub fn names_every_test(&self) -> bool {
        self.failures_only.0.is_empty()
    }

    /// Whether a test of this suite that the run does not name may have passed.
    pub fn names_failures_only(&self, suite: &str) -> bool {
        self.failures_only.0.iter().any(|name| name == suite)
    }
}

/// A finding, with all the jobs that had it.
#[derive(sqlx::FromRow)]
pub struct RepeatedFinding {
    pub test: i64,
    #[sqlx(try_from = "String")]
    pub outcome: Outcome,
    pub detail: String,
    jobs: String,
}

impl RepeatedFinding {
    pub fn jobs(&self) -> impl Iterator<Item = i64> {
        self.jobs.split(' ').filter_map(|job| job.parse().ok())
    }
}

#[derive(Debug, Clone, Copy)]
pub enum RunKind {
    Whole,
    Probe,
}

fn stubs_of((project, target): (&str, &str), kind: RunKind) -> Query {
    let text = "SELECT job, sha, landing, roster, reason = '' AS is_complete, failures_only, finished_at
        FROM jobs JOIN runs ON runs.job = jobs.id
        WHERE project = $1 AND target = $2 AND state = 'done' AND status NOT IN ('infra', 'build_error')";
    sql!(text, project, target).then(match kind {
        RunKind::Whole => " AND whole",
        RunKind::Probe => " AND purpose = 'probe'",
    })
}

impl Db {
    /// A target's runs that got as far as testing. The newest landing comes first, and within it the newest job.
    pub async fn run_stubs(&mut self, scope: (&str, &str), kind: RunKind, limit: usize) -> Result<Vec<RunStub>> {
        self.all(stubs_of(scope, kind).then_bind(" ORDER BY landing DESC, id DESC LIMIT ", limit)).await
    }

    /// Like [`Db::run_stubs`], for the whole runs at some landings, in no order.
    pub async fn run_stubs_at(&mut self, scope: (&str, &str), landings: &[u32]) -> Result<Vec<RunStub>> {
        let mut stubs = Vec::new();
        for landings in landings.chunks(500) {
            let query = stubs_of(scope, RunKind::Whole).then_list(" AND landing IN ", landings.iter().copied());
            stubs.extend(self.all(query).await?);
        }
        Ok(stubs)
    }

    /// Each target and landing at which a job has finished since an event, by landing.
    pub async fn landings_run_since(&mut self, project: &str, event: i64) -> Result<Vec<(String, u32)>> {
        let text = "SELECT DISTINCT target, landing FROM events JOIN jobs ON jobs.id = events.job
            WHERE events.id > $1 AND events.project = $2 AND kind = $3 ORDER BY landing";
        let rows: Vec<(String, i64)> = self.all(sql!(text, event, project, EventKind::JobFinished)).await?;
        Ok(rows.into_iter().map(|(target, landing)| (target, landing as u32)).collect())
    }

    /// All the findings of one test, under each of its variants. Another project's test may have the same number, so
    /// they must be looked up by job.
    pub async fn findings_of(&mut self, tests: &[i64]) -> Result<Vec<RepeatedFinding>> {
        let mut findings = Vec::new();
        for tests in tests.chunks(500) {
            // A test that has long failed has thousands, and each row that comes back costs more than finding it.
            let query = sql!("SELECT test, outcome, detail, string_agg(CAST(job AS TEXT), ' ') AS jobs FROM findings");
            let query = query.then_list(" WHERE test IN ", tests.iter().copied());
            findings.extend(self.all(query.then(" GROUP BY test, outcome, detail")).await?);
        }
        Ok(findings)
    }
}
