//! What a commit said and changed. The database keeps a copy for the commits that tasks name.

use portbot_model::Sha;
use portbot_store::CommitContent;

use super::Repository;
use crate::base::{Error, Result};

impl Repository {
    /// A commit's message, parents and files. They are empty if neither the mirror nor the database has them.
    pub async fn content(&self, sha: Sha) -> Result<CommitContent> {
        match self.read_content(sha).await {
            Ok(content) => Ok(content),
            Err(_) => Ok(self.store.read().await?.commit_content(self.project.name(), sha).await?.unwrap_or_default()),
        }
    }

    /// Copies a commit, with its diff, from the mirror to the database. It does nothing if the mirror lacks it.
    pub async fn save_content(&self, sha: Sha) -> Result<()> {
        let Ok(content) = self.read_content(sha).await else { return Ok(()) };
        let Ok(diff) = self.diffs.read_whole(sha).await else { return Ok(()) };
        let mut db = self.store.write().await?;
        db.save_commit_content(self.project.name(), sha, &CommitContent { diff, ..content }).await?;
        Ok(db.commit().await?)
    }

    async fn read_content(&self, sha: Sha) -> Result<CommitContent> {
        let read = self.mirror.read(move |repo| Ok((repo.commit(sha)?, repo.changed_files(sha)?))).await;
        let (details, files) = read.map_err(Error::unavailable)?;
        Ok(CommitContent { message: details.message, parents: details.parents, files, diff: Vec::new() })
    }
}
