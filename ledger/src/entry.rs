//! The ledger's output: entries, and problems with the references in commit messages.

use portbot_model::{LedgerState, Sha};
use serde::{Deserialize, Serialize};

pub use portbot_model::Confidence;

/// What one port owes, or owed, for one origin commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub origin: Sha,
    pub position: Option<u32>,
    pub port: String,
    pub state: LedgerState,
    /// A sentence that explains the entry's state.
    pub reason: String,
    pub confidence: Confidence,
    /// The files that are owed, or were when the entry closed.
    pub files: Vec<OwedFile>,
    /// The entry's state changes, oldest first.
    pub history: Vec<Step>,
    pub ported_by: Vec<Sha>,
    /// Commits that cite the origin and fix the port, but are not port commits for it.
    pub fixed_by: Vec<Sha>,
    /// Possible port commits, most likely first. They do not close the entry.
    pub suggested: Vec<Sha>,
    /// The earlier landings and reverts of the same change, and any merge that adapts it. This entry covers them all.
    pub chain: Vec<Sha>,
    /// The URL of the origin's code review.
    pub review_url: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwedFile {
    /// The path of the sibling's file that changed.
    pub sibling: String,
    /// The path of the port's counterpart, which may not exist yet.
    pub path: String,
}

/// A change of state, and the commit that caused it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub commit: Sha,
    pub state: LedgerState,
}

portbot_model::words! {
    ProblemKind {
        /// The reference names no commit, or several.
        Unresolved = "unresolved",
        /// Its hash and its position name different commits.
        Contradictory = "contradictory",
    }
}

/// A reference in a port commit's message that is missing or wrong.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub commit: Sha,
    pub kind: ProblemKind,
    /// The reference as it is written in the message.
    pub reference: String,
    /// What is wrong, as a sentence.
    pub detail: String,
}
