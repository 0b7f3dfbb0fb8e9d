//! A rule of a list: which test it is about, and what it expects.

use portbot_model::api::MAX_DETAIL_CHARS;
use portbot_model::text::{one_line, truncate};
use portbot_model::{Outcome, words};
use serde::Serialize;

words! {
    /// What a rule expects of a test. If two rules apply, the value declared later in this enum wins.
    Expect {
        Slow = "slow",
        Fail = "fail",
        /// It may pass or fail.
        Flaky = "flaky",
        Skip = "skip",
    }
}

impl Expect {
    /// Whether the rule keeps the test from failing a run.
    pub fn disables(self) -> bool {
        self != Self::Slow
    }
}

/// A word of a `.status` file that says how to run a test, whatever is expected of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Modifier {
    Slow,
    NoVariants,
}

/// A rule that is in force on some platform.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Rule {
    /// The test's name or wildcard as written, prefixed with the list's suite if it has one.
    pub test: String,
    pub expect: Expect,
    /// The kinds of failure that it expects.
    #[serde(skip)]
    pub expected_failures: Vec<Outcome>,
    pub file: String,
    pub line: usize,
    /// The rule's comment, or an empty string.
    pub reason: String,
    pub bug: Option<String>,
    /// Whether there is a built-in target to which this rule does not apply.
    pub specific: bool,
    /// The built-in targets on which this rule has the same `expect`.
    pub targets: Vec<&'static str>,
}

impl Rule {
    /// Its file, line and reason, for use as a result's detail.
    pub fn citation(&self) -> String {
        let citation = format!("{}:{} {}", self.file, self.line, self.reason);
        one_line(&truncate(citation.trim_end(), MAX_DETAIL_CHARS))
    }
}

/// The fields that the entries of both formats have.
#[derive(Debug, Clone)]
pub(super) struct EntryInfo {
    pub pattern: String,
    pub line: usize,
    pub reason: String,
    pub bug: Option<String>,
}
