//! Leases jobs to workers. A job has at most one live lease, and ends with exactly one run.

use std::collections::HashSet;

use portbot_model::Millis;
use portbot_model::api::{Attempt, Ending, EventKind, ProgressReport};

use super::order::OfferedTarget;
use crate::codec::{from_json, parse_optional, to_json};
use crate::error::Result;
use crate::sql::{NewEvent, Reader, Transaction, sql};

/// After this many attempts without a result, a job ends as `infra`, so that it cannot keep crashing workers.
pub const MAX_ATTEMPTS: i64 = 4;
/// The pause before a job is retried. It doubles with each attempt.
const RETRY_DELAY_MS: Millis = 1000;

/// A worker's request for a job.
#[derive(Debug, Clone)]
pub struct Claim<'a> {
    pub worker: &'a str,
    pub token: i64,
    pub request_key: &'a str,
    pub targets: &'a [OfferedTarget],
    pub now: Millis,
    pub expires_at: Millis,
}

#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct LeaseRow {
    pub id: i64,
    pub job: i64,
    pub worker: String,
    pub token: i64,
    pub request_key: String,
    pub started_at: Millis,
    pub ended_at: Option<Millis>,
    ending: Option<String>,
    reason: String,
    #[sqlx(try_from = "i64")]
    pub log_bytes: u64,
    progress: Option<String>,
    progress_at: Option<Millis>,
}

impl LeaseRow {
    pub fn ending(&self) -> Result<Option<Ending>> {
        parse_optional(self.ending.clone())
    }

    /// What the worker last said of a live lease, and when.
    pub fn progress(&self) -> Result<Option<(ProgressReport, Millis)>> {
        Ok(self.progress.as_deref().map(from_json).transpose()?.zip(self.progress_at))
    }

    pub fn attempt(self) -> Result<Attempt> {
        let ending = self.ending()?;
        let Self { id, worker, started_at, ended_at, reason, log_bytes, .. } = self;
        Ok(Attempt { lease: id, worker, started_at, ended_at, ending, reason, log_bytes })
    }
}

impl Reader {
    /// The lease that this request already got, if the request is a retry.
    pub async fn lease_for_request(&mut self, token: i64, request_key: &str) -> Result<Option<LeaseRow>> {
        self.optional(sql!("SELECT * FROM leases WHERE token = $1 AND request_key = $2", token, request_key)).await
    }

    pub async fn lease(&mut self, id: i64) -> Result<Option<LeaseRow>> {
        self.optional(sql!("SELECT * FROM leases WHERE id = $1", id)).await
    }

    /// Oldest first.
    pub async fn leases_of(&mut self, job: i64) -> Result<Vec<LeaseRow>> {
        self.all(sql!("SELECT * FROM leases WHERE job = $1 ORDER BY id", job)).await
    }

    pub async fn live_leases(&mut self) -> Result<Vec<LeaseRow>> {
        self.all(sql!("SELECT * FROM leases WHERE ended_at IS NULL")).await
    }

    pub async fn expired_leases(&mut self, now: Millis) -> Result<Vec<LeaseRow>> {
        self.all(sql!("SELECT * FROM leases WHERE ended_at IS NULL AND expires_at < $1", now)).await
    }
}

impl Transaction {
    /// Leases the next job. A retried request gets its earlier lease again, or nothing if that has ended.
    pub async fn claim_job(&mut self, claim: &Claim<'_>) -> Result<Option<LeaseRow>> {
        self.lock(&format!("lease {} {}", claim.token, claim.request_key)).await?;
        if let Some(lease) = self.lease_for_request(claim.token, claim.request_key).await? {
            return Ok(lease.ended_at.is_none().then_some(lease));
        }
        let Some(job) = self.next_job(claim.targets, claim.now).await? else { return Ok(None) };
        let text = "INSERT INTO leases (job, worker, token, request_key, started_at, expires_at)
            VALUES ($1, $2, $3, $4, $5, $6) RETURNING *";
        let query = sql!(text, job, claim.worker, claim.token, claim.request_key, claim.now, claim.expires_at);
        let lease: LeaseRow = self.one(query).await?;
        self.execute(sql!("UPDATE jobs SET state = 'running', last_lease = $2 WHERE id = $1", job, lease.id)).await?;
        Ok(Some(lease))
    }

    pub async fn record_plan(&mut self, job: i64, digest: &str) -> Result<()> {
        self.execute(sql!("UPDATE jobs SET plan = $2 WHERE id = $1", job, digest)).await.map(drop)
    }

