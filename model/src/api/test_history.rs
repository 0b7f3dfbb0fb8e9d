//! Tests across targets and commits: their latest outcomes, their history and their output.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::CommitInfo;
use crate::Outcome;

words! {
    /// Which tests to list, by their latest outcomes.
    TestChoice {
        All = "all",
        Failing = "failing",
        /// Those that fail on one target and pass on another.
        OnlyHere = "only_here",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TestSearch {
    /// Words that the test's id must have.
    pub q: Option<String>,
    /// Only the tests that this target has. `show` is then about this target.
    pub target: Option<String>,
    pub show: Option<TestChoice>,
}

/// One test, with its latest outcome on each target and variant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TestSummary {
    /// `suite/name`.
    pub test: String,
    pub latest: Vec<LatestOutcome>,
    /// The targets on which it fails under a variant that passes on another target.
    pub fails_only_on: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LatestOutcome {
    pub target: String,
    pub variant: String,
    pub outcome: Outcome,
    pub job: i64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TestHistoryQuery {
    /// `suite/name`, or a part of it that only one test has.
    pub test: String,
    pub target: Option<String>,
    /// Give only the commits at which an outcome changed.
    pub changes: Option<bool>,
}

/// One page of a test's history: a grid of commits by targets and variants.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TestHistory {
    pub test: String,
    /// The same on every page, plus any that only this page's commits have.
    pub columns: Vec<TestColumn>,
    /// The commits that have a run, newest first.
    pub items: Vec<TestHistoryRow>,
    /// Pass this as `cursor` to get the next page. It is null on the last one.
    pub next: Option<String>,
}

/// A test's status on one target under one variant.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TestColumn {
    pub target: String,
    pub variant: String,
    /// Null if the target no longer runs it.
    pub latest: Option<Outcome>,
    /// If it fails now, the oldest tested commit of that unbroken stretch of failures.
    pub failing_since: Option<CommitInfo>,
    /// It fails here, and the same variant passes on another target.
    pub only_here: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TestHistoryRow {
    pub commit: CommitInfo,
    /// One for each column. Null where the test did not run.
    pub marks: Vec<Option<TestMark>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TestMark {
    pub job: i64,
    /// `flaky` also where runs of one commit disagree.
    pub outcome: Outcome,
    /// Why it failed.
    pub detail: String,
    /// The pass is inferred: the report names only failures, and does not name this test.
    pub assumed: bool,
}

/// Which two outputs of a test to compare. By default, a failure and the nearest pass.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ComparisonQuery {
    /// `suite/name`, or a part of it that only one test has.
    pub test: String,
    pub target: Option<String>,
    pub variant: Option<String>,
    pub commit: Option<String>,
    pub other_target: Option<String>,
    pub other_variant: Option<String>,
    pub other_commit: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    pub test: String,
    pub this: ComparedOutput,
    pub other: ComparedOutput,
    /// The rows whose two sides differ.
    pub differing: u32,
    /// Both outputs in full, side by side.
    pub rows: Vec<ComparedRow>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ComparedOutput {
    pub target: String,
    pub variant: String,
    pub commit: CommitInfo,
    pub job: i64,
    pub outcome: Outcome,
    /// The output was too long, and only its start is compared.
    pub truncated: bool,
}

/// A line of each output. One side is null where the other has an extra line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ComparedRow {
    pub differs: bool,
    pub this: Option<ComparedLine>,
    pub other: Option<ComparedLine>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ComparedLine {
    /// In the test's output, from 1.
    pub number: u32,
    pub text: String,
    /// What was compared: the text without its addresses, times and thread ids.
    pub masked: String,
}
