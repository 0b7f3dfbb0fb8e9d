//! What a branch has taken from the default branch, and the entries that follow from that. `branch/` works it out.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use portbot_git::PatchId;
use portbot_model::Sha;
use portbot_model::api::BackportEvidence;

use crate::commits::{CommitIndex, History};
use crate::entry::Entry;
use crate::message::Message;

/// A branch's commit that repeats one of the default branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Backport {
    pub commit: Sha,
    pub original: Sha,
    pub evidence: BackportEvidence,
}

/// Empty for the default branch itself.
#[derive(Debug, Clone, Default)]
pub(crate) struct Backports {
    /// The last landing that both branches have.
    pub branch_point: Option<Sha>,
    pub by_commit: HashMap<Sha, Vec<Backport>>,
    /// Oldest first.
    pub by_original: HashMap<Sha, Vec<Backport>>,
    /// By origin on the default branch: the branch's own commits that say they port it.
    pub citing: HashMap<Sha, Vec<Sha>>,
    /// The commits whose references are to the default branch, and so are no problem.
    pub explained: HashSet<Sha>,
    /// By port and origin. They take the place of the fold's.
    pub entries: HashMap<String, BTreeMap<CommitIndex, BranchEntry>>,
    pub cache: CommitCache,
}

#[derive(Debug, Clone)]
pub(crate) struct BranchEntry {
    pub entry: Entry,
    /// The default branch's port commits that the branch lacks, oldest first.
    pub to_pick: Vec<Sha>,
}

/// What has been read from git, so that the next comparison reads only new commits.
#[derive(Debug, Clone, Default)]
pub(crate) struct CommitCache {
    /// With the hashes in its cherry-pick lines.
    pub messages: HashMap<Sha, Arc<(Message, Vec<String>)>>,
    pub files: HashMap<Sha, Arc<[String]>>,
    pub patches: HashMap<Sha, PatchId>,
}

impl Backports {
    pub fn entry(&self, port: &str, origin: Sha, history: &History) -> Option<&BranchEntry> {
        self.entries.get(port)?.get(&history.index(origin)?)
    }

    /// Puts a port's entries among those of the fold, in the order of their origins.
    pub fn merged<'a, I: Iterator<Item = &'a Entry>>(
        &'a self,
        port: &str,
        folded: I,
        history: &'a History,
    ) -> impl Iterator<Item = &'a Entry> + use<'a, I> {
        let mut own = self.entries.get(port).into_iter().flatten().peekable();
        let mut folded = folded.peekable();
        std::iter::from_fn(move || {
            let is_due = |(index, _): &(&CommitIndex, &BranchEntry)| {
                folded.peek().is_none_or(|next| Some(**index) <= history.index(next.origin))
            };
            let Some((_, BranchEntry { entry, .. })) = own.next_if(is_due) else { return folded.next() };
            folded.next_if(|replaced| replaced.origin == entry.origin);
            Some(entry)
        })
    }
}
