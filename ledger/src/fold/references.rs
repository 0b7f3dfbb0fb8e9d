//! Resolves a message's references to commits, and reports those that are wrong.

use portbot_git::mercurial::MercurialRevisions;

use super::commit::CurrentCommit;
use super::state::Fold;
use crate::commits::{CommitIndex, LookupKey};
use crate::entry::{Problem, ProblemKind};
use crate::message::Reference;
use crate::thresholds::MAX_CITED_RANGE;

impl Fold {
    /// The commits before `citing` that a reference names.
    pub(super) fn resolve(&self, reference: &Reference, citing: CommitIndex) -> Vec<CommitIndex> {
        let before = |found: &[CommitIndex]| found.iter().copied().filter(|&index| index < citing).collect::<Vec<_>>();
        let only = |found: Vec<CommitIndex>| if found.len() == 1 { found } else { Vec::new() };
        let by_hash = |hash: &str| {
            let changesets = hash
                .get(..MercurialRevisions::SHORT_DIGITS)
                .map_or(&[][..], |id| self.history.find(LookupKey::Changeset(id)));
            only(before(&[&self.history.with_prefix(hash), changesets].concat()))
        };
        let by_position = |number| only(before(self.history.find(LookupKey::Position(number))));
        match reference {
            Reference::Hash(hash) => by_hash(hash),
            Reference::Position(number) => by_position(*number),
            // Prefer the hash, since people paste hashes but mistype numbers. It may be unknown if it is from an old
            // mirror.
            Reference::Both(hash, number) => {
                Some(by_hash(hash)).filter(|found| !found.is_empty()).unwrap_or_else(|| by_position(*number))
            }
            Reference::Bug(id) => before(self.history.find(LookupKey::Bug(id))),
            Reference::Review(address) => before(self.history.find(LookupKey::Review(address))),
            Reference::Range { first, last, includes_first } => {
                match (&self.resolve(first, citing)[..], &self.resolve(last, citing)[..]) {
                    (&[first], &[last]) if first <= last && last - first <= MAX_CITED_RANGE => {
                        (first + CommitIndex::from(!includes_first)..=last).collect()
                    }
                    _ => Vec::new(),
                }
            }
        }
    }

    /// Records a problem if a port's reference matches no commit, or if its hash and position disagree.
    pub(super) fn check_reference(
        &mut self,
        current: &CurrentCommit<'_>,
        reference: &Reference,
        found: &[CommitIndex],
    ) {
        let (kind, detail) = match (reference, found) {
            (_, []) => (
                ProblemKind::Unresolved,
                format!("It says that it ports {reference}, which does not match exactly one earlier commit."),
            ),
            (Reference::Both(_, number), &[origin])
                if self.history[origin].position.is_some_and(|own| own != *number) =>
            {
                let origin = &self.history[origin];
                let hash = origin.sha.short();
                let label = origin.label();
                (
                    ProblemKind::Contradictory,
                    format!("It cites {hash} as r{number}, but that is {label}. The hash was used."),
                )
            }
            _ => return,
        };
        let problem = Problem { commit: current.sha, kind, reference: reference.to_string(), detail };
        if self.problems.last() != Some(&problem) {
            self.problems.push(problem);
        }
    }
}
