//! The jobs that people have cancelled.

use portbot_model::Millis;

use super::job::{JobRow, Priority};
use super::jobs::JOBS_WITH_RUNS;
use crate::error::Result;
use crate::sql::{Reader, Transaction, sql};

impl Reader {
    /// A project's confirm and bisect jobs that a person has cancelled, and that may not be queued again yet.
    pub async fn paused_regression_jobs(&mut self, project: &str, now: Millis) -> Result<Vec<JobRow>> {
        let query = sql!(JOBS_WITH_RUNS)
            .then_bind(" WHERE cancelled_by IS NOT NULL AND purpose IN ('confirm', 'bisect') AND project = ", project)
            .then_bind(" AND not_before > ", now);
        self.read_jobs(query).await
    }
}

impl Transaction {
    /// Signs a cancelled job. Queueing its key does nothing before `until`.
    pub async fn sign_cancellation(&mut self, job: i64, by: &str, now: Millis, until: Millis) -> Result<()> {
        let text = "UPDATE jobs SET cancelled_by = $2, cancelled_at = $3, not_before = $4 WHERE id = $1";
        self.execute(sql!(text, job, by, now, until)).await.map(drop)
    }

    /// Queues a job that a person has cancelled, as one that a person waits for. False for any other job.
    pub async fn undo_cancellation(&mut self, job: i64) -> Result<bool> {
        let text = "UPDATE jobs SET state = 'queued', priority = $2, not_before = 0, cancelled_by = NULL,
            cancelled_at = NULL WHERE id = $1 AND cancelled_by IS NOT NULL";
        Ok(self.execute(sql!(text, job, Priority::Requested as i64)).await? == 1)
    }
}
