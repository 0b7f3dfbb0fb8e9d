//! The latest draft of each port task.

use portbot_model::Sha;
use portbot_model::api::{DraftContent, DraftState};

use crate::codec::{from_json, to_json};
use crate::error::Result;
use crate::sql::{Reader, Transaction, sql};

#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct DraftRow {
    pub task: i64,
    #[sqlx(try_from = "String")]
    pub origin: Sha,
    #[sqlx(try_from = "String")]
    pub onto: Sha,
    /// Identifies the configuration and the version of Portbot that made it. The commits that it cherry-picks follow, each after a space.
    pub recipe: String,
    pub patch: String,
    #[sqlx(try_from = "String")]
    pub state: DraftState,
    #[sqlx(rename = "try")]
    pub try_id: Option<i64>,
    pub pushed_patch: Option<String>,
    pub pushed_commit: Option<String>,
    /// Where it was pushed, or why the push failed.
    pub push_note: String,
}

const DRAFTS: &str =
    "SELECT task, origin, onto, recipe, patch, state, try, pushed_patch, pushed_commit, push_note FROM drafts";

impl Reader {
    pub async fn drafts(&mut self, project: &str) -> Result<Vec<DraftRow>> {
        self.all(sql!(DRAFTS).then_bind(" WHERE project = ", project)).await
    }

    pub async fn draft(&mut self, task: i64) -> Result<Option<DraftRow>> {
        self.optional(sql!(DRAFTS).then_bind(" WHERE task = ", task)).await
    }

    pub async fn draft_content(&mut self, task: i64) -> Result<DraftContent> {
        from_json(&self.one::<(String,)>(sql!("SELECT content FROM drafts WHERE task = $1", task)).await?.0)
    }
}

impl Transaction {
    /// Replaces a task's draft. The record of its last push is kept.
    pub async fn save_draft(&mut self, project: &str, draft: &DraftRow, content: &DraftContent) -> Result<()> {
        let text = "INSERT INTO drafts (task, project, origin, onto, recipe, content, patch, state, try)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (task)
            DO UPDATE SET origin = $3, onto = $4, recipe = $5, content = $6, patch = $7, state = $8, try = $9";
        let content = to_json(content);
        let state = draft.state.as_str();
        let DraftRow { task, origin, onto, recipe, patch, try_id, .. } = draft.clone();
        self.execute(sql!(text, task, project, origin, onto, recipe, content, patch, state, try_id)).await.map(drop)
    }

    /// Records the result of a draft's try. False if another server already did, or if the draft was replaced.
    pub async fn set_draft_state(&mut self, task: i64, try_id: i64, state: DraftState) -> Result<bool> {
        let text = "UPDATE drafts SET state = $3 WHERE task = $1 AND try = $2 AND state <> $3";
        Ok(self.execute(sql!(text, task, try_id, state.as_str())).await? == 1)
    }

    /// `pushed` is the patch's digest and the pushed commit, if the push succeeded.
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
