//! Machine-written ports, tries of patches, and the rest of a porter's workbench.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{CommitInfo, JobState, Task};
use crate::{Millis, Outcome, Status};

pub const MAX_PATCH_BYTES: usize = 16 << 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTry {
    /// What `git diff` or `git format-patch` writes, in base64.
    pub patch: String,
    /// The position or hash to put it on; the tip unless set.
    #[serde(default)]
    pub base: Option<String>,
    /// All of the project's unless set.
    #[serde(default)]
    pub targets: Vec<String>,
    #[serde(default)]
    pub title: String,
}

/// A patch that is built and tested, and judged against its base.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Try {
    pub id: i64,
    pub project: String,
    pub title: String,
    pub actor: String,
    pub base: CommitInfo,
    pub created_at: Millis,
    /// Null until every target has one, and then the worst of them. A commit queue should take only `pass`.
    pub verdict: Option<Status>,
    pub targets: Vec<TryTarget>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TryTarget {
    pub target: String,
    pub job: i64,
    pub state: JobState,
    /// The run that it is compared with.
    pub base_job: i64,
    /// `pass` if nothing fails that did not fail before.
    pub verdict: Option<Status>,
    pub reason: String,
    pub new_failures: Vec<TriedTest>,
    /// Those that fail without the patch too.
    pub old_failures: Vec<TriedTest>,
    pub fixed: Vec<TriedTest>,
    /// It builds and its base does not, so it is compared with the last commit that did.
    pub mends_build: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TriedTest {
    pub test: String,
    pub variant: String,
    pub outcome: Outcome,
    pub detail: String,
}

words! {
    DraftState {
        /// Complete, and it breaks nothing on the port's targets.
        Ready = "ready",
        /// Complete, and being built and tested.
        Trying = "trying",
        /// Complete, but no target could try it.
        Untested = "untested",
        /// Complete, but its try did not pass, or mended nothing of what the origin broke.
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
    /// What is left for a person.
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

/// One file's part of a change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FileDiff {
    pub path: String,
    /// Unified hunks, from the first `@@` line. Empty for a binary file, or a change of name or mode alone.
    pub hunks: String,
    /// The hunks are cut short.
    pub truncated: bool,
}

/// A port task's origin, its draft, and how the ports that are done did it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Workbench {
    /// The origin's changes to the files that are owed.
    pub origin: Vec<FileDiff>,
    /// Null for a closed task, or where none could be made.
    pub draft: Option<Draft>,
    pub draft_diff: Vec<FileDiff>,
    /// This port's own comes first, if it has landed.
    pub ports: Vec<LandedPort>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LandedPort {
    pub port: String,
    pub commit: CommitInfo,
    pub diff: Vec<FileDiff>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PortFile {
    pub path: String,
    /// The open tasks that owe it a change.
    pub owed: u32,
}

/// A port's file, with where each line came from and what it still lacks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AnnotatedFile {
    pub path: String,
    pub blocks: Vec<AnnotatedBlock>,
    pub lacks: Vec<LackedChange>,
}

/// Consecutive lines that one commit wrote.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct AnnotatedBlock {
    pub first_line: u32,
    pub lines: Vec<String>,
    pub commit: Option<CommitInfo>,
    /// The origins that the commit ported.
    pub ported: Vec<CommitInfo>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LackedChange {
    pub task: Task,
    /// The origin's change to the sibling's file. Empty past the first twenty.
    pub diff: Vec<FileDiff>,
}
