//! Every test's latest outcome on each target and variant.

use std::ops::Range;
use std::sync::Arc;

use portbot_model::Outcome;
use portbot_store::{RunHeader, TestKey, TestNames};

pub struct Latest {
    /// In the project's order.
    pub targets: Vec<TargetRuns>,
    /// By test id, and then by target.
    results: Vec<LatestResult>,
    /// Where each test's results are.
    tests: Vec<Range<u32>>,
    names: Arc<TestNames>,
}

#[derive(PartialEq, Eq)]
pub struct TargetRuns {
    pub name: String,
    /// Newest first.
    pub runs: Vec<RunHeader>,
}

#[derive(Clone, Copy)]
pub struct LatestTest<'a> {
    pub id: &'a str,
    /// By target.
    pub results: &'a [LatestResult],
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

impl<'a> LatestTest<'a> {
    pub fn on(self, target: usize) -> impl Iterator<Item = &'a LatestResult> {
        self.results.iter().filter(move |result| result.target() == target)
    }
}

impl Latest {
    /// `names` must have the tests of all `results`.
    pub(super) fn new(targets: Vec<TargetRuns>, mut results: Vec<LatestResult>, names: Arc<TestNames>) -> Self {
        let mut ranks = vec![0; names.count()];
        for (rank, test) in (0_u32..).zip(names.by_id()) {
            test.variants().filter_map(|(number, _)| names.place(number)).for_each(|place| ranks[place] = rank);
        }
        let rank = |result: &LatestResult| names.place(result.number()).map_or(0, |place| ranks[place]);
        results.sort_by_cached_key(|result| (rank(result), result.target, result.number));
        let mut tests: Vec<Range<u32>> = Vec::new();
        for own in results.chunk_by(|a, b| rank(a) == rank(b)) {
            let start = tests.last().map_or(0, |last| last.end);
            tests.push(start..start + own.len() as u32);
        }
        Self { targets, results, tests, names }
    }

    pub fn key(&self, result: &LatestResult) -> TestKey<'_> {
        self.names.key(result.number()).expect("results without a name were left out")
    }

    fn test(&self, range: &Range<u32>) -> LatestTest<'_> {
        let results = &self.results[range.start as usize..range.end as usize];
        LatestTest { id: self.names.id(results[0].number()).expect("results without a name were left out"), results }
    }

    /// By id.
    pub fn tests(&self) -> impl Iterator<Item = LatestTest<'_>> {
        self.tests_from("")
    }

    /// By id, beginning with `id` or else the next.
    pub fn tests_from(&self, id: &str) -> impl Iterator<Item = LatestTest<'_>> + use<'_> {
        let first = self.tests.partition_point(|range| self.test(range).id < id);
        self.tests[first..].iter().map(|range| self.test(range))
    }

    pub fn find(&self, id: &str) -> Option<LatestTest<'_>> {
        self.tests_from(id).next().filter(|test| test.id == id)
    }

    pub fn target_index(&self, name: &str) -> Option<usize> {
        self.targets.iter().position(|target| target.name == name)
    }

    /// Whether this is a failure, and the same variant passes on another target.
    pub fn fails_only_here(&self, test: LatestTest<'_>, result: &LatestResult) -> bool {
        let passes_on = |(index, target): (usize, &TargetRuns)| match test.on(index).find(|r| r.number == result.number)
        {
            Some(other) => is_pass(other.outcome),
            None => target.newest_complete().is_some_and(|run| run.names_failures_only(self.key(result).suite)),
        };
        result.outcome.is_failure() && self.targets.iter().enumerate().any(passes_on)
    }
}
