//! The ports that the server writes.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{CommitInfo, Try};

words! {
    DraftState {
        /// Complete, and it breaks nothing on the port's targets.
        Ready = "ready",
        /// Complete, and being built and tested.
        Trying = "trying",
        /// Complete, but no target could try it.
        Untested = "untested",
        /// Complete, but its try failed, or fixed nothing that the origin broke.
        Failing = "failing",
        /// A person must finish it.
        Unfinished = "unfinished",
        /// The port has the change already.
        Empty = "empty",
    }
}

impl DraftState {
    pub fn summary(self) -> &'static str {
        match self {
            Self::Ready => "draft ready, tests pass",
            Self::Trying => "draft ready, being tested",
            Self::Untested => "draft ready, not tested",
            Self::Failing => "draft fails its try",
            Self::Unfinished => "draft needs a person",
            Self::Empty => "nothing left to draft",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Draft {
    pub task: i64,
    pub state: DraftState,
    pub onto: CommitInfo,
    #[serde(flatten)]
    pub content: DraftContent,
    /// Its base is older than `onto` if the patch has not changed since it passed.
    pub tried: Option<Try>,
    /// Where it was pushed, or why it could not be. Empty if neither.
    pub push_note: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct DraftContent {
    pub message: String,
    /// The conflicts that a person must resolve.
    pub places: Vec<DraftPlace>,
    /// A mail for `git am`.
    pub patch: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct DraftPlace {
    pub file: Option<String>,
    /// Once the draft is applied.
    pub line: Option<usize>,
    pub why: String,
}
