//! One test's result, with the test's number in place of its name.

use portbot_model::Outcome;
use portbot_model::api::LogSpan;

/// The outcomes that a manifest can hold. An outcome's index here is its stored code.
pub const EXPECTED_OUTCOMES: [Outcome; 3] = [Outcome::Pass, Outcome::Skip, Outcome::XFail];

#[derive(Clone, Copy)]
pub struct ResultRow {
    pub test: i64,
    pub outcome: Outcome,
    /// Whether a list of disabled tests names it.
    pub(crate) listed: bool,
    pub(crate) duration_ms: Option<u32>,
    pub log: Option<LogSpan>,
}

/// A result that is about to be stored.
pub struct NewResult {
    pub row: ResultRow,
    pub detail: Box<str>,
}

impl NewResult {
    pub fn is_unexpected(&self) -> bool {
        !EXPECTED_OUTCOMES.contains(&self.row.outcome)
    }
}
