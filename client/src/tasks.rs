//! Tasks, their drafts, and verdicts.

use portbot_model::api::*;
use reqwest::Method;

use crate::{Client, Result};

impl Client {
    pub async fn next_task(&self, project: &str, port: &str, filter: &NextFilter) -> Result<Option<Task>> {
        self.json(self.request(Method::GET, &["projects", project, "ports", port, "next"]).query(filter)).await
    }

    pub async fn dismissed(
        &self,
        project: &str,
        port: &str,
        filter: &DismissedFilter,
        limit: Option<u32>,
    ) -> Result<Vec<Dismissed>> {
        self.list(&["projects", project, "ports", port, "dismissed"], filter, limit).await
    }

    pub async fn tasks(&self, project: &str, filter: &TaskFilter, limit: Option<u32>) -> Result<Vec<Task>> {
        self.list(&["projects", project, "tasks"], filter, limit).await
    }

    pub async fn task(&self, id: i64) -> Result<TaskDetail> {
        self.get(&["tasks", &id.to_string()]).await
    }

    pub async fn draft(&self, task: i64) -> Result<Draft> {
        self.get(&["tasks", &task.to_string(), "draft"]).await
    }

    pub async fn file_task(&self, project: &str, task: &FileTask) -> Result<Task> {
        self.post(&["projects", project, "tasks"], task).await
    }

    pub async fn give_verdict(&self, project: &str, verdict: &GiveVerdict) -> Result<Vec<Task>> {
        self.post(&["projects", project, "verdicts"], verdict).await
    }

    pub async fn export_verdicts(&self, project: &str) -> Result<Vec<VerdictRecord>> {
        self.list(&["projects", project, "verdicts"], &(), None).await
    }

    pub async fn import_verdicts(&self, project: &str, records: &[VerdictRecord]) -> Result<Imported> {
        self.post(&["projects", project, "verdicts", "import"], &records).await
    }
}
