//! The files that are kept of jobs.

use bytes::Bytes;
use portbot_model::api::ArtifactChunk;
use reqwest::{Method, Response};

use crate::{Client, Result};

/// A file on its way from the server.
pub struct Download<'a> {
    client: &'a Client,
    response: Response,
}

impl Download<'_> {
    /// `None` at the file's end. A file that is cut short gives an error.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.response.chunk().await.map_err(|source| self.client.unreachable(source))
    }
}

impl Client {
    pub async fn artifact(&self, job: i64, id: i64) -> Result<Download<'_>> {
        let request = self.request(Method::GET, &["jobs", &job.to_string(), "artifacts", &id.to_string()]);
        Ok(Download { client: self, response: self.send(request).await? })
    }

    /// The build that a shard's lease is to test.
    pub async fn shared_build(&self, lease: i64) -> Result<Download<'_>> {
        Ok(Download { client: self, response: self.send(self.on_lease(Method::GET, lease, &["build"])).await? })
    }

    /// Safe to repeat.
    pub async fn append_artifact(&self, lease: i64, chunk: &ArtifactChunk, bytes: Bytes) -> Result<()> {
        self.send(self.lease_request(lease, "artifacts").query(chunk).body(bytes)).await.map(drop)
    }
}
