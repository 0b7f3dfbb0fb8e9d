//! A worker's calls. Each is safe to repeat.

use bytes::Bytes;
use portbot_model::api::{Lease, LeaseRequest, ProgressReport, RunReport, ShardState, SharedBuild, WantedTarget};
use reqwest::Method;

use crate::{Client, Result};

impl Client {
    /// A client for the lease that was asked for with `key`. The server refuses its calls on any other.
    pub fn with_lease_key(&self, key: &str) -> Self {
        Self { lease_key: Some(key.to_owned()), ..self.clone() }
    }

    pub async fn wanted_targets(&self) -> Result<Vec<WantedTarget>> {
        self.get(&["targets"]).await
    }

    /// Waits for a job, for as long as the request allows.
    pub async fn lease(&self, request: &LeaseRequest) -> Result<Option<Lease>> {
        self.post(&["leases"], request).await
    }

    pub async fn heartbeat(&self, lease: i64) -> Result<()> {
        self.send(self.lease_request(lease, "heartbeat")).await.map(drop)
    }

    pub async fn record_progress(&self, lease: i64, progress: &ProgressReport) -> Result<()> {
        self.send(self.lease_request(lease, "progress").json(progress)).await.map(drop)
    }

    /// Queues the other shards of a lease whose build the server has.
    pub async fn offer_shards(&self, lease: i64, build: &SharedBuild) -> Result<()> {
        self.send(self.lease_request(lease, "shards").json(build)).await.map(drop)
    }

    pub async fn collect_shard(&self, lease: i64, number: u32) -> Result<ShardState> {
        self.json(self.on_lease(Method::POST, lease, &["shards", &number.to_string(), "collect"])).await
    }

    /// A part of a shard's log. It is empty at the end.
    pub async fn shard_log(&self, lease: i64, number: u32, start: u64) -> Result<Bytes> {
        let request = self.on_lease(Method::GET, lease, &["shards", &number.to_string(), "log"]);
        self.bytes(request.query(&[("start", start)])).await
    }

    /// Adds to a lease's log. `offset` is the count of bytes before these; bytes that the server has are ignored.
    pub async fn append_log(&self, lease: i64, offset: u64, bytes: Bytes) -> Result<()> {
        let request = self.lease_request(lease, "log");
        self.send(request.query(&[("offset", offset)]).body(bytes)).await.map(drop)
    }

    pub async fn finish(&self, lease: i64, report: &RunReport) -> Result<()> {
        self.send(self.lease_request(lease, "finish").json(report)).await.map(drop)
    }

    /// Returns a job to the queue, without counting the attempt.
    pub async fn release(&self, lease: i64) -> Result<()> {
        self.send(self.lease_request(lease, "release")).await.map(drop)
    }

    /// Where `git fetch` gets a project's commits, by hash, with the token as a bearer header.
    pub fn source_url(&self, project: &str) -> String {
        self.url(&["projects", project, "git"]).into()
    }
}
