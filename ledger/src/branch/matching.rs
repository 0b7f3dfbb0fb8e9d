//! Recognises backports: by a cherry-pick line, a `Change-Id`, an equal patch or a bug id, in that order.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use portbot_git::Result;
use portbot_model::Sha;
use portbot_model::api::BackportEvidence;

use super::comparison::Comparison;
use crate::backports::{Backport, Backports};
use crate::commits::{Commit, CommitIndex, LookupKey};
use crate::message::{CitationKind, Message, Reference, Title};

/// How many commits with a like title are compared with one commit.
const MAX_LIKE_TITLES: usize = 20;

/// Commits, by the files that they changed.
type ByFiles = HashMap<Arc<[String]>, Vec<Sha>>;

impl Comparison<'_> {
    pub fn find_backports(&self, found: &mut Backports) -> Result<()> {
        let by_files = LazyCell::new(|| self.ledger_commits_by_files());
        // What a merge of the trunk brought is the trunk's very commits.
        let is_own = |commit: &&Commit| {
            commit.landing > self.shared
                && commit.parents.len() == 1
                && (commit.is_landing || self.trunk.commit_on(None, commit.sha).is_none())
        };
        for commit in self.branch.commits().iter().filter(is_own) {
            let (message, picked) = &*self.message(commit.sha)?;
            let identity =
                message.change_id.as_ref().map_or(BackportEvidence::Authorship, |_| BackportEvidence::ChangeId);
            let rules: [(BackportEvidence, &dyn Fn() -> Vec<Sha>); 4] = [
                (BackportEvidence::CherryPickLine, &|| picked.iter().filter_map(|hash| self.with_hash(hash)).collect()),
                (identity, &|| self.trunk.with_identity(&commit.identity()).iter().map(|it| it.sha).collect()),
                (BackportEvidence::Patch, &|| self.with_patch_of(commit, &by_files)),
                (BackportEvidence::BugId, &|| self.with_bug_of(commit, message, found)),
            ];
            let matched = rules.into_iter().find_map(|(evidence, rule)| {
                let originals = rule().into_iter().filter(|&original| self.may_be_original(original, commit));
                let backports =
                    Vec::from_iter(originals.map(|original| Backport { commit: commit.sha, original, evidence }));
                (!backports.is_empty()).then_some(backports)
            });
            if let Some(backports) = matched {
                backports.iter().for_each(|it| found.by_original.entry(it.original).or_default().push(*it));
                found.by_commit.insert(commit.sha, backports);
                found.explained.insert(commit.sha);
                continue;
            }
            for origin in self.ported_from_trunk(message) {
                found.citing.entry(origin).or_default().push(commit.sha);
                found.explained.insert(commit.sha);
            }
        }
        Ok(())
    }

    fn may_be_original(&self, sha: Sha, backport: &Commit) -> bool {
        sha != backport.sha && self.trunk.commit_on(None, sha).is_some() && !self.is_shared(sha)
    }

    fn on_trunk(&self, indices: &[CommitIndex]) -> Vec<&Commit> {
        indices.iter().map(|&index| &self.trunk.upstream.history[index]).collect()
    }

    fn only(&self, indices: &[CommitIndex]) -> Option<Sha> {
        if let [commit] = self.on_trunk(indices)[..] { Some(commit.sha) } else { None }
    }

    fn with_hash(&self, prefix: &str) -> Option<Sha> {
        self.only(&self.trunk.upstream.history.with_prefix(prefix))
    }

    /// The trunk's origins and port commits since the branch left it. Reading every commit would cost a second scan.
    fn ledger_commits_by_files(&self) -> ByFiles {
        let named = self.trunk.all_entries().flat_map(|entry| entry.ported_by.iter().chain([&entry.origin]));
        let mut by_files = ByFiles::new();
        for &sha in BTreeSet::from_iter(named.filter(|&&sha| !self.is_shared(sha))) {
            by_files.entry(self.files(sha)).or_default().push(sha);
        }
        by_files
    }

    fn with_patch_of(&self, commit: &Commit, by_files: &ByFiles) -> Vec<Sha> {
        let files = self.files(commit.sha);
        if files.is_empty() {
            return Vec::new();
        }
        let titled =
            self.on_trunk(self.trunk.upstream.history.find(LookupKey::TitleKey(&Title::read(&commit.title).key())));
        let titled = titled.iter().rev().take(MAX_LIKE_TITLES).map(|other| other.sha);
        let mut alike: BTreeSet<Sha> = by_files.get(&files).into_iter().flatten().copied().chain(titled).collect();
        alike.retain(|&other| self.may_be_original(other, commit) && self.files(other) == files);
        let is_equal = |&other: &Sha| self.patch_id(other).is_some_and(|id| Some(id) == self.patch_id(commit.sha));
        alike.into_iter().filter(is_equal).collect()
    }

    /// An origin, its ports and its revert may all name one bug. So a file's name must be in common too, and an
    /// original that is backported already is passed over.
    fn with_bug_of(&self, commit: &Commit, message: &Message, found: &Backports) -> Vec<Sha> {
        let names = |sha| {
            BTreeSet::from_iter(self.files(sha).iter().filter_map(|path| path.rsplit('/').next()).map(str::to_owned))
        };
        let is_taken =
            |sha| found.by_original.get(&sha).into_iter().flatten().any(|it| !self.branch.is_reverted(it.commit));
        let title = Title::read(&commit.title);
        let original = |bug: &String| {
            let mut others = self.on_trunk(self.trunk.upstream.history.find(LookupKey::Bug(bug)));
            others.retain(|other| {
                self.may_be_original(other.sha, commit)
                    && Title::read(&other.title).undoes == title.undoes
                    && !is_taken(other.sha)
                    && !names(other.sha).is_disjoint(&names(commit.sha))
            });
            if others.len() > 1 {
                others.retain(|other| title.is_same_change(&Title::read(&other.title)));
            }
            if let [only] = others[..] { Some(only.sha) } else { None }
        };
        Vec::from_iter(BTreeSet::from_iter(message.bugs.iter().filter_map(original)))
    }

    /// The commits that a message says it ports, and that only the trunk has. The fold could not find those.
    fn ported_from_trunk(&self, message: &Message) -> Vec<Sha> {
        let ported = message.citations.iter().filter(|citation| citation.kind == CitationKind::Port);
        let origins = ported.filter_map(|citation| match &citation.reference {
            Reference::Hash(hash) | Reference::Both(hash, _) => self.with_hash(hash),
            Reference::Position(number) if self.trunk.has_positions() => {
                self.only(self.trunk.upstream.history.find(LookupKey::Position(*number)))
            }
            _ => None,
        });
        origins.filter(|&origin| self.branch.commit(origin).is_none()).collect()
    }
}
