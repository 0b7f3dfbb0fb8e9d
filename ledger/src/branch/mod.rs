//! Compares a branch's finished ledger with that of the default branch, called the trunk here.
//!
//! The fold sees one history, so it knows neither that a commit is a backport nor how the trunk ported it.

mod comparison;
mod debts;
mod matching;

use std::cell::RefCell;
use std::sync::Arc;

use portbot_git::{Repo, Result};
use portbot_model::Sha;

use crate::backports::{Backport, Backports};
use crate::commits::Commit;
use crate::ledger::Ledger;
use comparison::Comparison;

impl Ledger {
    /// Finds the backports from `trunk`, and what is owed for them. Call it after each update of either ledger.
    pub fn compare_with(&mut self, repo: &Repo, trunk: &Self) -> Result<()> {
        let cache = RefCell::new(std::mem::take(&mut self.backports).cache.clone());
        let is_shared = |commit: &&Commit| trunk.commit_on(None, commit.sha).is_some_and(|there| there.is_landing);
        let point = self.landings(None).rfind(is_shared);
        let comparison = Comparison { repo, branch: self, trunk, shared: point.map_or(0, |it| it.landing), cache };
        let mut found = Backports { branch_point: point.map(|commit| commit.sha), ..Backports::default() };
        comparison.find_backports(&mut found)?;
        found.entries = comparison.entries(&found);
        found.cache = comparison.cache.into_inner();
        self.backports = Arc::new(found);
        Ok(())
    }

    /// Where the branch left the default branch. `None` if they share no commit.
    pub fn branch_point(&self) -> Option<&Commit> {
        self.commit(self.backports.branch_point?)
    }

    /// The baseline if none is configured. It hides the debts of the history that the default branch has too.
    pub fn default_baseline(&self) -> u32 {
        self.branch_point().map_or(0, |point| point.landing + 1)
    }

    /// The default branch's commits that `commit` is a backport of. A squashed backport has several.
    pub fn originals_of(&self, commit: Sha) -> &[Backport] {
        self.backports.by_commit.get(&commit).map_or(&[], Vec::as_slice)
    }

    /// The branch's backports of one of the default branch's commits, oldest first.
    pub fn backports_of(&self, original: Sha) -> &[Backport] {
        self.backports.by_original.get(&original).map_or(&[], Vec::as_slice)
    }
}
