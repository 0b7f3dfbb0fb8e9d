//! The ledger of a whole project: upstream's fold, and one for each port that lives on a fork.

use std::collections::BTreeMap;
use std::sync::Arc;

use portbot_model::Sha;
use portbot_model::config::Config;

use crate::entry::{Entry, Problem};
use crate::error::Result;
use crate::fold::{Fold, Rules, Source};
use crate::history::{Commit, History, Key, LookupError};
use crate::layout::{Layout, PortId};
use crate::message::review_key;
use crate::repo::{Repo, Revisions};
use crate::walk::first_parents;

/// Where the branches stand. One repository must hold them all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tips {
    pub upstream: Sha,
    /// By port, for those with their own `repo` or `branch`. One that is left out has no entries.
    pub forks: BTreeMap<String, Sha>,
}

impl From<Sha> for Tips {
    fn from(upstream: Sha) -> Self {
        Self { upstream, forks: BTreeMap::new() }
    }
}

/// A fork is folded as if it had just merged upstream, so really merging changes no debt.
#[derive(Debug, Clone)]
struct Fork {
    /// Up to the fork's tip.
    own: Fold,
    /// The same, and then the upstream commits that the fork lacks.
    merged: Fold,
}

/// What each port owes, derived from git alone. It holds no repository.
#[derive(Debug, Clone)]
pub struct Ledger {
    rules: Arc<Rules>,
    /// Unset before the first update, and after one that failed.
    tips: Option<Tips>,
    upstream: Fold,
    forks: BTreeMap<PortId, Fork>,
    is_shallow: bool,
}

impl Ledger {
    pub fn new(config: &Config) -> Self {
        Self::empty(Arc::new(Rules::new(config)))
    }

    fn empty(rules: Arc<Rules>) -> Self {
        let in_tree = rules.layout.ports.iter().enumerate().filter(|(_, port)| !port.is_fork).map(|(id, _)| id);
        let upstream = Fold::new(rules.clone(), in_tree.collect());
        Self { rules, tips: None, upstream, forks: BTreeMap::new(), is_shallow: false }
    }

    /// Whether [`Self::update`] would only add commits, because each branch has its old tip among its first parents.
    pub fn is_incremental(&self, repo: &Repo, tips: &Tips) -> Result<bool> {
        let Some(old) = &self.tips else { return Ok(false) };
        let history = &self.upstream.history;
        // Deepening a shallow clone puts commits before the first.
        let was_deepened = self.is_shallow && !repo.commit(history[0].sha).is_ok_and(|first| first.parents.is_empty());
        if was_deepened || !old.forks.keys().eq(tips.forks.keys()) {
            return Ok(false);
        }
        let forks =
            self.forks.iter().map(|(&port, fork)| (&fork.own.history, tips.forks[&self.layout().ports[port].name]));
        for (history, tip) in forks.chain([(history, tips.upstream)]) {
            let (_, reached) = first_parents(repo, tip, |sha| history.index(sha).is_some())?;
            if reached != history.commits.last().map(|commit| commit.sha) {
                return Ok(false);
            }
        }
        // A fork's commit that becomes upstream's gets a position, which the fork's fold did not know.
        let (landings, _) = first_parents(repo, tips.upstream, |sha| history.index(sha).is_some())?;
        Ok(!landings.iter().any(|&sha| self.forks.values().any(|fork| fork.own.history.index(sha).is_some())))
    }

    /// Brings the ledger up to `tips`, from the start if history was rewritten.
    ///
    /// After an error it may hold only part of the history, and the next update starts again.
    pub fn update(&mut self, repo: &Repo, tips: &Tips) -> Result<()> {
        if !self.is_incremental(repo, tips)? {
            *self = Self::empty(self.rules.clone());
        }
        let old = self.tips.take();
        self.is_shallow = repo.is_shallow();
        let revisions = Revisions::read(repo);
        let source = Source { repo, revisions: &revisions, upstream: None };
        advance(&mut self.upstream, &source, tips.upstream)?;
        let source = Source { upstream: Some(&self.upstream.history), ..source };
        for (name, &tip) in &tips.forks {
            let Some(port) = self.layout().id(name).filter(|&port| self.layout().ports[port].is_fork) else { continue };
            let fork = self.forks.entry(port).or_insert_with(|| {
                let fold = Fold::new(self.rules.clone(), [port].into_iter().collect());
                Fork { own: fold.clone(), merged: fold }
            });
            if old.as_ref().is_none_or(|old| old.forks[name] != tip) {
                advance(&mut fork.own, &source, tip)?;
                fork.merged = fork.own.clone();
            }
            advance(&mut fork.merged, &source, tips.upstream)?;
        }
        self.tips = Some(tips.clone());
        Ok(())
    }

    /// The tips of the last update.
    pub fn tips(&self) -> Option<&Tips> {
        self.tips.as_ref()
    }

    pub fn layout(&self) -> &Layout {
        &self.rules.layout
    }

    /// Upstream's commits in fold order: by landing, and parents first within each.
    pub fn commits(&self) -> &[Commit] {
        &self.upstream.history.commits
    }

    /// The commits of the branch that `port` lives on, in fold order. `None` means upstream.
    pub fn branch(&self, port: Option<&str>) -> &[Commit] {
        let fork = port.and_then(|port| self.forks.get(&self.layout().id(port)?));
        fork.map_or(self.commits(), |fork| &fork.own.history.commits)
    }