    /// Locks those of these leases that no other transaction has locked, and returns their ids.
    pub async fn try_lock_leases(&mut self, ids: &[i64]) -> Result<HashSet<i64>> {
        let mut locked = HashSet::new();
        for query in sql!("SELECT id FROM leases WHERE id IN").in_batches(ids) {
            let query = query.then(self.skip_locked());
            locked.extend(self.all(query).await?.into_iter().map(|(id,): (i64,)| id));
        }
        Ok(locked)
    }

    /// False if the lease has ended.
    pub async fn renew_lease(&mut self, id: i64, expires_at: Millis) -> Result<bool> {
        let query = sql!("UPDATE leases SET expires_at = $2 WHERE id = $1 AND ended_at IS NULL", id, expires_at);
        Ok(self.execute(query).await? == 1)
    }

    /// False if the lease has ended.
    pub async fn record_progress(&mut self, id: i64, progress: &ProgressReport, now: Millis) -> Result<bool> {
        let text = "UPDATE leases SET progress = $2, progress_at = $3 WHERE id = $1 AND ended_at IS NULL";
        Ok(self.execute(sql!(text, id, to_json(progress), now)).await? == 1)
    }

    /// Fails if a heartbeat's write would fail. To find out, it extends one live lease by a millisecond.
    pub async fn check_leases_writable(&mut self) -> Result<()> {
        let text = "UPDATE leases SET expires_at = expires_at + 1
            WHERE id = (SELECT id FROM leases WHERE ended_at IS NULL LIMIT 1)";
        self.execute(sql!(text)).await.map(drop)
    }

    /// False if the lease has already ended. Only the caller that gets true may requeue the job or record its run.
    /// Its shards end with it.
    pub async fn end_lease(&mut self, id: i64, ending: Ending, reason: &str, now: Millis) -> Result<bool> {
        let text = "UPDATE leases SET ended_at = $2, ending = $3, reason = $4, progress = NULL, progress_at = NULL
            WHERE id = $1 AND ended_at IS NULL";
        // A heartbeat may have renewed the lease since the caller saw it expire.
        let still_expired = (ending == Ending::Expired).then_some(now);
        if self.execute(sql!(text, id, now, ending, reason).then_if(" AND expires_at < ", still_expired)).await? == 0 {
            return Ok(false);
        }
        for (shard,) in self.all::<(i64,)>(sql!("SELECT id FROM jobs WHERE parent_lease = $1", id)).await? {
            Box::pin(self.stop_job(shard, "the job that it was a shard of has stopped", now)).await?;
            self.execute(sql!("UPDATE leases SET shard_report = NULL WHERE job = $1", shard)).await?;
        }
        Ok(true)
    }

    /// Cancels a job, and ends its lease if it is running. False if it had ended already.
    pub async fn stop_job(&mut self, job: i64, reason: &str, now: Millis) -> Result<bool> {
        // A report locks the lease and then the job, so this must too.
        self.cancel_lease_of(job, reason, now).await?;
        let text = "UPDATE jobs SET state = 'cancelled' WHERE id = $1 AND state IN ('queued', 'running')";
        let is_stopped = self.execute(sql!(text, job)).await? == 1;
        // A worker may have claimed it in between.
        self.cancel_lease_of(job, reason, now).await?;
        Ok(is_stopped)
    }

    async fn cancel_lease_of(&mut self, job: i64, reason: &str, now: Millis) -> Result<()> {
        let live = sql!("SELECT id FROM leases WHERE job = $1 AND ended_at IS NULL", job);
        if let Some((lease,)) = self.optional::<(i64,)>(live).await? {
            self.end_lease(lease, Ending::Cancelled, reason, now).await?;
        }
        Ok(())
    }

    /// Puts a job back in the queue. False, with the job untouched, if this was its last attempt.
    pub async fn requeue_job(&mut self, job: i64, counts_as_attempt: bool, now: Millis) -> Result<bool> {
        let (project, before): (String, i64) =
            self.one(sql!("SELECT project, attempts FROM jobs WHERE id = $1", job)).await?;
        let attempts = before + i64::from(counts_as_attempt);
        if attempts >= MAX_ATTEMPTS {
            return Ok(false);
        }
        let not_before = if counts_as_attempt { now + (RETRY_DELAY_MS << before) } else { 0 };
        let text = "UPDATE jobs SET state = 'queued', attempts = $2, not_before = $3 WHERE id = $1";
        self.execute(sql!(text, job, attempts, not_before)).await?;
        self.announce(
            NewEvent::new(&project, EventKind::JobsQueued, now, format!("job {job} is queued again")).job(job),
        );
        Ok(true)
    }
}
