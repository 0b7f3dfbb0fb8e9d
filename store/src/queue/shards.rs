//! The jobs that run a part of another's tests, and their reports.

use portbot_model::Millis;
use portbot_model::api::{Ending, RunReport};

use super::job::{JobRow, NewJob};
use super::jobs::JOBS_WITH_RUNS;
use crate::codec::{compress, decompress, to_json};
use crate::error::{Result, damaged};
use crate::sql::{Reader, Transaction, sql};

/// A shard's report, compressed before the transaction begins.
pub struct PackedReport(Vec<u8>);

impl PackedReport {
    pub fn new(report: &RunReport) -> Self {
        Self(compress(to_json(report).as_bytes()))
    }

    pub fn unpack(&self) -> Result<RunReport> {
        serde_json::from_slice(&decompress(&self.0)?).map_err(damaged)
    }
}

impl Reader {
    pub async fn shards_of(&mut self, lease: i64) -> Result<Vec<JobRow>> {
        self.read_jobs(sql!(JOBS_WITH_RUNS).then_bind(" WHERE parent_lease = ", lease)).await
    }

    /// The lease whose build a job tests, if it is a shard.
    pub async fn parent_lease(&mut self, job: i64) -> Result<Option<i64>> {
        let query = sql!("SELECT parent_lease FROM jobs WHERE id = $1 AND parent_lease IS NOT NULL", job);
        Ok(self.optional(query).await?.map(|(lease,)| lease))
    }

    /// The worker that finished a shard, and its report.
    pub async fn shard_report(&mut self, job: i64) -> Result<Option<(String, PackedReport)>> {
        let text =
            "SELECT worker, shard_report FROM leases WHERE job = $1 AND ending = $2 AND shard_report IS NOT NULL";
        Ok(self.optional(sql!(text, job, Ending::Finished)).await?.map(|(worker, bytes)| (worker, PackedReport(bytes))))
    }
}

impl Transaction {
    pub async fn queue_shards(&mut self, project: &str, lease: i64, jobs: Vec<NewJob>, now: Millis) -> Result<()> {
        self.queue_jobs(project, jobs.clone(), now).await?;
        for job in jobs {
            let text = "UPDATE jobs SET parent_lease = $4 WHERE project = $1 AND target = $2 AND key = $3";
            self.execute(sql!(text, project, job.target, job.key, lease)).await?;
        }
        Ok(())
    }

    /// Marks a shard as done. It gets no run.
    pub async fn record_shard_report(&mut self, job: i64, lease: i64, report: PackedReport) -> Result<()> {
        self.execute(sql!("UPDATE leases SET shard_report = $2 WHERE id = $1", lease, report.0)).await?;
        self.execute(sql!("UPDATE jobs SET state = 'done' WHERE id = $1", job)).await.map(drop)
    }
}
