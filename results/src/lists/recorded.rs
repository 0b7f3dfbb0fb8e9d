//! Applies the expectations that people have recorded in Portbot to test results.

use portbot_model::Outcome;
use portbot_model::api::{Expectation, MAX_DETAIL_CHARS, TestResult};
use portbot_model::text::truncate;

use super::rule::Expect;

/// What a list would call it.
impl From<&Expectation> for Expect {
    fn from(recorded: &Expectation) -> Self {
        match (recorded.is_skip(), recorded.is_flaky()) {
            (true, _) => Self::Skip,
            (false, true) => Self::Flaky,
            (false, false) => Self::Fail,
        }
    }
}

/// Makes an excused failure `xfail`, and the pass of a test that was sure to fail `xpass`.
pub fn apply_recorded(recorded: &[Expectation], test: &mut TestResult) {
    if recorded.is_empty() {
        return;
    }
    let id = test.id();
    let mut covering = recorded.iter().filter(|it| it.covers(&id, &test.variant));
    let decisive = match test.outcome {
        Outcome::Pass => covering.max_by_key(|it| Expect::from(*it)).filter(|it| Expect::from(*it) == Expect::Fail),
        Outcome::Skip => covering.find(|it| it.is_skip()),
        outcome => covering.find(|it| it.excuses(outcome)),
    };
    let Some(decisive) = decisive else { return };
    test.listed = true;
    test.outcome = match test.outcome {
        Outcome::Pass => Outcome::XPass,
        Outcome::Skip => Outcome::Skip,
        _ => Outcome::XFail,
    };
    if test.detail.is_empty() {
        test.detail = truncate(&decisive.citation(), MAX_DETAIL_CHARS).into_owned();
    }
}
