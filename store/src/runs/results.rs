//! A stored run's results, read back.

use std::collections::HashMap;
use std::sync::Arc;

use portbot_model::api::TestResult;

use super::encoding::{NamedTest, ResultRow, TestKey, TestNames};

#[derive(Default)]
pub struct RunResults {
    /// Sorted by test number, which is the order in which the project first saw the tests.
    pub rows: Vec<ResultRow>,
    pub(super) names: Arc<TestNames>,
    /// By test number.
    pub(super) details: HashMap<i64, String>,
}

impl RunResults {
    pub fn key(&self, row: &ResultRow) -> TestKey<'_> {
        self.names.key(row.test).expect("the names were checked against the manifest")
    }

    fn detail(&self, row: &ResultRow) -> &str {
        self.details.get(&row.test).map_or("", String::as_str)
    }

    /// A test's rows, one for each variant that ran.
    pub fn rows_of(&self, id: &str) -> impl Iterator<Item = &ResultRow> {
        self.names.find(id).into_iter().flat_map(NamedTest::variants).filter_map(|(number, _)| self.row(number))
    }

    pub fn row(&self, test: i64) -> Option<&ResultRow> {
        self.rows.binary_search_by_key(&test, |row| row.test).ok().map(|index| &self.rows[index])
    }

    /// A row with its test's name and its detail.
    pub fn test_result(&self, row: &ResultRow) -> TestResult {
        let TestKey { suite, name, variant } = self.key(row);
        let [suite, name, variant] = [suite, name, variant].map(str::to_owned);
        let ResultRow { outcome, listed, duration_ms, log, .. } = *row;
        TestResult { suite, name, variant, outcome, detail: self.detail(row).to_owned(), listed, duration_ms, log }
    }

    pub fn all(&self) -> Vec<TestResult> {
        self.rows.iter().map(|row| self.test_result(row)).collect()
    }
}
