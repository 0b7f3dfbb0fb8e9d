//! A parsed report, and its test cases.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;

/// One result, as the report gives it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Case {
    /// Empty for a failure of the suite as a whole.
    pub name: String,
    /// Empty unless the report itself names variants.
    pub variant: String,
    pub outcome: Outcome,
    /// Why it did not pass.
    pub detail: String,
    pub duration_ms: Option<u32>,
    /// The byte range of the test's output in the input.
    pub span: Range<u64>,
}

/// The content of a report.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    /// `Auto` if it is in no format that can be read.
    pub format: ReportFormat,
    /// In the report's order. A name can repeat; [`Report::results`] has each once.
    pub cases: Vec<Case>,
    /// Parent tests that failed although none of their subtests did.
    pub failed_groups: Vec<Case>,
    /// Why the report is incomplete, and so cannot count as a pass.
    pub incomplete: Option<String>,
    /// Reading stopped at a limit, which `incomplete` names.
    pub refused: bool,
    /// Whether the input was empty or only white space.
    pub blank: bool,
    /// A test that began and did not end. If the suite crashed, it crashed in this test.
    pub running: Option<String>,
    /// Where that test's output begins.
    pub running_from: u64,
    /// Whether the format names only failures, so that a test which is not mentioned may have passed.
    pub failures_only: bool,
    /// Passes that the report counts without naming them.
    pub unnamed_passes: usize,
    pub(super) is_counted: bool,
}

impl Report {
    pub(super) fn empty(format: ReportFormat) -> Self {
        Self {
            format,
            cases: Vec::new(),
            failed_groups: Vec::new(),
            incomplete: None,
            refused: false,
            blank: false,
            running: None,
            running_from: 0,
            failures_only: false,
            unnamed_passes: 0,
            is_counted: false,
        }
    }

    /// How many tests ran, if the report names only failures but gives a total.
    pub fn tests_counted(&self) -> Option<u32> {
        (self.failures_only && self.is_counted).then(|| (self.cases.len() + self.unnamed_passes) as u32)
    }

    /// One result for each name and variant, including failed groups. If a name repeats, its worst result is used.
    pub fn results(&self) -> impl Iterator<Item = Case> {
        let mut results: Vec<&Case> = Vec::new();
        let mut places = HashMap::new();
        for case in self.cases.iter().chain(&self.failed_groups) {
            match places.entry((&case.name, &case.variant)) {
                Entry::Vacant(place) => {
                    place.insert(results.len());
                    results.push(case);
                }
                Entry::Occupied(place) if case.outcome.severity() > results[*place.get()].outcome.severity() => {
                    results[*place.get()] = case;
                }
                Entry::Occupied(_) => {}
            }
        }
        results.into_iter().cloned()
    }
}
