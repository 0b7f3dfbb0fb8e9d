//! The calls that are about the server itself.

use portbot_model::api::{QueueDepth, QueueFilter, Reloaded, WorkerInfo};
use reqwest::Method;

use crate::{Client, Result};

impl Client {
    /// Fails, with the reason, unless the server is ready.
    pub async fn readiness(&self) -> Result<()> {
        self.send(self.http.get(format!("{}/readyz", self.server()))).await.map(drop)
    }

    pub async fn reload(&self) -> Result<Reloaded> {
        self.json(self.request(Method::POST, &["reload"])).await
    }

    pub async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        self.get(&["workers"]).await
    }

    pub async fn queue(&self, filter: &QueueFilter) -> Result<QueueDepth> {
        self.json(self.request(Method::GET, &["queue"]).query(filter)).await
    }
}
