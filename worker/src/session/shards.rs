//! The calls by which a job's thread shares its suites with other workers.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

use bytes::Bytes;
use portbot_model::api::{BUILD_ARTIFACT, ShardState, SharedBuild};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::calls::Calls;
use crate::shard::ShardServer;

/// A job can do without each of these calls, since the worker that has built can run every shard.
const FAILURES: u32 = 4;

pub struct ShardCalls<'a> {
    pub calls: Calls<'a>,
    pub runtime: &'a Handle,
    pub abort: &'a CancellationToken,
}

impl ShardCalls<'_> {
    fn wait<T>(&self, call: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        self.runtime.block_on(self.abort.run_until_cancelled(call)).unwrap_or_else(|| Err("the job was aborted".into()))
    }

    fn deliver<T, Call>(&self, what: &str, call: impl Fn() -> Call) -> Result<T, String>
    where
        Call: Future<Output = portbot_client::Result<T>>,
    {
        self.wait(async { self.calls.deliver(what, FAILURES, call).await.map_err(|error| error.to_string()) })
    }
}

impl ShardServer for ShardCalls<'_> {
    fn offer(&self, archive: &File, size: u64, build: &SharedBuild) -> Result<(), String> {
        let Calls { client, lease } = self.calls;
        self.wait(self.calls.send_artifact(BUILD_ARTIFACT, archive, size, &OnceLock::new()))?;
        self.deliver("queue the shards", || client.offer_shards(lease, build))
    }

    fn download(&self, archive: &File) -> Result<(), String> {
        let Calls { client, lease } = self.calls;
        let download = || async {
            let mut download = client.shared_build(lease).await?;
            let mut offset = 0;
            while let Some(bytes) = download.chunk().await? {
                if let Err(error) = archive.write_all_at(&bytes, offset) {
                    return Ok(Err(error.to_string()));
                }
                offset += bytes.len() as u64;
            }
            Ok(Ok(()))
        };
        self.deliver("fetch a build", download)?
    }

    fn collect(&self, number: u32) -> Result<ShardState, String> {
        self.deliver("ask for a shard", || self.calls.client.collect_shard(self.calls.lease, number))
    }

    fn log(&self, number: u32, start: u64) -> Result<Bytes, String> {
        self.deliver("read a shard's log", || self.calls.client.shard_log(self.calls.lease, number, start))
    }
}
