//! Every test's latest outcome on each target and variant.

use std::sync::Arc;

use portbot_model::Outcome;
use portbot_store::{NamedTest, RunHeader, TestKey, TestNames};

pub struct Latest {
    /// In the project's order.
    pub targets: Vec<TargetRuns>,
    /// By id.
    pub tests: Vec<LatestTest>,
    pub names: Arc<TestNames>,
}

#[derive(PartialEq, Eq)]
pub struct TargetRuns {
    pub name: String,
    /// Newest first.
    pub runs: Vec<RunHeader>,
}

pub struct LatestTest {
    pub id: Arc<str>,
    /// By target.
    pub results: Box<[LatestResult]>,
}

/// There is one for every test on every target, so it is kept small.
#[derive(Clone, Copy)]
pub struct LatestResult {
    pub(super) target: u16,
    pub(super) number: u32,
    pub outcome: Outcome,
    pub listed: bool,
    pub job: i64,
}

impl LatestResult {
    /// An index into [`Latest::targets`].
    pub fn target(&self) -> usize {
        self.target.into()
    }

    pub fn number(&self) -> i64 {
        self.number.into()
    }
}

pub fn is_pass(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Pass | Outcome::XPass)
}

impl TargetRuns {
    pub fn newest_complete(&self) -> Option<&RunHeader> {
        self.runs.iter().find(|run| run.is_complete)
    }
}

impl LatestTest {
    pub fn on(&self, target: usize) -> impl Iterator<Item = &LatestResult> {
        self.results.iter().filter(move |result| result.target() == target)
    }
}

impl Latest {
    pub fn key(&self, result: &LatestResult) -> &TestKey {
        self.names.key(result.number()).expect("results without a name were left out")
    }

    pub fn find(&self, id: &str) -> Option<&LatestTest> {
        self.tests.binary_search_by(|test| (*test.id).cmp(id)).ok().map(|index| &self.tests[index])
    }

    pub fn target_index(&self, name: &str) -> Option<usize> {
        self.targets.iter().position(|target| target.name == name)
    }

    /// Whether this is a failure, and the same variant passes on another target.
    pub fn fails_only_here(&self, test: &LatestTest, result: &LatestResult) -> bool {
        let passes_on = |(index, target): (usize, &TargetRuns)| match test.on(index).find(|r| r.number == result.number)
        {
            Some(other) => is_pass(other.outcome),
            None => target.newest_complete().is_some_and(|run| run.names_failures_only(&self.key(result).suite)),
        };
        result.outcome.is_failure() && self.targets.iter().enumerate().any(passes_on)
    }
}

pub(super) fn by_id(names: &TestNames, by_target: &[Vec<Option<LatestResult>>]) -> Vec<LatestTest> {
    let mut own = Vec::new();
    let latest = |test: &NamedTest| {
        own.clear();
        own.extend(by_target.iter().flat_map(|results| test.numbers.iter().filter_map(|it| results[*it as usize])));
        (!own.is_empty()).then(|| LatestTest { id: test.id.clone(), results: own[..].into() })
    };
    names.by_id().iter().filter_map(latest).collect()
}
