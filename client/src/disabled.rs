//! Disabled tests.

use bytes::Bytes;
use portbot_model::api::*;
use reqwest::Method;

use crate::{Client, Result};

impl Client {
    pub async fn disabled(
        &self,
        project: &str,
        filter: &DisabledFilter,
        limit: Option<u32>,
    ) -> Result<Vec<DisabledRule>> {
        self.list(&["projects", project, "disabled"], filter, limit).await
    }

    pub async fn disabled_summaries(&self, project: &str) -> Result<Vec<DisabledSummary>> {
        self.get(&["projects", project, "disabled", "summary"]).await
    }

    pub async fn list_warnings(&self, project: &str) -> Result<Vec<ListWarning>> {
        self.list(&["projects", project, "disabled", "warnings"], &(), None).await
    }

    pub async fn test_gaps(&self, project: &str, filter: &GapFilter, limit: Option<u32>) -> Result<Vec<TestGap>> {
        self.list(&["projects", project, "disabled", "gaps"], filter, limit).await
    }

    pub async fn record_expectation(&self, project: &str, request: &NewExpectation) -> Result<RecordedExpectation> {
        self.post(&["projects", project, "expectations"], request).await
    }

    pub async fn withdraw_expectation(&self, project: &str, key: &ExpectationKey) -> Result<Expectation> {
        self.json(self.request(Method::DELETE, &["projects", project, "expectations"]).query(key)).await
    }

    /// A patch for `git am`.
    pub async fn list_patch(&self, project: &str, query: &ListPatchQuery) -> Result<Bytes> {
        self.bytes(self.request(Method::GET, &["projects", project, "disabled", "patch"]).query(query)).await
    }
}
