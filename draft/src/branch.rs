//! Commits drafts to a new branch.

use portbot_git::{Repo, is_valid_branch_name};
use portbot_model::Sha;

use crate::error::DraftError;
use crate::output::Draft;

/// Commits a series on top of `onto`, and returns the last commit.
///
/// It succeeds if the branch already holds exactly this series. A branch that holds anything else is left alone.
pub fn commit_to_branch(repo: &Repo, onto: Sha, drafts: &[Draft], branch: &str) -> Result<Sha, DraftError> {
    if !is_valid_branch_name(branch) {
        return Err(DraftError::BranchName(branch.to_owned()));
    }
    let mut tip = onto;
    for draft in drafts.iter().filter(|draft| !draft.is_empty()) {
        tip = repo.write_commit(tip, &draft.edits, &draft.message, draft.time)?;
    }
    if repo.resolve(&format!("refs/heads/{branch}")).ok() == Some(tip) {
        return Ok(tip);
    }
    // `HEAD` can name a branch that does not exist yet. Creating that branch would change what is checked out.
    if repo.current_branch().as_deref() == Some(branch) || !repo.create_branch(branch, tip)? {
        return Err(DraftError::BranchExists(branch.to_owned()));
    }
    Ok(tip)
}
