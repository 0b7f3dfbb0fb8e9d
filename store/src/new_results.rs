//! The results of a run that is being stored. There can be a million, so a known test's name gives way to its number.

use std::cmp::Reverse;
use std::sync::Arc;

use portbot_model::Outcome;
use portbot_model::api::{LogSpan, MAX_DETAIL_CHARS, MAX_NAME_CHARS, TestResult};
use portbot_model::text::{is_plain, one_line, printable, truncate};

use super::{Result, ResultRow, RunResults, Store, TestKey, TestNames};

/// Tests are numbered from 1.
const NO_NUMBER: i64 = 0;

pub(super) struct NumberedResult {
    pub test: i64,
    pub outcome: Outcome,
    pub listed: bool,
    pub duration_ms: Option<u32>,
    pub log: Option<LogSpan>,
    pub detail: Box<str>,
}

pub struct NewResults {
    names: Arc<TestNames>,
    results: Vec<NumberedResult>,
    /// The names of the results that have no number yet, in their order.
    new_tests: Vec<TestKey>,
}

fn tidy_name(name: String) -> String {
    if name.len() <= MAX_NAME_CHARS && is_plain(&name) { name } else { one_line(&truncate(&name, MAX_NAME_CHARS)) }
}

impl NewResults {
    pub fn count(&self) -> usize {
        self.results.len()
    }

    pub fn extend(&mut self, results: impl Iterator<Item = TestResult>) {
        self.results.reserve(results.size_hint().0);
        let mut test = NO_NUMBER;
        for TestResult { suite, name, variant, outcome, detail, listed, duration_ms, log } in results {
            let [suite, name, variant] = [suite, name, variant].map(tidy_name);
            let key = TestKey { suite, name, variant };
            // Tests mostly come in the order that they first did, and comparing is quicker than hashing.
            let is_next = self.names.key(test + 1) == Some(&key);
            test = if is_next { test + 1 } else { self.names.number(&key).unwrap_or(NO_NUMBER) };
            self.new_tests.extend((test == NO_NUMBER).then_some(key));
            let detail = printable(&truncate(&detail, MAX_DETAIL_CHARS)).into();
            self.results.push(NumberedResult { test, outcome, listed, duration_ms, log, detail });
        }
    }

    /// Puts the results of a stored run of the same project before these.
    pub fn prepend(&mut self, earlier: &RunResults) {
        let numbered = |row: &ResultRow| {
            let TestResult { outcome, detail, listed, duration_ms, log, .. } = earlier.spell_out(row);
            NumberedResult { test: row.test, outcome, listed, duration_ms, log, detail: detail.into() }
        };
        self.results.splice(..0, earlier.rows.iter().map(numbered));
    }
}

impl Store {
    pub async fn new_results(&self, project: &str) -> Result<NewResults> {
        Ok(NewResults { names: self.test_names(project).await?, results: Vec::new(), new_tests: Vec::new() })
    }

    /// In order of number, with one result for each test.
    pub(super) async fn number_results(&self, project: &str, new: NewResults) -> Result<Vec<NumberedResult>> {
        let NewResults { mut results, new_tests, .. } = new;
        if !new_tests.is_empty() {
            let unnumbered = results.iter_mut().filter(|result| result.test == NO_NUMBER);
            unnumbered.zip(self.intern_tests(project, new_tests).await?).for_each(|(result, test)| result.test = test);
        }
        // Of two results for one test the worse stays, so that a pass never hides a failure.
        results.sort_by_cached_key(|result| (result.test, Reverse(result.outcome.severity())));
        results.dedup_by_key(|result| result.test);
        Ok(results)
    }
}
