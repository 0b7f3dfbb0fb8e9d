//! What each target does not test: the rules of the lists, what probes found, and the gaps that no list explains.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{CommitInfo, Expectation};
use crate::{Millis, Outcome};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DisabledFilter {
    pub target: Option<String>,
    /// Words that the test's id, its reason or its bug must have.
    pub q: Option<String>,
    /// Only the rules that do not apply to every architecture.
    pub specific: Option<bool>,
}

/// A rule that disables a test, or several by a wildcard, on one target at the tip.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct DisabledRule {
    pub target: String,
    /// With any wildcard as written.
    pub test: String,
    /// `skip`, `fail` or `flaky`.
    pub expect: String,
    /// The variants that it holds under. Empty if it holds under all.
    pub variants: Vec<String>,
    /// Set if a person recorded it in Portbot. It then has no `file`, `line` or `since`.
    pub recorded: Option<Expectation>,
    pub file: String,
    pub line: u32,
    /// Its comment, or else the message of the commit that added it.
    pub reason: String,
    pub bug: Option<String>,
    /// The commit that added it.
    pub since: Option<CommitInfo>,
    pub age_ms: Option<Millis>,
    /// It does not apply to every architecture.
    pub specific: bool,
    /// The project's other targets on which it holds.
    pub also_on: Vec<String>,
    /// Null until its tests have been run.
    pub trial: Option<Trial>,
    /// Its `re-enable` task, if it has ever had one.
    pub task: Option<i64>,
}

/// The result of running a rule's tests although they are disabled.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Trial {
    /// The worst outcome of the latest run.
    pub outcome: Outcome,
    pub job: i64,
    pub at: Millis,
    pub passes_in_a_row: u32,
    /// How many passes in a row open a `re-enable` task.
    pub passes_needed: u32,
}

/// How much is disabled on one target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct DisabledSummary {
    pub target: String,
    pub rules: u32,
    /// Of `rules`, those that do not apply to every architecture.
    pub specific: u32,
    /// Of `rules`, those whose tests have passed often enough to be enabled.
    pub passing: u32,
    /// Oldest first: a point for each day on which the count changed.
    pub trend: Vec<DisabledPoint>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct DisabledPoint {
    pub at: Millis,
    pub rules: u32,
}

/// A list that cannot be read, or a rule that probably does not do what its author meant.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct ListWarning {
    pub file: String,
    pub line: u32,
    pub message: String,
}

words! {
    GapKind {
        /// The test skipped itself at run time.
        Skipped = "skipped",
        /// The target's results do not have the test at all.
        Absent = "absent",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct GapFilter {
    pub target: Option<String>,
    /// Words that the test's id must have.
    pub q: Option<String>,
    pub kind: Option<GapKind>,
}

/// A test that a target does not run, though no list disables it there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TestGap {
    pub target: String,
    pub test: String,
    pub kind: GapKind,
    /// The run that skipped it.
    pub job: Option<i64>,
    /// The targets that do run it.
    pub runs_on: Vec<String>,
}

words! {
    ListChange { Enable = "enable", Disable = "disable" }
}

/// A patch that enables or disables one test on one target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListPatchQuery {
    pub target: String,
    /// A test's id, or a rule as it is written.
    pub test: String,
    /// `enable` unless set.
    pub change: Option<ListChange>,
    /// Why it is to be disabled.
    pub reason: Option<String>,
    pub bug: Option<String>,
}
