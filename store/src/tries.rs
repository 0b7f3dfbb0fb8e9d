//! Tries: a patch, built and tested on a base commit, and compared with that commit.

use portbot_model::{Millis, Sha};

use crate::error::Result;
use crate::sql::{Reader, Transaction, row, sql};

#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct TryRow {
    pub id: i64,
    pub project: String,
    pub key: String,
    #[sqlx(try_from = "String")]
    pub base: Sha,
    pub patch: String,
    pub title: String,
    pub actor: String,
    pub created_at: Millis,
}

impl Reader {
    pub async fn try_row(&mut self, id: i64) -> Result<Option<TryRow>> {
        self.optional(sql!("SELECT * FROM tries WHERE id = $1", id)).await
    }

    pub async fn try_with_key(&mut self, project: &str, key: &str) -> Result<TryRow> {
        self.one(sql!("SELECT * FROM tries WHERE project = $1 AND key = $2", project, key)).await
    }

    /// Several tries can share the job of their base.
    pub async fn tries_of_job(&mut self, job: i64) -> Result<Vec<TryRow>> {
        let text = "SELECT * FROM tries WHERE id IN (SELECT try FROM try_jobs WHERE job = $1 OR base_job = $1)";
        self.all(sql!(text, job)).await
    }

    /// Newest first.
    pub async fn tries(&mut self, project: &str, before: Option<i64>, limit: usize) -> Result<Vec<TryRow>> {
        let query = sql!("SELECT * FROM tries WHERE project = $1", project).then_if(" AND id < ", before);
        self.all(query.then_bind(" ORDER BY id DESC LIMIT ", limit)).await
    }

    /// Returns the ids of each try, its patched job, and the base job that it is compared with. Sorted by patched job.
    pub async fn try_jobs(&mut self, tries: &[i64]) -> Result<Vec<(i64, i64, i64)>> {
        let query = sql!("SELECT try, job, base_job FROM try_jobs WHERE try IN").then_list(tries);
        self.all(query.then(" ORDER BY job")).await
    }
}

impl Transaction {
    /// Ignores `row.id`. Returns the new id, or `None` if a try with that key exists.
    pub async fn add_try(&mut self, row: TryRow) -> Result<Option<i64>> {
        let text = "INSERT INTO tries (project, key, base, patch, title, actor, created_at)
            VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING RETURNING id";
        let query = sql!(text, row.project, row.key, row.base, row.patch, row.title, row.actor, row.created_at);
        Ok(self.optional(query).await?.map(|(id,)| id))
    }

    /// Each pair is a job with the patch, and the job that it is compared with.
    pub async fn add_try_jobs(&mut self, id: i64, jobs: &[(i64, i64)]) -> Result<()> {
        let rows = jobs.iter().map(|&(job, base_job)| row![id, job, base_job]).collect();
        self.insert("INSERT INTO try_jobs (try, job, base_job)", rows, "").await.map(drop)
    }
}
