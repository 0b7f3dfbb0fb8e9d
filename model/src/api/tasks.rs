//! Tasks, and what people say about them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{CommitInfo, DraftState};
use crate::{Millis, Sha};

pub const MAX_VERDICT_CHARS: usize = 10_000;
pub const MAX_TASKS_PER_VERDICT: usize = 10_000;

words! {
    TaskKind { Port = "port", Regression = "regression", ReEnable = "re-enable" }
}

words! {
    TaskState {
        Open = "open",
        Claimed = "claimed",
        InReview = "in_review",
        Done = "done",
        Waived = "waived",
        Moot = "moot",
    }
}

impl TaskState {
    /// Whether someone still has to act.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Open | Self::Claimed | Self::InReview)
    }
}

words! {
    /// Which tasks to list. `open` takes in the claimed ones and those in review.
    StateFilter {
        Open = "open",
        Unclaimed = "unclaimed",
        Claimed = "claimed",
        InReview = "in_review",
        Closed = "closed",
        Done = "done",
        Waived = "waived",
        Moot = "moot",
        All = "all",
    }
}

impl StateFilter {
    pub fn admits(self, state: TaskState) -> bool {
        match self {
            Self::Open => state.is_open(),
            Self::Unclaimed => state == TaskState::Open,
            Self::Claimed => state == TaskState::Claimed,
            Self::InReview => state == TaskState::InReview,
            Self::Closed => !state.is_open(),
            Self::Done => state == TaskState::Done,
            Self::Waived => state == TaskState::Waived,
            Self::Moot => state == TaskState::Moot,
            Self::All => true,
        }
    }
}

words! {
    /// What a person can say about a task.
    Action {
        /// It is owed, whatever the ledger foresaw.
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Task {
    pub id: i64,
    pub project: String,
    pub kind: TaskKind,
    pub port: Option<String>,
    pub target: Option<String>,
    pub title: String,
    pub state: TaskState,
    /// Why it is in that state, in a sentence.
    pub reason: String,
    /// How sure the ledger is.
    pub confidence: Option<String>,
    /// A port task's origin, a regression's culprit, or the commit that disabled the test.
    pub commit: Option<CommitInfo>,
    pub closed_by: Vec<CommitInfo>,
    /// Commits that may have done the work. A `link` verdict confirms one.
    pub suggested: Vec<CommitInfo>,
    pub assignee: Option<String>,
    pub review_url: Option<String>,
    /// Earlier open tasks that touch the same code.
    pub blocked_by: Vec<i64>,
    /// The targets that are broken for want of this port. Such a task comes first.
    pub breaks: Vec<String>,
    /// How the draft that the server keeps for it stands.
    pub draft: Option<DraftState>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TaskDetail {
    #[serde(flatten)]
    pub task: Task,
    pub files: Vec<OwedFile>,
    /// Later commits that repaired the port.
    pub fixed_by: Vec<CommitInfo>,
    /// The origin's reverts and relands.
    pub chain: Vec<CommitInfo>,
    /// The same origin's tasks for the other ports.
    pub peers: Vec<Task>,
    /// Oldest first.
    pub timeline: Vec<Moment>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct OwedFile {
    /// The file that the origin changed.
    pub sibling: String,
    /// The port's file that lacks the change.
    pub own: String,
}

/// One thing that happened to a task: a commit's doing, or a person's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Moment {
    pub at: Millis,
    /// A verdict's action, or the state that a commit brought.
    pub what: String,
    pub actor: Option<String>,
    pub text: String,
    pub commit: Option<CommitInfo>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TaskFilter {
    /// `open` unless set.
    pub state: Option<StateFilter>,
    pub kind: Option<TaskKind>,
    pub port: Option<String>,
    pub target: Option<String>,
    /// The position or hash of the task's commit.
    pub commit: Option<String>,
    pub assignee: Option<String>,
    /// Words in the title.
    pub q: Option<String>,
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
