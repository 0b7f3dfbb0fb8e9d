//! Commits drafts to a new branch. This is the only code here that writes to a repository.

use git2::build::TreeUpdateBuilder;
use git2::{FileMode, Signature, Time};
use portbot_model::Sha;

use super::patch::{AUTHOR_EMAIL, AUTHOR_NAME, File};
use super::{Draft, DraftError};
use crate::repo::{Repo, oid, sha};

/// Commits a series on top of the commit that it was drafted onto, and returns the last commit.
///
/// Only objects and the new branch are written: never the index, the work tree or `HEAD`. A branch
/// that already holds this very series is fine, and one that holds anything else is left alone.
pub fn commit_to_branch(repo: &Repo, onto: Sha, drafts: &[Draft], branch: &str) -> Result<Sha, DraftError> {
    if !git2::Branch::name_is_valid(branch).unwrap_or(false) {
        return Err(DraftError::BranchName(branch.to_owned()));
    }
    let git = repo.raw();
    let user = git.signature().ok();
    let identity = user.as_ref().and_then(|user| user.name().ok().zip(user.email().ok()));
    let (name, email) = identity.unwrap_or((AUTHOR_NAME, AUTHOR_EMAIL));
    let mut tip = git.find_commit(oid(onto))?;
    for draft in drafts.iter().filter(|draft| !draft.is_empty()) {
        let mut update = TreeUpdateBuilder::new();
        let written: Vec<&(String, File)> = draft.edits.iter().filter_map(|edit| edit.new.as_ref()).collect();
        for (path, _) in draft.edits.iter().filter_map(|edit| edit.old.as_ref()) {
            if written.iter().all(|(new, _)| new != path) {
                update.remove(path.as_str());
            }
        }
        for (path, file) in written {
            let modes = [FileMode::BlobExecutable, FileMode::Link];
            let mode = modes.into_iter().find(|&mode| u32::from(mode) == file.mode).unwrap_or(FileMode::Blob);
            update.upsert(path.as_str(), git.blob(&file.bytes)?, mode);
        }
        let tree = git.find_tree(update.create_updated(git, &tip.tree()?)?)?;
        let author = Signature::new(name, email, &Time::new(draft.time, 0))?;
        tip = git.find_commit(git.commit(None, &author, &author, &draft.message, &tree, &[&tip])?)?;
    }
    let tip = sha(tip.id());
    // Creating the branch that an empty checkout is on would change what it has checked out.
    let is_done = repo.resolve(&format!("refs/heads/{branch}")).ok() == Some(tip)
        || (repo.current_branch().as_deref() != Some(branch) && repo.create_branch(branch, tip)?);
    is_done.then_some(tip).ok_or_else(|| DraftError::BranchExists(branch.to_owned()))
}
