//! The record of what a build tree holds.

use portbot_model::Sha;
use serde::{Deserialize, Serialize};

/// A tree without one is wiped before it is used.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stamp {
    /// Identifies the toolchain, and the part of the plan that shapes a build.
    pub settings: String,
    /// The last commit that was checked out.
    pub commit: Sha,
    pub build: Build,
    /// The errors that the last clean builds printed, without their line numbers.
    pub errors: Vec<String>,
    /// Whether every step that ran in the tree was sandboxed. Any other may have left a secret there.
    pub was_sandboxed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Build {
    /// This job began a clean build of the commit, which has neither finished nor failed.
    Unfinished {
        job: i64,
    },
    /// A clean build of the commit has finished, and its files are listed.
    Clean,
    Incremental,
}
