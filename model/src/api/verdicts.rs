//! What people say about tasks.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::TaskKind;
use crate::{Millis, Sha};

pub const MAX_VERDICT_CHARS: usize = 10_000;
pub const MAX_TASKS_PER_VERDICT: usize = 10_000;

words! {
    /// What a person can say about a task.
    Action {
        /// It is owed, whatever the ledger says.
        File = "file",
        Claim = "claim",
        Release = "release",
        Note = "note",
        /// It needs no work, for the reason in `text`.
        Waive = "waive",
        /// `commit` did the work.
        Link = "link",
        /// Takes back a waiver, a link, a review, and whatever had closed it so far.
        Reopen = "reopen",
        /// The work is up for review at the URL in `text`.
        Review = "review",
        /// Of a regression: `commit` is the culprit, whatever bisection found.
        Blame = "blame",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FileTask {
    /// A position or a hash.
    pub commit: String,
    pub port: String,
    #[serde(default)]
    pub note: String,
}

/// One verdict, for one task or many. It is given to all of them or to none.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GiveVerdict {
    pub tasks: Vec<i64>,
    pub action: Action,
    /// The note, the reason or the review's URL.
    #[serde(default)]
    pub text: String,
    /// A position or a hash. For `link`, the task's one suggestion unless set.
    #[serde(default)]
    pub commit: Option<String>,
}

/// A verdict as it is exported: it names its task by content, so that any server can import it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct VerdictRecord {
    pub uid: String,
    /// Left out for the default branch. A record that names a branch is imported only into that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    pub kind: TaskKind,
    /// The port of a port task, and otherwise the target.
    pub scope: String,
    /// The origin's hash for a port task.
    pub key: String,
    /// Finds the origin again if it has been rebased.
    #[serde(default)]
    pub identity: Option<String>,
    pub action: Action,
    pub actor: String,
    pub at: Millis,
    #[serde(default)]
    pub text: String,
    #[serde(default)]
    pub commit: Option<Sha>,
    /// The identities of the commits that it names or overrules.
    #[serde(default)]
    pub identities: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Imported {
    pub added: u32,
    /// Verdicts that the server had already.
    pub known: u32,
}
