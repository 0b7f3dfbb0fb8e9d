//! Puts new commits in fold order: landing by landing, and parents first within each.

use std::collections::HashSet;

use portbot_model::Sha;

use crate::error::Result;

use crate::repo::{CommitDetails, Repo};

/// The first-parent commits from `tip` back to one that `known` accepts, oldest first, and that one.
pub(crate) fn first_parents(repo: &Repo, tip: Sha, known: impl Fn(Sha) -> bool) -> Result<(Vec<Sha>, Option<Sha>)> {
    let (mut line, mut next) = (Vec::new(), Some(tip));
    while let Some(sha) = next.filter(|&sha| !known(sha)) {
        line.push(sha);
        next = repo.commit(sha)?.parents.first().copied();
    }
    line.reverse();
    Ok((line, next))
}

/// `tip` and those of its ancestors that are not `known`, parents first.
pub(crate) fn ancestors(repo: &Repo, tip: Sha, known: impl Fn(Sha) -> bool) -> Result<Vec<CommitDetails>> {
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    let mut stack = vec![repo.commit(tip)?];
    while let Some(commit) = stack.last() {
        match commit.parents.iter().find(|&&parent| !known(parent) && seen.insert(parent)) {
            Some(&parent) => stack.push(repo.commit(parent)?),
            None => order.extend(stack.pop()),
        }
    }
    Ok(order)
}
