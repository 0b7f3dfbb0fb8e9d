//! What a port lacks today.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{CommitInfo, PortMark, TaskState};
use crate::Sha;

words! {
    ParityKind {
        Function = "function",
        /// An arm of a `switch` or a `match`, a lowering rule, or a row of a table.
        Case = "case",
        /// A build option that other ports test with `#if`.
        Option = "option",
    }
}

words! {
    ParityState { Missing = "missing", Stub = "stub" }
}

/// Something that other ports implement, and that a port lacks or only stubs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ParityGap {
    /// A numbered case is named by its function and its labels, such as `decode 0x0F 0x38`.
    pub name: String,
    pub kind: ParityKind,
    pub state: ParityState,
    /// The ports that implement it.
    #[serde(rename = "in")]
    pub ports: Vec<String>,
    /// The commit that brought it.
    pub since: Sha,
    /// The file of another port to read it in.
    pub path: String,
    pub line: u32,
}

impl ParityGap {
    /// The note on a task that is filed for it.
    pub fn note(&self) -> String {
        let Self { name, state, path, .. } = self;
        let state = if *state == ParityState::Stub { "a stub" } else { "missing" };
        format!("`{name}` is {state}; see {path}")
    }
}

/// A gap, with what the server knows of the commit that brought it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PortGap {
    #[serde(flatten)]
    pub gap: ParityGap,
    /// The port that `path` belongs to.
    pub sibling: String,
    pub commit: Option<CommitInfo>,
    /// The port's task for that commit.
    pub task: Option<PortMark>,
}

impl PortGap {
    /// Its task, unless filing would open that anew.
    pub fn live_task(&self) -> Option<&PortMark> {
        self.task.as_ref().filter(|mark| mark.state != TaskState::Moot)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ParityFilter {
    pub state: Option<ParityState>,
    /// Words in the name or the path.
    pub q: Option<String>,
}
