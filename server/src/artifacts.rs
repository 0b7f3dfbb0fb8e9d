//! The files that are kept of jobs: taking them within their limits, reading them, and deleting the old ones.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use portbot_model::Millis;
use portbot_model::api::{
    ARTIFACT_CHUNK_BYTES, Artifact, ArtifactChunk, BUILD_ARTIFACT, MAX_ARTIFACTS_PER_JOB, is_artifact_name,
};
use portbot_model::config::{Interval, Size};
use portbot_store::{ArtifactRow, Files, Store};

use crate::base::{Clock, Error, Result, Step};

/// No artifact may take the last of the data folder's disk, which the database needs.
const MIN_FREE_BYTES: u64 = 1 << 30;

#[derive(Debug, Clone, Copy)]
pub struct ArtifactLimits {
    pub age: Interval,
    /// For all of them together, compressed.
    pub space: Size,
}

impl Default for ArtifactLimits {
    fn default() -> Self {
        Self { age: Interval::seconds(14 * 24 * 3600), space: Size(20 << 30) }
    }
}

#[derive(Clone)]
pub struct Artifacts {
    pub store: Store,
    pub clock: Clock,
    pub files: Files,
    pub limits: ArtifactLimits,
}

impl Artifacts {
    /// Takes one chunk of a file. `max_size` is for all the files of the lease, and again for a build for its shards.
    pub async fn append(&self, lease: i64, max_size: Size, chunk: &ArtifactChunk, bytes: Bytes) -> Result<()> {
        if !is_artifact_name(&chunk.name) && chunk.name != BUILD_ARTIFACT {
            return Err(Error::invalid("`name` takes a relative path with no `..`, `.git` or control character"));
        }
        let expected = chunk.size.checked_sub(chunk.offset).map(|rest| rest.min(ARTIFACT_CHUNK_BYTES as u64));
        if expected != Some(bytes.len() as u64) || !chunk.offset.is_multiple_of(ARTIFACT_CHUNK_BYTES as u64) {
            return Err(Error::invalid(format!(
                "send a file in chunks of {ARTIFACT_CHUNK_BYTES} bytes, then its rest"
            )));
        }
        if self.files.free_bytes().is_some_and(|free| free < MIN_FREE_BYTES) {
            return Err(Error::too_large(format!("the server's disk has less than {} free", Size(MIN_FREE_BYTES))));
        }
        let file = self.find_or_add(lease, max_size, chunk).await?;
        if file.size != chunk.size || file.received < chunk.offset {
            let ArtifactRow { name, size, received, .. } = file;
            return Err(Error::conflict(format!("`{name}` has {size} bytes, of which {received} have come")));
        }
        // Anything else is a repeat.
        if file.received == chunk.offset && !bytes.is_empty() {
            if let Some(previous) = chunk.offset.checked_sub(ARTIFACT_CHUNK_BYTES as u64)
                && self.files.lacks(&file, previous).await?
            {
                return Err(Error::conflict(format!(
                    "this server does not have the start of `{}`; several servers need a --log-store to share artifacts",
                    file.name
                )));
            }
            self.files.write(&file, chunk.offset, bytes).await?;
        }
        Ok(())
    }

    /// Deletes the oldest files until a new one has room.
    async fn find_or_add(&self, lease: i64, max_size: Size, chunk: &ArtifactChunk) -> Result<ArtifactRow> {
        let space = self.limits.space;
        loop {
            let mut db = self.store.write().await?;
            db.lock("artifacts").await?;
            if let Some(file) = db.artifact_named(lease, &chunk.name).await? {
                return Ok(file);
            }
            let (count, bytes) = db.artifact_totals(lease).await?;
            if count >= MAX_ARTIFACTS_PER_JOB || bytes.saturating_add(chunk.size) > max_size.0 {
                return Err(Error::too_large(format!(
                    "a job keeps at most {MAX_ARTIFACTS_PER_JOB} files and {max_size}; `max_size` in [artifacts] sets that"
                )));
            }
            if db.artifact_space().await? + chunk.size <= space.0 {
                let file = self.files.add(&mut db, lease, chunk, self.clock.now()).await?;
                db.commit().await?;
                return Ok(file);
            }
            let oldest = db.oldest_artifact(Millis::MAX).await?.filter(|_| chunk.size <= space.0);
            drop(db);
            let full =
                || Error::too_large(format!("the server keeps {space} of artifacts; --artifact-space sets that"));
            self.files.delete(&oldest.ok_or_else(full)?).await?;
        }
    }

    /// A file of a job, and its contents in chunks.
    pub async fn read(
        &self,
        job: i64,
        id: i64,
    ) -> Result<(Artifact, impl Stream<Item = Result<Vec<u8>>> + Send + use<>)> {
        let file = self.store.read().await?.artifacts_of(job).await?.into_iter().find(|file| file.id == id);
        let unknown = || Error::not_found(format!("job {job} has no artifact {id}; old ones are deleted"));
        self.contents(file.ok_or_else(unknown)?).await
    }

    /// The build that a lease has sent for its shards.
    pub async fn read_build(
        &self,
        lease: i64,
    ) -> Result<(Artifact, impl Stream<Item = Result<Vec<u8>>> + Send + use<>)> {
        let file = self.store.read().await?.artifact_named(lease, BUILD_ARTIFACT).await?;
        self.contents(file.ok_or_else(|| Error::not_found(format!("lease {lease} has no build")))?).await
    }

    /// Deletes that build, if there is one. After a failure the loop does.
    pub async fn delete_build(&self, lease: i64) -> Result<()> {
        let file = self.store.read().await?.artifact_named(lease, BUILD_ARTIFACT).await?;
        if let Some(file) = file {
            self.files.delete(&file).await?;
        }
        Ok(())
    }

    async fn contents(
        &self,
        file: ArtifactRow,
    ) -> Result<(Artifact, impl Stream<Item = Result<Vec<u8>>> + Send + use<>)> {
        let described = file.clone().describe();
        let files = self.files.clone();
        let mut chunks =
            Box::pin(stream::iter(file.offsets()).then(move |offset| read(files.clone(), file.clone(), offset)));
        // An error can be told only before the answer begins.
        let first = chunks.next().await.transpose()?;
        Ok((described, stream::iter(first.map(Ok)).chain(chunks)))
    }
}

async fn read(files: Files, file: ArtifactRow, offset: u64) -> Result<Vec<u8>> {
    let hint = "a backup does not hold artifacts, and several servers need a --log-store to share them";
    let gone = || Error::not_found(format!("this server does not have the contents of `{}`; {hint}", file.name));
    files.read(&file, offset).await?.ok_or_else(gone)
}

/// Deletes the files that are too old, and the builds that no shard needs.
impl Step for Artifacts {
    fn step(&self) -> BoxFuture<'_, Result<Option<Millis>>> {
        async {
            loop {
                let before = self.clock.now() - self.limits.age.millis();
                let Some(oldest) = self.store.read().await?.oldest_artifact(before).await? else { break };
                self.files.delete(&oldest).await?;
            }
            self.files.delete_orphans().await?;
            Ok(None)
        }
        .boxed()
    }
}
