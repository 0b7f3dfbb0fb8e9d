//! Test results to report.

use portbot_model::Outcome;
use portbot_model::api::TestResult;

/// `id` is `suite/name`.
pub fn result(id: &str, outcome: Outcome) -> TestResult {
    let (suite, name) = id.split_once('/').unwrap();
    TestResult {
        suite: suite.into(),
        name: name.into(),
        variant: String::new(),
        outcome,
        detail: String::new(),
        listed: false,
        duration_ms: None,
        log: None,
    }
}
