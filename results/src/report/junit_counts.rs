//! Compares the counts in a JUnit suite's attributes with the cases that it names.

use portbot_model::Outcome;
use portbot_model::text::count;

use super::xml::Tag;

#[derive(Default)]
pub(super) struct Counts {
    /// Failures plus errors. `None` if there is no `failures` attribute and no error.
    pub declared_failures: Option<u64>,
    declared_tests: u64,
    declared_skips: Option<u64>,
    /// Its `tests` has subtests or assertions in it, which have no element when they pass.
    counts_parts_of_tests: bool,
    has_suites: bool,
    tests: u64,
    skips: u64,
    failures: u64,
}

impl Counts {
    pub fn of(suite: &Tag) -> Self {
        let number = |key: &str| suite.get(key).trim().parse::<u32>().ok().map(u64::from);
        let errors = number("errors").filter(|errors| *errors > 0);
        let skips = ["skipped", "skip", "skips", "disabled", "ignored"].into_iter().filter_map(number);
        let is_pytest = matches!(&*suite.get("name"), "pytest" | "pytest tests");
        let is_catch2 = suite.get("hostname") == "tbd";
        let is_doctest = !suite.get("doctest_version").is_empty();
        Self {
            declared_failures: [number("failures"), errors].into_iter().flatten().reduce(|all, more| all + more),
            declared_tests: number("tests").unwrap_or(0),
            declared_skips: skips.reduce(|all, more| all + more),
            counts_parts_of_tests: is_pytest || is_catch2 || is_doctest,
            ..Self::default()
        }
    }

    /// The counts of a suite within this one.
    pub fn open_child(&mut self, suite: &Tag) -> Self {
        self.has_suites = true;
        let mut child = Self::of(suite);
        child.counts_parts_of_tests |= self.counts_parts_of_tests;
        // Some tools count skipped tests only at the root.
        child.declared_skips = child.declared_skips.or(self.declared_skips);
        child
    }

    /// Adds a case that has this many elements for failures. Tools may count each of them, and each rerun as a test.
    pub fn add(&mut self, outcome: Outcome, failures: u64) {
        let failures = if outcome == Outcome::XFail { 0 } else { failures.max(outcome.is_failure().into()) };
        self.failures += failures;
        self.tests += (failures + u64::from(outcome == Outcome::Flaky)).max(1);
        self.skips += u64::from(outcome == Outcome::Skip);
    }

    /// Says what the suite counts but does not name. Totals over several suites are only compared with zero.
    pub fn shortfall(&self) -> Option<String> {
        let failures = self.declared_failures.unwrap_or(0);
        let unnamed_skips = self.declared_skips.unwrap_or(0).saturating_sub(self.skips);
        let tests = self.declared_tests.saturating_sub(unnamed_skips);
        let compare = |declared: u64, named: u64, is_exact: bool, noun: &str| {
            let names = if named == 0 { "none".to_owned() } else { named.to_string() };
            (named < declared && (is_exact || named == 0))
                .then(|| format!("counts {}, but names {names}", count(declared, noun)))
        };
        compare(failures, self.failures, !self.has_suites, "failure")
            .or_else(|| compare(tests, self.tests, !self.has_suites && !self.counts_parts_of_tests, "test"))
    }
}