    /// The first-parent commits of [`Self::branch`], oldest first.
    pub fn landings(&self, port: Option<&str>) -> impl DoubleEndedIterator<Item = &Commit> + use<'_> {
        self.branch(port).iter().filter(|commit| commit.is_landing)
    }

    /// The commits that a landing of [`Self::branch`] brought in, itself last.
    pub fn brought(&self, port: Option<&str>, landing: u32) -> &[Commit] {
        let commits = self.branch(port);
        let start = commits.partition_point(|commit| commit.landing < landing);
        &commits[start..commits.partition_point(|commit| commit.landing <= landing)]
    }

    /// A commit as upstream has it, or else as a fork does.
    pub fn commit(&self, sha: Sha) -> Option<&Commit> {
        self.histories().find_map(|history| Some(&history[history.index(sha)?]))
    }

    /// The commit that someone means by a position, the start of a hash, a bug id or a review's address.
    pub fn lookup(&self, text: &str) -> Result<&Commit, LookupError> {
        let text = text.trim();
        let meanings = |history| History::meanings(history, text).into_iter().map(move |index| &history[index]);
        let found = self.histories().map(|history| distinct(meanings(history))).find(|found| !found.is_empty());
        match found.as_deref() {
            None => Err(LookupError::Unknown(text.to_owned())),
            Some([commit]) => Ok(commit),
            Some(several) => Err(LookupError::Ambiguous {
                text: text.to_owned(),
                candidates: several.iter().map(|commit| commit.sha).collect(),
            }),
        }
    }

    /// The commits that landed from a review, oldest first.
    pub fn reviewed_at(&self, url: &str) -> Vec<&Commit> {
        self.find(Key::Review(&review_key(url)))
    }

    /// The commits with a given [`Commit::identity`], oldest first.
    pub fn with_identity(&self, identity: &str) -> Vec<&Commit> {
        self.find(Key::Identity(&hex::decode(identity).unwrap_or_default()))
    }

    /// Whether a later commit has undone this one, and has not been undone in turn.
    pub fn is_reverted(&self, sha: Sha) -> bool {
        self.folds().any(|fold| fold.is_reverted(sha))
    }

    /// A port's entries, in the order of their origins.
    pub fn entries(&self, port: &str) -> impl Iterator<Item = &Entry> + use<'_> {
        self.fold_of(port).into_iter().flat_map(|(fold, port)| fold.entries(port))
    }

    /// Every entry, port by port.
    pub fn all_entries(&self) -> impl Iterator<Item = &Entry> {
        self.layout().ports.iter().flat_map(|port| self.entries(&port.name))
    }

    pub fn entry(&self, port: &str, origin: Sha) -> Option<&Entry> {
        let (fold, port) = self.fold_of(port)?;
        fold.entry(port, origin)
    }

    /// Those of the `open` origins that come earlier and touch the same code, oldest first.
    pub fn blocked_by(&self, port: &str, origin: Sha, open: impl Iterator<Item = Sha>) -> Vec<Sha> {
        self.fold_of(port).map_or_else(Vec::new, |(fold, port)| fold.overlapping(port, origin, open))
    }

    /// The oldest landing of `port`'s branch since which nothing has changed that a draft of `origin` is made from.
    pub fn draft_basis(&self, port: &str, origin: Sha) -> u32 {
        let tip = self.branch(Some(port)).last().map_or(0, |tip| tip.landing);
        let Some((fold, port)) = self.fold_of(port) else { return tip };
        let branch = self.forks.get(&port).map_or(&self.upstream, |fork| &fork.own);
        // A draft that adds, moves or deletes a file also reads the shared files that list it.
        if fold.owes_changes_only(port, origin) { branch.last_backend_change } else { tip }
    }

    /// The references in port commits that name nothing, or contradict themselves.
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.folds().flat_map(|fold| &fold.problems)
    }

    /// What the repository lacked, and so what the ledger may have missed.
    pub fn warnings(&self) -> Vec<String> {
        let shallow = "the clone is shallow, so debts from before its first commit are missing; \
                       run `git fetch --unshallow`";
        let mut warnings = Vec::from_iter(self.is_shallow.then(|| shallow.to_owned()));
        warnings.extend(self.folds().flat_map(Fold::warnings));
        warnings.dedup();
        warnings
    }

    fn folds(&self) -> impl Iterator<Item = &Fold> {
        [&self.upstream].into_iter().chain(self.forks.values().map(|fork| &fork.merged))
    }

    fn histories(&self) -> impl Iterator<Item = &History> {
        [&self.upstream.history].into_iter().chain(self.forks.values().map(|fork| &fork.own.history))
    }

    fn fold_of(&self, port: &str) -> Option<(&Fold, PortId)> {
        let port = self.layout().id(port)?;
        Some((self.forks.get(&port).map_or(&self.upstream, |fork| &fork.merged), port))
    }

    fn find(&self, key: Key<'_>) -> Vec<&Commit> {
        distinct(self.histories().flat_map(|history| history.find(key).iter().map(move |&index| &history[index])))
    }
}

fn advance(fold: &mut Fold, source: &Source<'_>, tip: Sha) -> Result<()> {
    let (landings, _) = first_parents(source.repo, tip, |sha| fold.history.index(sha).is_some())?;
    let rules = fold.rules.clone();
    source.repo.visit_landings(&landings, &rules.layout, |landing| fold.land(source, landing))
}

fn distinct<'a>(commits: impl Iterator<Item = &'a Commit>) -> Vec<&'a Commit> {
    let mut seen = std::collections::HashSet::new();
    commits.filter(|commit| seen.insert(commit.sha)).collect()
}
