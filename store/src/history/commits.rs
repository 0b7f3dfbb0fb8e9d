//! The commits that jobs and tasks refer to, stored so that they stay readable after a force push.

use std::collections::HashSet;

use portbot_model::api::{CommitInfo, FileDiff};
use portbot_model::{Millis, Sha};
use serde::{Deserialize, Serialize};

use crate::codec::{compress, decompress, to_json};
use crate::error::{Result, damaged};
use crate::sql::{Reader, Transaction, row, sql};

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
    /// Stays the same when the commit is rebased.
    pub identity: String,
}

/// A commit's message and diff.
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

impl Reader {
    pub async fn commits(&mut self, project: &str, shas: &[Sha]) -> Result<Vec<StoredCommit>> {
        self.all_in(sql!("SELECT * FROM commits WHERE project = $1 AND sha IN", project), shas).await
    }

    /// Up to two commits whose hashes start with these lower-case hex digits. Two mean that the prefix is ambiguous.
    pub async fn commits_with_prefix(&mut self, project: &str, digits: &str) -> Result<Vec<StoredCommit>> {
        let text = "SELECT * FROM commits WHERE project = $1 AND sha BETWEEN $2 AND $3 LIMIT 2";
        self.all(sql!(text, project, format!("{digits:0<40}"), format!("{digits:f<40}"))).await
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
}

impl Transaction {
    pub async fn save_commits(&mut self, project: &str, mut commits: Vec<StoredCommit>) -> Result<()> {
        // Insert in a fixed order, so that two servers cannot deadlock on the same rows.
        commits.sort_by_key(|commit| commit.sha);
        commits.dedup_by_key(|commit| commit.sha);
        let row = |c: StoredCommit| {
            row![project, c.sha, c.landing, c.position, c.title, c.author, c.committed_at, c.identity]
        };
        let head = "INSERT INTO commits (project, sha, landing, position, title, author, committed_at, identity)";
        self.insert(head, commits.into_iter().map(row).collect(), "ON CONFLICT DO NOTHING").await.map(drop)
    }

    pub async fn save_commit_content(&mut self, project: &str, sha: Sha, content: &CommitContent) -> Result<()> {
        let text = "INSERT INTO commit_contents (project, sha, zstd) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        self.execute(sql!(text, project, sha, compress(to_json(content).as_bytes()))).await.map(drop)
    }
}
