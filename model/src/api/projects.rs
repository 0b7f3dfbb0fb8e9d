//! Projects, and the status of each port and target.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Cell, CommitInfo, Task};
use crate::Millis;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ProjectFilter {
    /// Only this port, and its targets.
    pub port: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProjectSummary {
    pub name: String,
    pub branch: String,
    /// Null until the history has been read.
    pub tip: Option<CommitInfo>,
    pub synced_at: Option<Millis>,
    /// What is wrong with following upstream or with a webhook, if anything.
    pub warnings: Vec<String>,
    /// The ports that follow another, or have been given a task.
    pub ports: Vec<PortSummary>,
    pub targets: Vec<TargetSummary>,
    /// All of the project's, the default one first. Empty if it has no other.
    pub branches: Vec<BranchSummary>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct BranchSummary {
    pub name: String,
    /// Null until its history has been read.
    pub tip: Option<CommitInfo>,
    /// Upstream no longer has it. It can still be read, but is no longer built.
    pub deleted: bool,
    /// The open port tasks of all its ports.
    pub owed: u32,
    /// The targets whose latest result is neither a pass nor waived.
    pub failing: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PortSummary {
    pub name: String,
    pub follows: Vec<String>,
    pub owners: Vec<String>,
    pub targets: Vec<String>,
    /// No file at the tip matches its `files`.
    pub absent: bool,
    /// Its open port tasks, claimed or not.
    pub owed: u32,
    pub ported: u32,
    /// Its open tasks that have a complete draft, which has passed or has no target to be tried on.
    pub drafts_ready: u32,
    /// The newest landing with nothing owed at or before it. Null for a port that is absent.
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
    /// Why its latest result is out of date: no worker serves it, the tip's job ended as `infra`, or it is far behind.
    pub stale: Option<String>,
    /// The tip has passed on it. This is the field for a status check.
    pub green: bool,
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
