//! The commits that jobs and tasks name. The mirror is only a cache, and upstream may drop them.

use std::collections::HashSet;

use portbot_model::api::{CommitInfo, FileDiff};
use portbot_model::{Millis, Sha};
use serde::{Deserialize, Serialize};

use super::query::{row, sql, to_json};
use super::{Db, Result, compress, damaged, decompress};

#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct StoredCommit {
    #[sqlx(try_from = "String")]
    pub sha: Sha,
    #[sqlx(try_from = "i64")]
    pub landing: u32,
    pub position: Option<i64>,
    pub title: String,
    pub author: String,
    pub committed_at: Millis,
    pub identity: String,
}

/// What a commit said and changed.
#[derive(Default, Serialize, Deserialize)]
pub struct CommitContent {
    pub message: String,
    pub parents: Vec<Sha>,
    pub files: Vec<String>,
    pub diff: Vec<FileDiff>,
}

impl StoredCommit {
    pub fn info(&self, dropped: bool) -> CommitInfo {
        CommitInfo {
            hash: self.sha,
            position: self.position.and_then(|position| position.try_into().ok()),
            landing: self.landing,
            title: self.title.clone(),
            author: self.author.clone(),
            time: self.committed_at,
            dropped,
        }
    }
}

impl Db {
    pub async fn remember_commits(&mut self, project: &str, mut commits: Vec<StoredCommit>) -> Result<()> {
        // In one order everywhere, so that two servers cannot deadlock on the same rows.
        commits.sort_by_key(|commit| commit.sha);
        commits.dedup_by_key(|commit| commit.sha);
        let row = |c: StoredCommit| {
            row![project, c.sha, c.landing, c.position, c.title, c.author, c.committed_at, c.identity]
        };
        let head = "INSERT INTO commits (project, sha, landing, position, title, author, committed_at, identity)";
        self.insert(head, commits.into_iter().map(row).collect(), "ON CONFLICT DO NOTHING").await.map(drop)
    }

    pub async fn commits(&mut self, project: &str, shas: &[Sha]) -> Result<Vec<StoredCommit>> {
        let mut commits = Vec::new();
        for shas in shas.chunks(500) {
            let query = sql!("SELECT * FROM commits WHERE project = $1", project);
            commits.extend(self.all(query.then_list(" AND sha IN ", shas.iter().copied())).await?);
        }
        Ok(commits)
    }

    /// Up to two commits whose hashes start with these lower-case hex digits.
    pub async fn commits_starting(&mut self, project: &str, digits: &str) -> Result<Vec<StoredCommit>> {
        let text = "SELECT * FROM commits WHERE project = $1 AND sha BETWEEN $2 AND $3 LIMIT 2";
        self.all(sql!(text, project, format!("{digits:0<40}"), format!("{digits:f<40}"))).await
    }

    pub async fn save_commit_content(&mut self, project: &str, sha: Sha, content: &CommitContent) -> Result<()> {
        let text = "INSERT INTO commit_contents (project, sha, zstd) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        self.execute(sql!(text, project, sha, compress(to_json(content).as_bytes()))).await.map(drop)
    }

    pub async fn commit_content(&mut self, project: &str, sha: Sha) -> Result<Option<CommitContent>> {
        let query = sql!("SELECT zstd FROM commit_contents WHERE project = $1 AND sha = $2", project, sha);
        let row: Option<(Vec<u8>,)> = self.optional(query).await?;
        row.map(|(zstd,)| serde_json::from_slice(&decompress(&zstd)?).map_err(damaged)).transpose()
    }

    pub async fn commits_with_content(&mut self, project: &str) -> Result<HashSet<Sha>> {
        let rows: Vec<(String,)> =
            self.all(sql!("SELECT sha FROM commit_contents WHERE project = $1", project)).await?;
        rows.into_iter().map(|(sha,)| sha.parse().map_err(damaged)).collect()
    }

    /// 0 if none was ever set.
    pub async fn baseline(&mut self, project: &str) -> Result<u32> {
        let kept: Option<(i64,)> =
            self.optional(sql!("SELECT landing FROM baselines WHERE project = $1", project)).await?;
        Ok(kept.map_or(0, |(landing,)| landing as u32))
    }

    pub async fn set_baseline(&mut self, project: &str, landing: u32) -> Result<()> {
        let text =
            "INSERT INTO baselines (project, landing) VALUES ($1, $2) ON CONFLICT (project) DO UPDATE SET landing = $2";
        self.execute(sql!(text, project, landing)).await.map(drop)
    }

    /// The landing where building began for a target. The first call settles it.
    pub async fn first_landing(&mut self, project: &str, target: &str, tip: u32) -> Result<u32> {
        let text = "INSERT INTO starts (project, target, landing) VALUES ($1, $2, $3)
            ON CONFLICT (project, target)
            DO UPDATE SET landing = CASE WHEN starts.landing > $3 THEN $3 ELSE starts.landing END
            RETURNING landing";
        Ok(self.one::<(i64,)>(sql!(text, project, target, tip)).await?.0 as u32)
    }
}
