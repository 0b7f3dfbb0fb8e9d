//! Commits: in brief, in the console, and in full.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Cell, CommitInfo, Task, TaskState};
use crate::Sha;

/// One landing, with its results and its port tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ConsoleRow {
    pub commit: CommitInfo,
    /// How many other commits it merged.
    pub brought_count: u32,
    /// For the targets that have a job.
    pub cells: Vec<Cell>,
    /// For the commit and those that it merged.
    pub ports: Vec<PortMark>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PortMark {
    pub port: String,
    pub task: i64,
    pub state: TaskState,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ConsoleFilter {
    /// Show the branch that this port lives on, in place of upstream's.
    pub port: Option<String>,
    /// Start at this commit, in place of the tip.
    pub from: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CommitDetail {
    pub commit: CommitInfo,
    /// Empty if the commit can no longer be read.
    pub message: String,
    pub parents: Vec<Sha>,
    pub files: Vec<String>,
    /// The merge that brought it in, if it is not a landing itself.
    pub landed_by: Option<CommitInfo>,
    /// What it merged.
    pub brought: Vec<CommitInfo>,
    pub url: Option<String>,
    pub review_url: Option<String>,
    /// The results of its landing.
    pub cells: Vec<Cell>,
    /// The results of the commit itself, if it was merged and has been run alone.
    pub own_cells: Vec<Cell>,
    /// The tasks that it is the origin or the culprit of.
    pub tasks: Vec<Task>,
    /// The tasks that it closed.
    pub closes: Vec<Task>,
    /// By port: why the ledger gave it no task, though it changed a followed port.
    pub dismissed: BTreeMap<String, String>,
    /// Where it and its ports have landed, the default branch first. Empty if the project has no other branch.
    pub branches: Vec<CommitOnBranch>,
}

words! {
    /// What shows that a commit is a backport of another.
    BackportEvidence {
        CherryPickLine = "cherry_pick_line",
        ChangeId = "change_id",
        /// The author, the author's date and the title, which `git cherry-pick` keeps.
        Authorship = "authorship",
        Patch = "patch",
        BugId = "bug_id",
    }
}

/// A change on one branch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct CommitOnBranch {
    pub branch: String,
    /// The commit that makes the change there. Null if it has not landed.
    pub commit: Option<CommitInfo>,
    /// Null unless `commit` is a backport.
    pub evidence: Option<BackportEvidence>,
    pub reverted: bool,
    /// The ports that owe it there, or did.
    pub ports: Vec<PortOnBranch>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PortOnBranch {
    pub port: String,
    pub state: TaskState,
    /// Null if the debt is from before the branch's baseline.
    pub task: Option<i64>,
    pub ported_by: Vec<CommitInfo>,
}

/// A reference in a commit message that resolves to nothing, or contradicts itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ReferenceProblem {
    pub commit: CommitInfo,
    /// What is wrong, as a sentence.
    pub detail: String,
}
