//! The queue as confirmation and bisection use it: holding backfill back, and taking back jobs that are not needed.

use std::collections::HashMap;

use portbot_model::Millis;

use super::query::sql;
use super::{Db, JobRow, Priority, Result};

/// Backfill goes on after this long even if nothing analyses the result.
const LONGEST_HOLD_MS: Millis = 60_000;

/// A confirming or bisecting job that has not finished.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct PendingInquiry {
    pub id: i64,
    pub key: String,
    #[sqlx(try_from = "i64")]
    pub landing: u32,
    pub priority: i64,
    pub is_running: bool,
}

impl Db {
    pub async fn hold_backfill(&mut self, project: &str, job: i64, now: Millis) -> Result<()> {
        let text = "INSERT INTO holds (job, project, at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        self.execute(sql!(text, job, project, now)).await.map(drop)
    }

    /// How many results hold each project's backfill, where any do.
    pub async fn holds_by_project(&mut self, now: Millis) -> Result<HashMap<String, usize>> {
        let query = sql!("SELECT project, COUNT(*) FROM holds WHERE at > $1 GROUP BY project", now - LONGEST_HOLD_MS);
        let rows: Vec<(String, i64)> = self.all(query).await?;
        Ok(rows.into_iter().map(|(project, holds)| (project, holds as usize)).collect())
    }

    /// The jobs whose results hold a project's backfill.
    pub async fn holds(&mut self, project: &str) -> Result<Vec<i64>> {
        let rows = self.all(sql!("SELECT job FROM holds WHERE project = $1", project)).await?;
        Ok(rows.into_iter().map(|(job,)| job).collect())
    }

    pub async fn release_holds(&mut self, jobs: &[i64]) -> Result<()> {
        for jobs in jobs.chunks(500) {
            self.execute(sql!("DELETE FROM holds").then_list(" WHERE job IN ", jobs.iter().copied())).await?;
        }
        Ok(())
    }

    pub async fn pending_inquiries(&mut self, project: &str, target: &str) -> Result<Vec<PendingInquiry>> {
        let text = "SELECT id, key, landing, priority, state = 'running' AS is_running FROM jobs
            WHERE project = $1 AND target = $2 AND state IN ('queued', 'running') AND purpose IN ('confirm', 'bisect')";
        self.all(sql!(text, project, target)).await
    }

    pub async fn set_priority(&mut self, job: i64, priority: Priority) -> Result<()> {
        self.execute(sql!("UPDATE jobs SET priority = $2 WHERE id = $1", job, priority as i64)).await.map(drop)
    }

    /// Takes back a queued job. One that no worker ever had leaves no trace.
    pub async fn withdraw_job(&mut self, job: i64) -> Result<()> {
        let text =
            "DELETE FROM jobs WHERE id = $1 AND state = 'queued' AND NOT EXISTS (SELECT 1 FROM leases WHERE job = $1)";
        if self.execute(sql!(text, job)).await? == 0 {
            self.cancel_jobs(&[job]).await?;
        }
        Ok(())
    }

    /// Spares the backfill a commit that `job` has run in full.
    pub async fn cancel_backfill_of(&mut self, job: &JobRow) -> Result<()> {
        let text = "UPDATE jobs SET state = 'cancelled' WHERE project = $1 AND target = $2 AND state = 'queued'
            AND landing = $3 AND sha = $4 AND purpose = 'history' AND priority <= $5";
        let query = sql!(text, &job.project, &job.target, job.landing, job.sha, Priority::Backfill as i64);
        self.execute(query).await.map(drop)
    }
}
