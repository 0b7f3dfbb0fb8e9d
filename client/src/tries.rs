//! Patches to build and test.

use portbot_model::api::*;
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
}
