//! Links a change with its reverts and relands. Only the last commit of such a chain can be owed.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::debts::add_once;
use crate::commits::CommitIndex;

/// Each commit in a chain undoes the one before it. A commit that reverts several commits is in several chains.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Chains {
    chains: Vec<Vec<CommitIndex>>,
    of: HashMap<CommitIndex, Vec<usize>>,
}

impl Chains {
    fn containing(&self, commit: CommitIndex) -> impl Iterator<Item = (&[CommitIndex], usize)> {
        let chains = self.of.get(&commit).into_iter().flatten().map(|&chain| &self.chains[chain][..]);
        chains.filter_map(move |chain| Some((chain, chain.iter().position(|&member| member == commit)?)))
    }

    pub fn is_reverted(&self, commit: CommitIndex) -> bool {
        self.containing(commit).any(|(chain, at)| (chain.len() - at) % 2 == 0)
    }

    pub fn is_revert(&self, commit: CommitIndex) -> bool {
        self.containing(commit).any(|(_, at)| at % 2 == 1)
    }

    /// The last commit of the chain, which is `commit` itself if nothing undid it.
    pub fn head(&self, commit: CommitIndex) -> CommitIndex {
        self.containing(commit).filter_map(|(chain, _)| chain.last().copied()).max().unwrap_or(commit)
    }

    pub fn before(&self, commit: CommitIndex) -> &[CommitIndex] {
        self.containing(commit).next().map_or(&[], |(chain, at)| &chain[..at])
    }

    /// Appends `commit` to every chain that has `member`, and returns the earlier commits of those chains.
    pub fn join(&mut self, member: CommitIndex, commit: CommitIndex) -> Vec<CommitIndex> {
        let chains = self.of.entry(member).or_insert_with(|| {
            self.chains.push(vec![member]);
            vec![self.chains.len() - 1]
        });
        let mut members = Vec::new();
        for chain in chains.clone() {
            members.extend(&self.chains[chain]);
            add_once(&mut self.chains[chain], commit);
            add_once(self.of.entry(commit).or_default(), chain);
        }
        members
    }
}
