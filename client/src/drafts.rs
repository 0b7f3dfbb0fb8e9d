//! The calls for drafts, tries and search.

use portbot_model::api::{Draft, Found, NewTry, Try};
use reqwest::Method;

use crate::{Client, Result};

impl Client {
    pub async fn create_try(&self, project: &str, request: &NewTry) -> Result<Try> {
        self.post(&["projects", project, "tries"], request).await
    }

    pub async fn get_try(&self, id: i64) -> Result<Try> {
        self.get(&["tries", &id.to_string()]).await
    }

    pub async fn cancel_try(&self, id: i64) -> Result<Try> {
        self.json(self.request(Method::POST, &["tries", &id.to_string(), "cancel"])).await
    }

    pub async fn draft(&self, task: i64) -> Result<Draft> {
        self.get(&["tasks", &task.to_string(), "draft"]).await
    }

    pub async fn search(&self, project: &str, query: &str) -> Result<Found> {
        self.json(self.request(Method::GET, &["projects", project, "search"]).query(&[("q", query)])).await
    }
}
