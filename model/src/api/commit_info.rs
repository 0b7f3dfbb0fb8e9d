//! A commit in brief, as other messages include it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Millis, Sha};

/// A commit, as lists show it.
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
