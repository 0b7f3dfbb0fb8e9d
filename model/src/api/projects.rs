//! Projects, their commits, and how each port and target stands.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Cell, Task, TaskState};
use crate::{Millis, Sha};

/// Enough of a commit to list it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct CommitInfo {
    pub hash: Sha,
    pub position: Option<u64>,
    /// The first-parent depth of the commit that brought it in.
    pub landing: u32,
    pub title: String,
    pub author: String,
    pub time: Millis,
    /// It is no longer on the branch, as after a force push.
    pub dropped: bool,
}

impl CommitInfo {
    /// `r34571`, or the short hash of a commit without a position.
    pub fn label(&self) -> String {
        self.position.map_or_else(|| self.hash.short(), |position| format!("r{position}"))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProjectSummary {
    pub name: String,
    pub branch: String,
    /// Null until the history has been read.
    pub tip: Option<CommitInfo>,
    pub synced_at: Option<Millis>,
    /// What is wrong with following upstream, if anything.
    pub warnings: Vec<String>,
    /// The ports that follow another, or have been given a task.
    pub ports: Vec<PortSummary>,
    pub targets: Vec<TargetSummary>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PortSummary {
    pub name: String,
    pub follows: Vec<String>,
    pub owners: Vec<String>,
    pub targets: Vec<String>,
    /// Its open port tasks, claimed or not.
    pub owed: u32,
    pub ported: u32,
    /// Its open tasks that have a complete draft, which has passed or has no target to be tried on.
    pub drafts_ready: u32,
    /// The newest landing with nothing owed at or before it.
    pub caught_up_to: Option<CommitInfo>,
    pub oldest_debt: Option<CommitInfo>,
    /// The landings after `caught_up_to`.
    pub lag_commits: u32,
    /// The age of the oldest debt.
    pub lag_ms: Millis,
    /// The median time from an origin to its port, over the latest hundred.
    pub median_port_ms: Option<Millis>,
}

/// A port's debts at the end of one day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct BacklogPoint {
    pub at: Millis,
    pub owed: u32,
    /// The age of the oldest debt then.
    pub lag_ms: Millis,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TargetSummary {
    pub name: String,
    pub port: Option<String>,
    /// The newest commit on the branch with a result, and that result.
    pub latest_commit: Option<CommitInfo>,
    pub latest: Option<Cell>,
    /// The landings after `latest_commit`. Null if nothing has been built.
    pub lag_commits: Option<u32>,
    pub queued: u32,
    pub running: u32,
    /// The live workers that can serve it.
    pub workers: u32,
    /// Why its results do not speak for the tip: no worker serves it, or it is far behind.
    pub stale: Option<String>,
    /// The tip has passed on it. This is the field for a status check.
    pub green: bool,
}

/// One landing, with its results and its port tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ConsoleRow {
    pub commit: CommitInfo,
    /// How many other commits it merged.
    pub brought: u32,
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

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::IntoParams)]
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
    /// The tasks that it is the origin or the culprit of.
    pub tasks: Vec<Task>,
    /// The tasks that it closed.
    pub closes: Vec<Task>,
    /// By port: why the ledger gave it no task, though it changed a followed port.
    pub dismissed: BTreeMap<String, String>,
}

/// What a search found. Each list holds at most thirty.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Found {
    /// The query names one commit, which is the only one listed.
    pub exact: bool,
    pub commits: Vec<CommitInfo>,
    pub tasks: Vec<Task>,
    pub tests: Vec<String>,
}

/// A reference in a commit message that resolves to nothing, or contradicts itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ReferenceProblem {
    pub commit: CommitInfo,
    pub problem: String,
}

/// The projects that a reload touched. The others went on as they were.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Reloaded {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
}

impl std::fmt::Display for Reloaded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = [("added", &self.added), ("changed", &self.changed), ("removed", &self.removed)];
        let parts = parts
            .iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(verb, names)| format!("{verb} {}", names.join(", ")));
        let text = Vec::from_iter(parts).join("; ");
        f.write_str(if text.is_empty() { "nothing changed" } else { &text })
    }
}
