//! Collects the results of a run that is about to be stored.

use std::cmp::Reverse;
use std::sync::Arc;

use portbot_model::api::{MAX_DETAIL_CHARS, MAX_NAME_CHARS, TestResult};
use portbot_model::text::{one_line, printable, truncate};

use super::encoding::{NewResult, ResultRow, TestKey, TestNames};
use super::names::NameStore;
use crate::error::Result;

/// A run can have a million results. To save memory, a test's name is replaced by a number as it is added.
pub struct NewResults {
    /// The project's names, or none if they are not cached.
    known: Arc<TestNames>,
    /// The other tests. Their results have these numbers, negated.
    others: TestNames,
    results: Vec<NewResult>,
}

impl NewResults {
    pub(super) fn new(known: Arc<TestNames>) -> Self {
        Self { known, others: TestNames::default(), results: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.results.len()
    }

    pub fn extend(&mut self, results: impl Iterator<Item = TestResult>) {
        self.results.reserve(results.size_hint().0);
        for TestResult { suite, name, variant, outcome, detail, listed, duration_ms, log } in results {
            let [suite, name, variant] = [suite, name, variant].map(|part| one_line(&truncate(&part, MAX_NAME_CHARS)));
            let test = self.number(TestKey { suite: &suite, name: &name, variant: &variant });
            let detail = printable(&truncate(&detail, MAX_DETAIL_CHARS)).into();
            self.results.push(NewResult { row: ResultRow { test, outcome, listed, duration_ms, log }, detail });
        }
    }

    fn number(&mut self, key: TestKey<'_>) -> i64 {
        self.known.number(key).or_else(|| Some(-self.others.number(key)?)).unwrap_or_else(|| {
            let number = self.others.count() as i64 + 1;
            self.others.push(number, key);
            -number
        })
    }

    /// Numbers the new tests. Returns one result for each test, sorted by number.
    pub(super) async fn finish(self, names: &NameStore, project: &str) -> Result<Vec<NewResult>> {
        let Self { known, others, mut results } = self;
        names.make_room(project, results.len()).await;
        if others.count() > 0 {
            let numbers = names.intern(project, others, known.count()).await?;
            for result in results.iter_mut().filter(|result| result.row.test < 0) {
                result.row.test = numbers[(-result.row.test - 1) as usize];
            }
        }
        keep_worst(&mut results);
        Ok(results)
    }
}

/// Sorts by test. If a test is reported twice, this keeps the worse result, so that a pass never hides a failure.
pub(super) fn keep_worst(results: &mut Vec<NewResult>) {
    if !results.is_sorted_by(|a, b| a.row.test < b.row.test) {
        results.sort_by_cached_key(|result| (result.row.test, Reverse(result.row.outcome.severity())));
        results.dedup_by_key(|result| result.row.test);
    }
}
