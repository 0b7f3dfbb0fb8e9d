//! Collects the results of a run that is about to be stored.

use std::cmp::Reverse;
use std::sync::Arc;

use portbot_model::api::{MAX_DETAIL_CHARS, MAX_NAME_CHARS, TestResult};
use portbot_model::text::{one_line, printable, truncate};

use super::encoding::{NewResult, ResultRow, TestKey, TestNames};
use super::names::NameStore;
use super::results::RunResults;
use crate::error::Result;

/// Marks a test that is new to the project. Real numbers start at 1.
const UNNUMBERED: i64 = 0;

/// A run can have a million results. To save memory, a known test's name is replaced by its number as it is added.
pub struct NewResults {
    names: Arc<TestNames>,
    results: Vec<NewResult>,
    /// The name of each unnumbered result, in the order of `results`.
    new_tests: Vec<TestKey>,
}

impl NewResults {
    pub(super) fn new(names: Arc<TestNames>) -> Self {
        Self { names, results: Vec::new(), new_tests: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.results.len()
    }

    pub fn extend(&mut self, results: impl Iterator<Item = TestResult>) {
        self.results.reserve(results.size_hint().0);
        for TestResult { suite, name, variant, outcome, detail, listed, duration_ms, log } in results {
            let [suite, name, variant] = [suite, name, variant].map(|part| one_line(&truncate(&part, MAX_NAME_CHARS)));
            let key = TestKey { suite, name, variant };
            let test = self.names.number(&key).unwrap_or(UNNUMBERED);
            if test == UNNUMBERED {
                self.new_tests.push(key);
            }
            let detail = printable(&truncate(&detail, MAX_DETAIL_CHARS)).into();
            self.results.push(NewResult { row: ResultRow { test, outcome, listed, duration_ms, log }, detail });
        }
    }

    /// Puts the results of a stored run of the same project before these.
    pub fn prepend(&mut self, earlier: &RunResults) {
        let results = earlier.rows.iter().map(|row| NewResult { row: *row, detail: earlier.detail(row).into() });
        self.results.splice(..0, results);
    }

    /// Numbers the new tests. Returns one result for each test, sorted by number.
    pub(super) async fn finish(self, names: &NameStore, project: &str) -> Result<Vec<NewResult>> {
        let Self { mut results, new_tests, .. } = self;
        if !new_tests.is_empty() {
            let numbers = names.intern(project, new_tests).await?;
            let unnumbered = results.iter_mut().filter(|result| result.row.test == UNNUMBERED);
            for (result, number) in unnumbered.zip(numbers) {
                result.row.test = number;
            }
        }
        // If a test is reported twice, keep the worse result, so that a pass never hides a failure.
        results.sort_by_cached_key(|result| (result.row.test, Reverse(result.row.outcome.severity())));
        results.dedup_by_key(|result| result.row.test);
        Ok(results)
    }
}
