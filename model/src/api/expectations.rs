//! Expected failures and skips that people record in Portbot, and not in a list of the project's.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Millis, Outcome};

/// Each one in force travels with every lease of its target.
pub const MAX_EXPECTATIONS_PER_TARGET: usize = 1000;

/// What a person expects of a test on one target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Expectation {
    /// A test's id. A final `*` stands for any ending.
    pub test: String,
    /// The variants that it holds under. Empty if it holds under all.
    pub variants: Vec<String>,
    /// `skip` alone, or the kinds of failure that are expected. With `pass` among those, the test is flaky.
    pub outcomes: Vec<Outcome>,
    pub reason: String,
    /// Who recorded it.
    pub actor: String,
    pub at: Millis,
}

impl Expectation {
    pub fn is_skip(&self) -> bool {
        self.outcomes.contains(&Outcome::Skip)
    }

    pub fn is_flaky(&self) -> bool {
        self.outcomes.contains(&Outcome::Pass)
    }

    /// Whether it is about this test. A test that is skipped takes its subtests with it.
    pub fn names(&self, id: &str) -> bool {
        match self.test.strip_suffix('*') {
            Some(prefix) => id.starts_with(prefix),
            None => id == self.test || (self.is_skip() && is_within(id, &self.test)),
        }
    }

    /// `variant` may be a configured one and a report's own, joined by `+`.
    pub fn holds_under(&self, variant: &str) -> bool {
        self.variants.is_empty()
            || variant.split('+').chain([variant]).any(|part| self.variants.iter().any(|own| own == part))
    }

    pub fn covers(&self, id: &str, variant: &str) -> bool {
        self.names(id) && self.holds_under(variant)
    }

    /// A job that asks for a test by name is to show what the test really does.
    pub fn applies_to_job(&self, only: &[String]) -> bool {
        !only.iter().any(|id| self.names(id))
    }

    /// A skip excuses any failure, since a runner may not be able to leave the test out.
    pub fn excuses(&self, outcome: Outcome) -> bool {
        outcome.is_failure() && (self.is_skip() || self.outcomes.contains(&outcome))
    }

    /// Such as `fail or crash`.
    pub fn outcomes_in_words(&self) -> String {
        Vec::from_iter(self.outcomes.iter().map(|outcome| outcome.as_str())).join(" or ")
    }

    /// Such as `ana expects unit/sum to fail: Rounds twice.`
    pub fn citation(&self) -> String {
        let Self { actor, test, reason, .. } = self;
        match self.is_skip() {
            true => format!("{actor} disabled {test}: {reason}"),
            false => {
                format!(
                    "{actor} expects {test} to {}: {reason}",
                    self.outcomes_in_words().replace("timeout", "time out")
                )
            }
        }
    }
}

/// Whether the test `id` is `whole` or a part of it.
pub fn is_within(id: &str, whole: &str) -> bool {
    id.strip_prefix(whole).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Replaces any earlier expectation of the same test on the same target.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewExpectation {
    pub target: String,
    /// A test's id, or a part of it that no other test has. After a suite and a slash, a final `*` is a wildcard.
    pub test: String,
    /// All of them unless set.
    #[serde(default)]
    pub variants: Vec<String>,
    /// `skip` alone, or any of `fail`, `crash` and `timeout`, with `pass` if the test is flaky. `fail` unless set.
    #[serde(default)]
    pub outcomes: Vec<Outcome>,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RecordedExpectation {
    #[serde(flatten)]
    pub expectation: Expectation,
    /// Why it may not do what was meant, as when the test fails in another way.
    pub warnings: Vec<String>,
}

/// Names an expectation that is in force.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ExpectationKey {
    pub target: String,
    /// As it was recorded, with or without its suite.
    pub test: String,
}
