//! Tests across targets and commits.

use portbot_model::api::*;
use reqwest::Method;

use crate::{Client, Result};

impl Client {
    pub async fn tests(&self, project: &str, search: &TestSearch, limit: Option<u32>) -> Result<Vec<TestSummary>> {
        self.list(&["projects", project, "tests"], search, limit).await
    }

    pub async fn test_history(&self, project: &str, query: &TestHistoryQuery, paging: &Paging) -> Result<TestHistory> {
        self.json(self.request(Method::GET, &["projects", project, "tests", "history"]).query(query).query(paging))
            .await
    }

    pub async fn compare_test(&self, project: &str, query: &ComparisonQuery) -> Result<Comparison> {
        self.json(self.request(Method::GET, &["projects", project, "tests", "compare"]).query(query)).await
    }
}
