//! Jobs, with their results and logs, and uploads from a team's own CI.

use bytes::Bytes;
use portbot_model::api::*;
use reqwest::Method;

use crate::{Client, Result};

impl Client {
    pub async fn jobs(&self, project: &str, filter: &JobFilter, limit: Option<u32>) -> Result<Vec<Job>> {
        self.list(&["projects", project, "jobs"], filter, limit).await
    }

    pub async fn job(&self, id: i64) -> Result<JobDetail> {
        self.get(&["jobs", &id.to_string()]).await
    }

    pub async fn cancel_job(&self, id: i64) -> Result<Job> {
        self.json(self.request(Method::POST, &["jobs", &id.to_string(), "cancel"])).await
    }

    /// Returns the job that will run.
    pub async fn retry_job(&self, id: i64) -> Result<Job> {
        self.json(self.request(Method::POST, &["jobs", &id.to_string(), "retry"])).await
    }

    pub async fn reproduction(&self, id: i64) -> Result<Reproduction> {
        self.get(&["jobs", &id.to_string(), "reproduction"]).await
    }

    /// The worst outcomes come first.
    pub async fn job_tests(&self, id: i64, filter: &TestFilter, limit: Option<u32>) -> Result<Vec<TestResult>> {
        self.list(&["jobs", &id.to_string(), "tests"], filter, limit).await
    }

    pub async fn job_log(&self, id: i64, range: &LogRange) -> Result<Bytes> {
        self.bytes(self.request(Method::GET, &["jobs", &id.to_string(), "log"]).query(range)).await
    }

    /// Safe to repeat. Returns the job whose run has the uploaded results.
    pub async fn upload(&self, project: &str, upload: &Upload) -> Result<Job> {
        self.post(&["projects", project, "uploads"], upload).await
    }
}
