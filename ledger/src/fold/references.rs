//! Resolves what a message cites to commits, and keeps the ports that came before their origins.

use std::collections::HashMap;

use super::{Current, Fold};
use crate::entry::{Confidence, Problem, ProblemKind};
use crate::history::{Index, Key, digest};
use crate::layout::PortSet;
use crate::message::{Reference, review_key};
use crate::repo::Revisions;

/// A wider range is more likely a slip than a port of so many commits.
const MAX_RANGE: Index = 5000;
const SHORTEST_HASH: usize = 7;

/// Ports of commits that the fold has not met yet, as when a fork ports ahead of a merge.
#[derive(Debug, Clone, Default)]
pub(super) struct Early(HashMap<u64, Vec<(Index, PortSet, Reference)>>);

impl Fold {
    /// The commits before `citing` that a reference names.
    pub(super) fn resolve(&self, reference: &Reference, citing: Index) -> Vec<Index> {
        let before = |found: &[Index]| found.iter().copied().filter(|&index| index < citing).collect::<Vec<_>>();
        let only = |found: Vec<Index>| if found.len() == 1 { found } else { Vec::new() };
        let by_hash = |hash: &str| {
            let changesets =
                hash.get(..Revisions::SHORT_DIGITS).map_or(&[][..], |id| self.history.find(Key::Changeset(id)));
            only(before(&[&self.history.with_prefix(hash), changesets].concat()))
        };
        let by_position = |number| only(before(self.history.find(Key::Position(number))));
        match reference {
            Reference::Hash(hash) => by_hash(hash),
            Reference::Position(number) => by_position(*number),
            // People mistype numbers but paste hashes, which may be from a mirror that is gone.
            Reference::Both(hash, number) => {
                Some(by_hash(hash)).filter(|found| !found.is_empty()).unwrap_or_else(|| by_position(*number))
            }
            Reference::Bug(id) => before(self.history.find(Key::Bug(id))),
            Reference::Review(address) => before(self.history.find(Key::Review(address))),
            Reference::Range { first, last, includes_first } => {
                match (&self.resolve(first, citing)[..], &self.resolve(last, citing)[..]) {
                    (&[first], &[last]) if first <= last && last - first <= MAX_RANGE => {
                        (first + Index::from(!includes_first)..=last).collect()
                    }
                    _ => Vec::new(),
                }
            }
        }
    }

    /// Reports a port's reference if it names nothing or contradicts itself.
    pub(super) fn check_reference(
        &mut self,
        current: &Current<'_>,
        ports: PortSet,
        reference: &Reference,
        found: &[Index],
    ) {
        let (kind, detail) = match (reference, found) {
            (_, []) => (
                ProblemKind::Unresolved,
                format!("It says that it ports {reference}, which names no one earlier commit."),
            ),
            (Reference::Both(_, number), &[origin])
                if self.history[origin].position.is_some_and(|own| own != *number) =>
            {
                let origin = &self.history[origin];
                let (hash, label) = (origin.sha.short(), origin.label());
                (
                    ProblemKind::Contradictory,
                    format!("It cites {hash} as r{number}, but that is {label}; the hash counts."),
                )
            }
            _ => return,
        };
        let problem = Problem { commit: current.sha, kind, reference: reference.to_string(), detail };
        if self.problems.last() != Some(&problem) {
            self.problems.push(problem);
        }
        // A position alone may be a slip that some later commit happens to fit.
        let key = match reference {
            _ if !found.is_empty() => return,
            Reference::Hash(hash) | Reference::Both(hash, _) => digest(&hash[..SHORTEST_HASH]),
            Reference::Bug(text) | Reference::Review(text) => digest(text.as_str()),
            Reference::Position(_) | Reference::Range { .. } => return,
        };
        self.early.0.entry(key).or_default().push((current.index, ports, reference.clone()));
    }

    /// Closes the current commit's debts for the ports that cited it before it came.
    pub(super) fn take_early_ports(&mut self, current: &Current<'_>) {
        let (hash, review) = (current.sha.to_string(), current.message.review_url.as_deref().map(review_key));
        let labels = current.message.bugs.iter().chain(&review).map(String::as_str).chain([&hash[..SHORTEST_HASH]]);
        let waiting: Vec<_> = labels.filter_map(|label| self.early.0.get(&digest(label))).flatten().cloned().collect();
        for (by, ports, reference) in waiting {
            if !self.resolve(&reference, current.index + 1).contains(&current.index) {
                continue;
            }
            let (sha, text) = (self.history[by].sha, reference.to_string());
            self.problems.retain(|problem| problem.commit != sha || problem.reference != text);
            if !self.chains.is_reverted(by) {
                for port in ports.iter() {
                    let reason = format!("{} ported it before it landed here.", sha.short());
                    self.pay(current, port, current.index, by, Confidence::High, reason);
                }
            }
        }
    }
}
