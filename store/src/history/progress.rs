//! Positions in a project's history: its baseline, where building began, and how far upstream has been followed.

use portbot_model::Millis;
use portbot_model::config::{branch_key, split_branch_key};

use crate::error::Result;
use crate::sql::{Reader, Transaction, sql};

#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct SyncRow {
    /// Where the project's branches were when tasks and jobs were last updated.
    pub tips: String,
    /// When a server last saw the branches at `tips`.
    pub seen_at: Millis,
}

impl Reader {
    /// The landing that `baseline` last resolved to, or 0 if it was never set.
    pub async fn baseline(&mut self, project: &str) -> Result<u32> {
        let query = sql!("SELECT landing FROM baselines WHERE project = $1", project);
        Ok(self.optional::<(i64,)>(query).await?.map_or(0, |(landing,)| landing as u32))
    }

    /// The branches of a project, other than its default one, that have ever been synced.
    pub async fn synced_branches(&mut self, project: &str) -> Result<Vec<String>> {
        let text = "SELECT project FROM syncs WHERE substr(project, 1, length($1)) = $1";
        let keys: Vec<(String,)> = self.all(sql!(text, branch_key(project, Some("")))).await?;
        Ok(keys.iter().filter_map(|(key,)| Some(split_branch_key(key).1?.to_owned())).collect())
    }

    pub async fn last_sync(&mut self, project: &str) -> Result<Option<SyncRow>> {
        self.optional(sql!("SELECT tips, seen_at FROM syncs WHERE project = $1", project)).await
    }
}

impl Transaction {
    pub async fn set_baseline(&mut self, project: &str, landing: u32) -> Result<()> {
        let text =
            "INSERT INTO baselines (project, landing) VALUES ($1, $2) ON CONFLICT (project) DO UPDATE SET landing = $2";
        self.execute(sql!(text, project, landing)).await.map(drop)
    }

    /// The landing where building began for a target: the lowest `tip` that this has been called with.
    pub async fn first_landing(&mut self, project: &str, target: &str, tip: u32) -> Result<u32> {
        let text = "INSERT INTO starts (project, target, landing) VALUES ($1, $2, $3)
            ON CONFLICT (project, target)
            DO UPDATE SET landing = CASE WHEN starts.landing > $3 THEN $3 ELSE starts.landing END
            RETURNING landing";
        Ok(self.one::<(i64,)>(sql!(text, project, target, tip)).await?.0 as u32)
    }

    pub async fn record_sync(&mut self, project: &str, tips: &str, now: Millis) -> Result<()> {
        let text = "INSERT INTO syncs (project, tips, seen_at) VALUES ($1, $2, $3)
            ON CONFLICT (project) DO UPDATE SET tips = $2, seen_at = $3";
        self.execute(sql!(text, project, tips, now)).await.map(drop)
    }

    /// Records that upstream is still at `tips`. Does nothing if another server has recorded other tips since.
    pub async fn confirm_sync(&mut self, project: &str, tips: &str, now: Millis) -> Result<()> {
        let query = sql!("UPDATE syncs SET seen_at = $3 WHERE project = $1 AND tips = $2", project, tips, now);
        self.execute(query).await.map(drop)
    }
}
