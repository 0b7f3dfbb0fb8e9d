//! Regressions, flaky tests, and running commits again.

use portbot_model::api::*;

use crate::{Client, Result};

impl Client {
    pub async fn regressions(
        &self,
        project: &str,
        filter: &RegressionFilter,
        limit: Option<u32>,
    ) -> Result<Vec<Regression>> {
        self.list(&["projects", project, "regressions"], filter, limit).await
    }

    /// `id` may be the number of its task.
    pub async fn regression(&self, project: &str, id: &str) -> Result<Regression> {
        self.get(&["projects", project, "regressions", id]).await
    }

    pub async fn broken_targets(&self, project: &str) -> Result<Vec<BrokenTarget>> {
        self.get(&["projects", project, "broken"]).await
    }

    pub async fn flaky_tests(&self, project: &str, filter: &FlakyFilter, limit: Option<u32>) -> Result<Vec<FlakyTest>> {
        self.list(&["projects", project, "flaky"], filter, limit).await
    }

    pub async fn retry(&self, project: &str, request: &Retry) -> Result<Vec<Job>> {
        self.post(&["projects", project, "retries"], request).await
    }

    pub async fn blame(&self, project: &str, id: &str, request: &NameCulprit) -> Result<Task> {
        self.post(&["projects", project, "regressions", id, "blame"], request).await
    }

    pub async fn bisect(&self, project: &str, id: &str, request: &Bisect) -> Result<Vec<Job>> {
        self.post(&["projects", project, "regressions", id, "bisect"], request).await
    }
}
