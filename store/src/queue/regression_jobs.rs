//! The queue's support for confirm and bisect jobs.
//!
//! A finished run may need such jobs, but regression analysis takes a moment to queue them. Until then, the table
//! `holds` lists the run as unanalysed, and a few workers take no backfill.

use std::collections::HashMap;

use portbot_model::{Millis, Sha};

use super::job::{JobRow, Priority};
use crate::error::Result;
use crate::sql::{Reader, Transaction, sql};

/// An unanalysed run stops counting after this long, so that backfill goes on even if analysis is stuck.
const ANALYSIS_TIMEOUT_MS: Millis = 60_000;

/// A confirm or bisect job that has not finished.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct RegressionJob {
    pub id: i64,
    pub key: String,
    #[sqlx(try_from = "String")]
    pub sha: Sha,
    pub priority: i64,
    pub is_running: bool,
}

impl Reader {
    /// The number of unanalysed runs in each project that has any.
    pub async fn count_unanalysed_runs(&mut self, now: Millis) -> Result<HashMap<String, usize>> {
        let query =
            sql!("SELECT project, COUNT(*) FROM holds WHERE at > $1 GROUP BY project", now - ANALYSIS_TIMEOUT_MS);
        let rows: Vec<(String, i64)> = self.all(query).await?;
        Ok(rows.into_iter().map(|(project, count)| (project, count as usize)).collect())
    }

    /// The job ids of a project's unanalysed runs.
    pub async fn unanalysed_runs(&mut self, project: &str) -> Result<Vec<i64>> {
        let rows = self.all(sql!("SELECT job FROM holds WHERE project = $1", project)).await?;
        Ok(rows.into_iter().map(|(job,)| job).collect())
    }

    pub async fn unfinished_regression_jobs(&mut self, project: &str, target: &str) -> Result<Vec<RegressionJob>> {
        let text = "SELECT id, key, sha, priority, state = 'running' AS is_running FROM jobs
            WHERE project = $1 AND target = $2 AND state IN ('queued', 'running') AND purpose IN ('confirm', 'bisect')";
        self.all(sql!(text, project, target)).await
    }
}

impl Transaction {
    pub async fn mark_unanalysed(&mut self, project: &str, job: i64, now: Millis) -> Result<()> {
        let text = "INSERT INTO holds (job, project, at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        self.execute(sql!(text, job, project, now)).await.map(drop)
    }

    pub async fn mark_analysed(&mut self, jobs: &[i64]) -> Result<()> {
        self.execute_in(sql!("DELETE FROM holds WHERE job IN"), jobs).await
    }

    pub async fn set_priority(&mut self, job: i64, priority: Priority) -> Result<()> {
        self.execute(sql!("UPDATE jobs SET priority = $2 WHERE id = $1", job, priority as i64)).await.map(drop)
    }

    /// Cancels a queued job, or deletes it if it was never leased.
    pub async fn withdraw_job(&mut self, job: i64) -> Result<()> {
        let text =
            "DELETE FROM jobs WHERE id = $1 AND state = 'queued' AND NOT EXISTS (SELECT 1 FROM leases WHERE job = $1)";
        if self.execute(sql!(text, job)).await? == 0 {
            self.cancel_jobs(&[job]).await?;
        }
        Ok(())
    }

    /// Cancels the backfill job for a commit that `job` has already run in full.
    pub async fn cancel_backfill_of(&mut self, job: &JobRow) -> Result<()> {
        let text = "UPDATE jobs SET state = 'cancelled' WHERE project = $1 AND target = $2 AND state = 'queued'
            AND landing = $3 AND sha = $4 AND purpose = 'history' AND priority <= $5";
        let query = sql!(text, &job.project, &job.target, job.landing, job.sha, Priority::Backfill as i64);
        self.execute(query).await.map(drop)
    }
}
