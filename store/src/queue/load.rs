//! What the workers are busy with, and which urgent jobs are waiting for one.

use portbot_model::Millis;

use super::job::{JobRow, Priority};
use super::jobs::JOBS_WITH_RUNS;
use super::leases::LeaseRow;
use super::order::OfferedTarget;
use crate::error::Result;
use crate::sql::{Reader, sql};

/// More urgent jobs than this are looked at once these have workers.
const MAX_URGENT_JOBS: usize = 200;

impl Reader {
    /// How many jobs of these targets are running, and how many of those are for the try of a draft.
    pub async fn count_running(&mut self, targets: &[OfferedTarget]) -> Result<(usize, usize)> {
        let text = "SELECT project, target, COUNT(*), COUNT(CASE WHEN priority = $1 THEN 1 END)
            FROM leases JOIN jobs ON jobs.id = leases.job WHERE ended_at IS NULL GROUP BY project, target";
        let mut rows: Vec<(String, String, i64, i64)> = self.all(sql!(text, Priority::Draft as i64)).await?;
        rows.retain(|(project, target, ..)| targets.iter().any(|it| it.project == *project && it.target == *target));
        Ok(rows.iter().fold((0, 0), |(all, drafts), row| (all + row.2 as usize, drafts + row.3 as usize)))
    }

    /// A project's jobs of at least a priority that a worker could take now, in order. Shards are left out.
    pub async fn urgent_jobs(&mut self, project: &str, least: Priority, now: Millis) -> Result<Vec<JobRow>> {
        let query = sql!(JOBS_WITH_RUNS)
            .then_bind(" WHERE state = 'queued' AND parent_lease IS NULL AND project = ", project)
            .then_bind(" AND priority >= ", least as i64)
            .then_bind(" AND not_before <= ", now)
            .then_bind(" ORDER BY priority DESC, landing DESC, id LIMIT ", MAX_URGENT_JOBS);
        self.read_jobs(query).await
    }

    /// The live leases of probes and backfill that no try has as its base. The least urgent come first, and of those
    /// the ones that began last.
    pub async fn background_leases(&mut self) -> Result<Vec<LeaseRow>> {
        let text = "SELECT leases.* FROM leases JOIN jobs ON jobs.id = leases.job
            WHERE ended_at IS NULL AND priority <= $1 AND NOT EXISTS (SELECT 1 FROM try_jobs WHERE base_job = jobs.id)
            ORDER BY priority, started_at DESC";
        self.all(sql!(text, Priority::Backfill as i64)).await
    }
}
