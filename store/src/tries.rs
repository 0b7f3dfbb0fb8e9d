//! Tries, and the latest draft of each task.

use portbot_model::api::{DraftContent, DraftState};
use portbot_model::{Millis, Sha};

use super::query::{from_json, row, sql, to_json};
use super::{Db, Result};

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

#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct DraftRow {
    pub task: i64,
    #[sqlx(try_from = "String")]
    pub origin: Sha,
    #[sqlx(try_from = "String")]
    pub onto: Sha,
    pub recipe: String,
    pub patch: String,
    #[sqlx(try_from = "String")]
    pub state: DraftState,
    #[sqlx(rename = "try")]
    pub try_id: Option<i64>,
    pub pushed_patch: Option<String>,
    pub pushed_commit: Option<String>,
    pub push_note: String,
}

const DRAFTS: &str =
    "SELECT task, origin, onto, recipe, patch, state, try, pushed_patch, pushed_commit, push_note FROM drafts";

impl Db {
    /// `row.id` is not used. Gives the new try's, or `None` if the key has one already.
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

    pub async fn try_row(&mut self, id: i64) -> Result<Option<TryRow>> {
        self.optional(sql!("SELECT * FROM tries WHERE id = $1", id)).await
    }

    pub async fn try_with_key(&mut self, project: &str, key: &str) -> Result<TryRow> {
        self.one(sql!("SELECT * FROM tries WHERE project = $1 AND key = $2", project, key)).await
    }

    /// Newest first.
    pub async fn tries(&mut self, project: &str, before: Option<i64>, limit: usize) -> Result<Vec<TryRow>> {
        let query = sql!("SELECT * FROM tries WHERE project = $1", project).then_if(" AND id < ", before);
        self.all(query.then_bind(" ORDER BY id DESC LIMIT ", limit)).await
    }

    /// By job: the try, a job with its patch, and the job that it is compared with.
    pub async fn try_jobs(&mut self, tries: &[i64]) -> Result<Vec<(i64, i64, i64)>> {
        let query = sql!("SELECT try, job, base_job FROM try_jobs").then_list(" WHERE try IN ", tries.iter().copied());
        self.all(query.then(" ORDER BY job")).await
    }

    pub async fn drafts(&mut self, project: &str) -> Result<Vec<DraftRow>> {
        self.all(sql!(DRAFTS).then_bind(" WHERE project = ", project)).await
    }

    pub async fn draft(&mut self, task: i64) -> Result<Option<DraftRow>> {
        self.optional(sql!(DRAFTS).then_bind(" WHERE task = ", task)).await
    }

    pub async fn draft_content(&mut self, task: i64) -> Result<DraftContent> {
        from_json(&self.one::<(String,)>(sql!("SELECT content FROM drafts WHERE task = $1", task)).await?.0)
    }

    /// Replaces a task's draft. What was pushed before stays on record.
    pub async fn save_draft(&mut self, project: &str, draft: &DraftRow, content: &DraftContent) -> Result<()> {
        let text = "INSERT INTO drafts (task, project, origin, onto, recipe, content, patch, state, try)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (task)
            DO UPDATE SET origin = $3, onto = $4, recipe = $5, content = $6, patch = $7, state = $8, try = $9";
        let (content, state) = (to_json(content), draft.state.as_str());
        let DraftRow { task, origin, onto, recipe, patch, try_id, .. } = draft.clone();
        self.execute(sql!(text, task, project, origin, onto, recipe, content, patch, state, try_id)).await.map(drop)
    }

    /// Records a try's verdict on its draft. False if another server has, or the draft has been replaced.
    pub async fn settle_draft(&mut self, task: i64, try_id: i64, state: DraftState) -> Result<bool> {
        let text = "UPDATE drafts SET state = $3 WHERE task = $1 AND try = $2 AND state <> $3";
        Ok(self.execute(sql!(text, task, try_id, state.as_str())).await? == 1)
    }

    /// `pushed` are the patch and its commit, if the push worked.
    pub async fn record_push(&mut self, task: i64, pushed: Option<(&str, &str)>, note: &str) -> Result<()> {
        let text = "UPDATE drafts SET pushed_patch = COALESCE($2, pushed_patch),
            pushed_commit = COALESCE($3, pushed_commit), push_note = $4 WHERE task = $1";
        let (patch, commit) = pushed.unzip();
        self.execute(sql!(text, task, patch, commit, note)).await.map(drop)
    }

    pub async fn delete_draft(&mut self, task: i64) -> Result<()> {
        self.execute(sql!("DELETE FROM drafts WHERE task = $1", task)).await.map(drop)
    }
}
