//! The contents of the files that are kept of jobs: in the log store if there is one, and else in a folder.
//!
//! Each chunk is one zstd frame in an object of its own. No name that a job chose is part of any path here.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use bytes::Bytes;
use portbot_model::Millis;
use portbot_model::api::ArtifactChunk;
use tokio::fs;

use super::file_rows::ArtifactRow;
use crate::blobs::LogStore;
use crate::codec::{compress, decompress};
use crate::error::{Result, StoreError, damaged};
use crate::sql::{Pool, Transaction};

#[derive(Clone)]
pub struct Files {
    pub(crate) pool: Pool,
    pub(crate) bucket: Option<LogStore>,
    pub(crate) folder: PathBuf,
}

impl Files {
    /// How much room the folder's disk has, if new files go there.
    pub fn free_bytes(&self) -> Option<u64> {
        let disk = rustix::fs::statvfs(self.folder.parent()?).ok().filter(|_| self.bucket.is_none())?;
        (disk.f_blocks > 0).then(|| disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// The row comes before any chunk, so that no chunk is ever without one.
    pub async fn add(
        &self,
        db: &mut Transaction,
        lease: i64,
        file: &ArtifactChunk,
        now: Millis,
    ) -> Result<ArtifactRow> {
        let object = format!("{}artifact-{:016x}", db.log_prefix().await?, getrandom::u64().map_err(damaged)?);
        db.add_artifact(lease, file, (object, self.bucket.is_some()), now).await
    }

    pub async fn write(&self, file: &ArtifactRow, offset: u64, bytes: Bytes) -> Result<()> {
        let size = bytes.len();
        let frame = tokio::task::spawn_blocking(move || compress(&bytes)).await.map_err(damaged)?;
        let stored = frame.len();
        if file.in_bucket {
            self.require_bucket()?.put(&object_name(file, offset), frame).await?;
        } else {
            fs::create_dir_all(self.folder.join(&file.object)).await?;
            fs::write(self.path(file, offset), frame).await?;
        }
        let mut db = self.pool.write().await?;
        db.count_artifact_chunk(file.id, offset, size, stored).await?;
        db.commit().await
    }

    /// Whether a chunk that has come is out of this server's reach, as in another server's folder.
    pub async fn lacks(&self, file: &ArtifactRow, offset: u64) -> Result<bool> {
        Ok(!file.in_bucket && !fs::try_exists(self.path(file, offset)).await?)
    }

    /// `None` if the chunk is not there.
    pub async fn read(&self, file: &ArtifactRow, offset: u64) -> Result<Option<Vec<u8>>> {
        let frame = match file.in_bucket {
            true => self.require_bucket()?.get(&object_name(file, offset)).await?,
            false => if_present(fs::read(self.path(file, offset)).await)?.map(Bytes::from),
        };
        let Some(frame) = frame else { return Ok(None) };
        tokio::task::spawn_blocking(move || decompress(&frame).map(Some)).await.map_err(damaged)?
    }

    pub async fn delete(&self, file: &ArtifactRow) -> Result<()> {
        let prefix = self.pool.read().await?.log_prefix().await?;
        if !file.in_bucket {
            if_present(fs::remove_dir_all(self.folder.join(&file.object)).await)?;
        } else if let Some(bucket) = self.bucket.as_ref().filter(|_| file.object.starts_with(&prefix)) {
            // An object with another prefix belongs to the database that this one was restored from.
            for offset in file.offsets().take_while(|offset| *offset <= file.received) {
                bucket.delete(&object_name(file, offset)).await?;
            }
        }
        let mut db = self.pool.write().await?;
        db.delete_artifact(file.id).await?;
        db.commit().await
    }

    /// Deletes what the folder has and the database lacks, as after a restore.
    pub async fn delete_orphans(&self) -> Result<()> {
        let Some(mut entries) = if_present(fs::read_dir(&self.folder).await)? else { return Ok(()) };
        let mut found = HashSet::new();
        while let Some(entry) = entries.next_entry().await? {
            found.extend(entry.file_name().into_string().ok().filter(|name| is_object(name)));
        }
        for (object,) in self.pool.read().await?.artifact_objects_in_folder().await? {
            found.remove(&object);
        }
        for orphan in found {
            if_present(fs::remove_dir_all(self.folder.join(orphan)).await)?;
        }
        Ok(())
    }

    fn path(&self, file: &ArtifactRow, offset: u64) -> PathBuf {
        self.folder.join(&file.object).join(format!("{offset}.zst"))
    }

    fn require_bucket(&self) -> Result<&LogStore> {
        let message = "artifacts were put in one, but this server has no --log-store";
        self.bucket.as_ref().ok_or_else(|| StoreError::LogStore(message.to_owned()))
    }
}

/// Whether [`Files::add`] can have given this name, here or in a restored copy.
fn is_object(name: &str) -> bool {
    let is_hex = |text: &str, digits| text.len() == digits && text.bytes().all(|it| b"0123456789abcdef".contains(&it));
    let of_copy = name.strip_prefix("copy-").and_then(|rest| rest.split_once('-')).filter(|(id, _)| is_hex(id, 8));
    of_copy.map_or(name, |(_, rest)| rest).strip_prefix("artifact-").is_some_and(|id| is_hex(id, 16))
}

fn object_name(file: &ArtifactRow, offset: u64) -> String {
    format!("{}-{offset}.zst", file.object)
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
