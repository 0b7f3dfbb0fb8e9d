//! Writes commits and branches. Nothing here touches the index, the work tree or `HEAD`.

use git2::build::TreeUpdateBuilder;
use git2::{ErrorCode, FileMode, Signature, Time};
use portbot_model::Sha;

use crate::error::Result;
use crate::ids::{oid, sha};
use crate::patch::{AUTHOR_EMAIL, AUTHOR_NAME, File, FileEdit};
use crate::repo::Repo;

const REFLOG_MESSAGE: &str = "portbot draft";

pub fn is_valid_branch_name(name: &str) -> bool {
    git2::Branch::name_is_valid(name).unwrap_or(false)
}

impl Repo {
    /// Commits `edits` on top of `parent`, as the user that git is configured with. `time` is in Unix seconds.
    pub fn write_commit(&self, parent: Sha, edits: &[FileEdit], message: &str, time: i64) -> Result<Sha> {
        let git = &self.git;
        let mut update = TreeUpdateBuilder::new();
        let written: Vec<&(String, File)> = edits.iter().filter_map(|edit| edit.new.as_ref()).collect();
        for (path, _) in edits.iter().filter_map(|edit| edit.old.as_ref()) {
            if written.iter().all(|(new, _)| new != path) {
                update.remove(path.as_str());
            }
        }
        for (path, file) in written {
            let modes = [FileMode::BlobExecutable, FileMode::Link];
            let mode = modes.into_iter().find(|&mode| u32::from(mode) == file.mode).unwrap_or(FileMode::Blob);
            update.upsert(path.as_str(), git.blob(&file.bytes)?, mode);
        }
        let parent = git.find_commit(oid(parent))?;
        let tree = git.find_tree(update.create_updated(git, &parent.tree()?)?)?;

        let user = git.signature().ok();
        let identity = user.as_ref().and_then(|user| user.name().ok().zip(user.email().ok()));
        let (name, email) = identity.unwrap_or((AUTHOR_NAME, AUTHOR_EMAIL));
        let author = Signature::new(name, email, &Time::new(time, 0))?;
        Ok(sha(git.commit(None, &author, &author, message, &tree, &[&parent])?))
    }

    /// Returns false, and changes nothing, if the branch already exists.
    pub fn create_branch(&self, branch: &str, commit: Sha) -> Result<bool> {
        let name = format!("refs/heads/{branch}");
        if self.has_reftable() {
            // The empty last argument makes git refuse if the ref exists.
            return Ok(self.run_git(&["update-ref", "-m", REFLOG_MESSAGE, &name, &commit.to_string(), ""])?.is_some());
        }
        match self.git.reference(&name, oid(commit), false, REFLOG_MESSAGE) {
            Err(cause) if cause.code() == ErrorCode::Exists => Ok(false),
            created => Ok(created.map(|_| true)?),
        }
    }
}
