//! Reads outcomes across many runs, without their logs, steps or names.

use portbot_model::{Millis, Sha};

use super::query::{from_json, sql};
use super::{Db, Finding, Result};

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

#[derive(Debug, Clone, Copy)]
pub enum RunKind {
    Whole,
    Probe,
}

impl Db {
    /// A target's runs that got as far as testing, at or before a landing. The newest landing comes first, and within
    /// it the newest job.
    pub async fn run_stubs(
        &mut self,
        (project, target): (&str, &str),
        kind: RunKind,
        through: u32,
        limit: usize,
    ) -> Result<Vec<RunStub>> {
        let text = "SELECT job, sha, landing, roster, reason = '' AS is_complete, failures_only, finished_at
            FROM jobs JOIN runs ON runs.job = jobs.id
            WHERE project = $1 AND target = $2 AND state = 'done' AND landing <= $3
            AND status NOT IN ('infra', 'build_error')";
        let query = sql!(text, project, target, through).then(match kind {
            RunKind::Whole => " AND whole",
            RunKind::Probe => " AND purpose = 'probe'",
        });
        self.all(query.then_bind(" ORDER BY landing DESC, id DESC LIMIT ", limit)).await
    }

    /// All the findings of one test, under each of its variants.
    pub async fn findings_of(&mut self, project: &str, tests: &[i64]) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for tests in tests.chunks(500) {
            let text = "SELECT findings.* FROM findings JOIN jobs ON jobs.id = job WHERE whole AND project || '' = $1";
            findings.extend(self.all(sql!(text, project).then_list(" AND test IN ", tests.iter().copied())).await?);
        }
        Ok(findings)
    }
}
