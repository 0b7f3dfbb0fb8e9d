//! Lists commits in topological order, ignoring their dates.

use std::collections::HashSet;

use portbot_model::Sha;

use crate::error::Result;
use crate::ids::{oid, sha};
use crate::repo::{CommitDetails, Repo};

impl Repo {
    /// Follows first parents from `tip` until `is_known` accepts a commit.
    ///
    /// Returns the commits passed on the way, oldest first, and the known commit, if one was reached.
    pub fn first_parents(&self, tip: Sha, is_known: impl Fn(Sha) -> bool) -> Result<(Vec<Sha>, Option<Sha>)> {
        let mut commits = Vec::new();
        let mut next = Some(tip);
        while let Some(sha) = next.filter(|&sha| !is_known(sha)) {
            commits.push(sha);
            next = self.commit(sha)?.parents.first().copied();
        }
        commits.reverse();
        Ok((commits, next))
    }

    /// `tip` and its ancestors, parents first, without those that `is_known` accepts.
    pub fn ancestors(&self, tip: Sha, is_known: impl Fn(Sha) -> bool) -> Result<Vec<CommitDetails>> {
        let mut commits = Vec::new();
        let mut seen = HashSet::new();
        let mut stack = vec![self.commit(tip)?];
        while let Some(commit) = stack.last() {
            match commit.parents.iter().find(|&&parent| !is_known(parent) && seen.insert(parent)) {
                Some(&parent) => stack.push(self.commit(parent)?),
                None => commits.extend(stack.pop()),
            }
        }
        Ok(commits)
    }

    /// The commits of `git log from..to`, children first.
    pub fn range(&self, from: Sha, to: Sha) -> Result<Vec<Sha>> {
        let mut walk = self.git.revwalk()?;
        walk.set_sorting(git2::Sort::TOPOLOGICAL)?;
        walk.push(oid(to))?;
        walk.hide(oid(from))?;
        walk.map(|id| Ok(sha(id?))).collect()
    }
}
