//! A port that lives on a fork. It is folded as if it had just merged upstream, so an actual merge changes no debt.
//!
//! A rebase changes none either. It puts the port after the commits that it owes, but keeps the authors' dates, so each
//! of the fork's commits is folded at the place in upstream's history where it was written.

use portbot_git::Result;
use portbot_model::Sha;
use serde::{Deserialize, Serialize};

use crate::commits::{Commit, History};
use crate::fold::{Edits, Fold, Input};
use crate::ports::PortId;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Fork {
    port: PortId,
    /// A fold of no commits.
    empty: Fold,
    /// The fork's commits, up to its tip.
    pub own: Fold,
    /// The fork's commits that now come later than they were written, each after the landing that it was written on.
    moved: Vec<(Sha, Sha)>,
    /// The commits of `own` with those put back, if there are any.
    as_written: Option<Fold>,
    /// The fork's commits as they were written, followed by the upstream commits that it lacks.
    pub merged: Fold,
}

impl Fork {
    pub fn new(port: PortId, empty: Fold) -> Self {
        Self { port, own: empty.clone(), moved: Vec::new(), as_written: None, merged: empty.clone(), empty }
    }

    /// `tip` must have the last one among its first parents.
    pub fn update(&mut self, input: &Input<'_>, tip: Sha, upstream: &Fold) -> Result<()> {
        let has_advanced = self.own.history.index(tip).is_none();
        self.own.advance(input, tip)?;
        // A port that upstream has too was there all along.
        let moved = if upstream.has_files(self.port) { Vec::new() } else { self.find_moved(input, &upstream.history)? };
        let has_moved = moved != self.moved;
        if has_moved {
            self.as_written =
                (!moved.is_empty()).then(|| self.fold_moved(input, &moved, &upstream.history)).transpose()?;
            self.moved = moved;
        }
        if has_advanced || has_moved {
            self.as_written.iter_mut().try_for_each(|fold| fold.advance(input, tip))?;
            self.merged = self.as_written.as_ref().unwrap_or(&self.own).clone();
        }
        upstream.history.commits.last().map_or(Ok(()), |tip| self.merged.advance(input, tip.sha))
    }

    /// The first of the fork's commits, up to the last landing that it has in common with upstream, and the rest.
    fn split(&self, upstream: &History) -> (&[Commit], &[Commit]) {
        let commits = &self.own.history.commits;
        let is_shared = |commit: &Commit| upstream.index(commit.sha).is_some_and(|index| upstream[index].is_landing);
        commits
            .split_at(commits.iter().rposition(|commit| commit.is_landing && is_shared(commit)).map_or(0, |at| at + 1))
    }

    fn find_moved(&self, input: &Input<'_>, upstream: &History) -> Result<Vec<(Sha, Sha)>> {
        let (shared, own) = self.split(upstream);
        let mut landings: Vec<&Commit> = shared.iter().filter(|commit| commit.is_landing).collect();
        let mut moved = Vec::new();
        for commit in own.iter().take_while(|commit| upstream.index(commit.sha).is_none()) {
            let written = input.repo.commit(commit.sha)?.author_time;
            // The fork's commits keep their order, so none goes before the landing that the last one was written on.
            landings.drain(..landings.iter().rposition(|landing| landing.time <= written).unwrap_or(0));
            let [landing, _, ..] = landings[..] else { break };
            moved.push((landing.sha, commit.sha));
        }
        Ok(moved)
    }

    fn fold_moved(&self, input: &Input<'_>, moved: &[(Sha, Sha)], upstream: &History) -> Result<Fold> {
        let mut fold = self.empty.clone();
        for &(landing, commit) in moved {
            fold.advance(input, landing)?;
            fold.land_commits(input, commit, &[input.repo.commit(commit)?], Edits::default())?;
        }
        self.split(upstream).0.last().map_or(Ok(()), |base| fold.advance(input, base.sha))?;
        Ok(fold)
    }
}
