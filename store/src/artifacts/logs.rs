//! Reads, archives and deletes logs, wherever they are.

use std::ops::Range;
use std::path::PathBuf;

use portbot_model::Millis;
use tokio::io::AsyncWriteExt;

use super::archive::ArchivedLog;
use super::chunks::{CHUNK_BYTES, Chunk};
use super::files::Files;
use crate::blobs::LogStore;
use crate::codec::{compress, decompress, digest};
use crate::error::{Result, StoreError, damaged};
use crate::sql::Pool;

#[derive(Clone)]
pub struct Logs {
    pool: Pool,
    log_store: Option<LogStore>,
}

impl Logs {
    pub(crate) fn new(pool: Pool, log_store: Option<LogStore>) -> Self {
        Self { pool, log_store }
    }

    /// Files go to the same log store, or else to `folder`.
    pub(crate) fn files(&self, folder: PathBuf) -> Files {
        Files { pool: self.pool.clone(), bucket: self.log_store.clone(), folder }
    }

    /// `range` must lie within the log. Returns `None` if any of it has been deleted.
    pub async fn read(&self, lease: i64, range: Range<u64>) -> Result<Option<Vec<u8>>> {
        if range.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let mut chunks = self.pool.read().await?.log_chunks(lease, &range).await?;
        // Look in the archive second, so that a log that is archived between the two reads is still found.
        if chunks.first().is_none_or(|first| first.start > range.start) {
            chunks.splice(..0, self.archived_chunks(lease, &range).await?);
        }
        let mut log = Vec::with_capacity((range.end - range.start) as usize);
        for Chunk { start, zstd, .. } in chunks {
            let Some(from) = (range.start + log.len() as u64).checked_sub(start) else { return Ok(None) };
            let chunk = decompress(&zstd)?;
            let to = chunk.len().min((range.end - start) as usize);
            log.extend_from_slice(chunk.get(from as usize..to).unwrap_or_default());
        }
        Ok((log.len() as u64 == range.end - range.start).then_some(log))
    }

    async fn archived_chunks(&self, lease: i64, range: &Range<u64>) -> Result<Vec<Chunk>> {
        let objects = self.pool.read().await?.archived_logs(lease, range).await?;
        let mut chunks = Vec::new();
        for object in objects {
            let (in_log, in_object): (Vec<_>, Vec<_>) = object.frames_in(range).unzip();
            // The bucket's own lifecycle rule may have deleted the object.
            let Some(frames) = self.require_log_store()?.read_ranges(&object.name, &in_object).await? else { continue };
            if frames.len() != in_log.len() {
                return Err(damaged(format!("the log {} is truncated", object.name)));
            }
            for (range, zstd) in in_log.into_iter().zip(frames) {
                chunks.push(Chunk { start: range.start, size: range.end - range.start, zstd: zstd.into() });
            }
        }
        Ok(chunks)
    }

    /// Moves a batch of the logs that ended before a time to the log store. Returns how many it moved.
    pub async fn archive(&self, ended_before: Millis) -> Result<usize> {
        let Some(log_store) = &self.log_store else { return Ok(0) };
        let leases = self.pool.read().await?.leases_with_chunks(ended_before).await?;
        for &lease in &leases {
            self.archive_one(log_store, lease).await?;
        }
        Ok(leases.len())
    }

    async fn archive_one(&self, log_store: &LogStore, lease: i64) -> Result<()> {
        let Some((Range { start, end }, started_at)) = self.pool.read().await?.chunked_range(lease).await? else {
            return Ok(());
        };
        // A retry gets the same name. Another database that shares the bucket gets a different one.
        let prefix = self.pool.read().await?.log_prefix().await?;
        let unique = digest(format!("{started_at} {start} {end}").as_bytes());
        let name = format!("{prefix}{lease}-{}.log.zst", &unique[..12]);

        let mut object = log_store.writer(&name);
        let mut frame_ends = Vec::new();
        let mut written = 0;
        for from in (start..end).step_by(CHUNK_BYTES) {
            let to = (from + CHUNK_BYTES as u64).min(end);
            let Some(bytes) = self.read(lease, from..to).await? else { return Ok(object.abort().await?) };
            let frame = compress(&bytes);
            written += frame.len() as u64;
            frame_ends.push((to, written));
            object.put(frame.into()).await?;
        }
        object.shutdown().await.map_err(|error| StoreError::LogStore(error.to_string()))?;

        let mut db = self.pool.write().await?;
        db.add_archived_log(lease, ArchivedLog { name, start, frame_ends }, end).await?;
        db.commit().await
    }

    /// Deletes a batch of the logs that ended before a time, but not their results. Returns how many it deleted.
    pub async fn expire(&self, ended_before: Millis) -> Result<usize> {
        let leases = self.pool.read().await?.leases_with_chunks(ended_before).await?;
        for &lease in &leases {
            let mut db = self.pool.write().await?;
            db.delete_log_chunks(lease).await?;
            db.commit().await?;
        }
        Ok(leases.len() + self.expire_archived(ended_before).await?)
    }

    async fn expire_archived(&self, ended_before: Millis) -> Result<usize> {
        let objects = self.pool.read().await?.archived_logs_before(ended_before).await?;
        let prefix = self.pool.read().await?.log_prefix().await?;
        for (lease, name) in &objects {
            // An object with another prefix belongs to the database that this one was restored from.
            if name.starts_with(&prefix) {
                // Delete the object before its row: a row without an object is harmless, but the reverse is a leak.
                self.require_log_store()?.delete(name).await?;
            }
            let mut db = self.pool.write().await?;
            db.delete_archived_log(*lease, name).await?;
            db.commit().await?;
        }
        Ok(objects.len())
    }

    fn require_log_store(&self) -> Result<&LogStore> {
        let message = "logs were moved to one, but this server has no --log-store";
        self.log_store.as_ref().ok_or_else(|| StoreError::LogStore(message.to_owned()))
    }
}
