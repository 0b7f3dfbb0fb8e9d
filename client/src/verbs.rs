//! The calls behind the everyday verbs: projects, tasks, jobs and tokens.

use bytes::Bytes;
use portbot_model::api::*;
use reqwest::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Client, Result};

const NO_FILTER: &[(&str, &str)] = &[];

impl Client {
    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T> {
        self.json(self.request(Method::GET, path)).await
    }

    pub(crate) async fn post<T: DeserializeOwned>(&self, path: &[&str], body: &impl Serialize) -> Result<T> {
        self.json(self.request(Method::POST, path).json(body)).await
    }

    /// Reads a list page by page, to its end or to `limit` items.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        filter: &(impl Serialize + ?Sized),
        limit: Option<u32>,
    ) -> Result<Vec<T>> {
        let (mut items, mut cursor) = (Vec::new(), None);
        loop {
            let wanted = limit.map_or(MAX_PAGE_SIZE, |limit| limit.saturating_sub(items.len() as u32));
            if wanted == 0 {
                return Ok(items);
            }
            let paging = Paging { cursor, limit: Some(wanted) };
            let page: Page<T> = self.json(self.request(Method::GET, path).query(filter).query(&paging)).await?;
            items.extend(page.items);
            cursor = page.next;
            if cursor.is_none() {
                return Ok(items);
            }
        }
    }

    pub async fn projects(&self) -> Result<Vec<ProjectSummary>> {
        self.get(&["projects"]).await
    }

    pub async fn project(&self, project: &str) -> Result<ProjectSummary> {
        self.get(&["projects", project]).await
    }

    /// Has the server look at upstream now, and waits until it has.
    pub async fn sync(&self, project: &str) -> Result<ProjectSummary> {
        self.json(self.request(Method::POST, &["projects", project, "sync"])).await
    }

    pub async fn console(&self, project: &str, filter: &ConsoleFilter, limit: Option<u32>) -> Result<Vec<ConsoleRow>> {
        self.list(&["projects", project, "commits"], filter, limit).await
    }

    pub async fn commit(&self, project: &str, rev: &str) -> Result<CommitDetail> {
        self.get(&["projects", project, "commits", rev]).await
    }

    pub async fn reference_problems(&self, project: &str) -> Result<Vec<ReferenceProblem>> {
        self.list(&["projects", project, "problems"], NO_FILTER, None).await
    }

    pub async fn next_task(&self, project: &str, port: &str) -> Result<Option<Task>> {
        self.get(&["projects", project, "ports", port, "next"]).await
    }

    pub async fn tasks(&self, project: &str, filter: &TaskFilter, limit: Option<u32>) -> Result<Vec<Task>> {
        self.list(&["projects", project, "tasks"], filter, limit).await
    }

    pub async fn task(&self, id: i64) -> Result<TaskDetail> {
        self.get(&["tasks", &id.to_string()]).await
    }

    pub async fn file_task(&self, project: &str, task: &FileTask) -> Result<Task> {
        self.post(&["projects", project, "tasks"], task).await
    }

    pub async fn give_verdict(&self, project: &str, verdict: &GiveVerdict) -> Result<Vec<Task>> {
        self.post(&["projects", project, "verdicts"], verdict).await
    }

    pub async fn export_verdicts(&self, project: &str) -> Result<Vec<VerdictRecord>> {
        self.list(&["projects", project, "verdicts"], NO_FILTER, None).await
    }

    pub async fn import_verdicts(&self, project: &str, records: &[VerdictRecord]) -> Result<Imported> {
        self.post(&["projects", project, "verdicts", "import"], &records).await
    }

    pub async fn jobs(&self, project: &str, filter: &JobFilter, limit: Option<u32>) -> Result<Vec<Job>> {
        self.list(&["projects", project, "jobs"], filter, limit).await
    }

    pub async fn job(&self, id: i64) -> Result<JobDetail> {
        self.get(&["jobs", &id.to_string()]).await
    }

    /// The worst outcomes come first.
    pub async fn job_tests(&self, id: i64, filter: &TestFilter, limit: Option<u32>) -> Result<Vec<TestResult>> {
        self.list(&["jobs", &id.to_string(), "tests"], filter, limit).await
    }

    pub async fn job_log(&self, id: i64, range: &LogRange) -> Result<Bytes> {
        self.bytes(self.request(Method::GET, &["jobs", &id.to_string(), "log"]).query(range)).await
    }

    pub async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        self.get(&["workers"]).await
    }

    pub async fn whoami(&self) -> Result<Identity> {
        self.get(&["whoami"]).await
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        self.get(&["tokens"]).await
    }

    pub async fn create_token(&self, identity: &Identity) -> Result<NewToken> {
        self.post(&["tokens"], identity).await
    }

    pub async fn revoke_token(&self, name: &str) -> Result<()> {
        self.send(self.request(Method::DELETE, &["tokens", name])).await.map(drop)
    }
}
