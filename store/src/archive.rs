//! Moves finished logs from the database to an S3 bucket.
//!
//! A growing log always goes to the database, so no job waits for the bucket or fails with it. An object is a run of
//! zstd frames, which `zstd -d` reads whole and the server reads a few at a time.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use portbot_model::Millis;

use super::logs::{CHUNK_BYTES, Chunk};
use super::query::{from_json, sql, to_json};
use super::{Result, Store, StoreError, compress, damaged, digest};

/// A bucket, and the folder in it that holds the logs.
#[derive(Clone)]
pub struct LogStore {
    bucket: Arc<dyn ObjectStore>,
    folder: Path,
}

impl LogStore {
    /// Opens `s3://bucket/folder`, with the endpoint and the credentials that the `AWS_*` variables give.
    pub fn open(url: &str) -> anyhow::Result<Self> {
        Self::open_with(url, std::iter::empty())
    }

    /// Like [`LogStore::open`]. `settings` are named like the variables, in lower case, and win over them.
    pub fn open_with<'a>(url: &str, settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> anyhow::Result<Self> {
        let place = url.trim().strip_prefix("s3://").map(|place| place.split_once('/').unwrap_or((place, "")));
        let Some((bucket, folder)) = place.filter(|(bucket, _)| !bucket.is_empty()) else {
            anyhow::bail!("write the log store as s3://bucket or s3://bucket/folder");
        };
        // Someone may be waiting for a page.
        let retry = RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
        // Logs are deleted one by one, and some stores have no bulk delete.
        let mut builder =
            AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry).with_disable_bulk_delete(true);
        for (key, value) in settings {
            builder = builder.with_config(key.parse()?, value);
        }
        Ok(Self { bucket: Arc::new(builder.build()?), folder: Path::parse(folder)? })
    }

    fn path(&self, name: &str) -> Path {
        self.folder.parts().chain([name.into()]).collect()
    }
}

impl Store {
    pub fn with_log_store(self, log_store: Option<LogStore>) -> Self {
        Self { log_store, ..self }
    }

    /// Moves some of the logs that ended before a time, and gives how many.
    pub async fn archive_logs(&self, ended_before: Millis) -> Result<usize> {
        let Some(log_store) = &self.log_store else { return Ok(0) };
        let leases = self.read().await?.leases_with_chunks(ended_before).await?;
        for &lease in &leases {
            self.archive_log(log_store, lease).await?;
        }
        Ok(leases.len())
    }

    async fn archive_log(&self, log_store: &LogStore, lease: i64) -> Result<()> {
        let text = "SELECT MIN(start), MAX(start + size), started_at FROM log_chunks JOIN leases ON leases.id = lease
            WHERE lease = $1 GROUP BY started_at";
        let found: Option<(i64, i64, Millis)> = self.read().await?.optional(sql!(text, lease)).await?;
        let Some((start, end, began)) = found else { return Ok(()) };
        // The same on a second try, but not for another database that shares the bucket.
        let prefix = self.log_prefix().await?;
        let name = format!("{prefix}{lease}-{}.log.zst", &digest(format!("{began} {start} {end}").as_bytes())[..12]);
        let mut object = BufWriter::new(log_store.bucket.clone(), log_store.path(&name)).with_max_concurrency(2);
        let (mut frames, mut written) = (Vec::new(), 0);
        for from in (start as u64..end as u64).step_by(CHUNK_BYTES) {
            let to = (from + CHUNK_BYTES as u64).min(end as u64);
            let Some(bytes) = self.read_log(lease, from..to).await? else { return Ok(object.abort().await?) };
            let frame = compress(&bytes);
            written += frame.len() as u64;
            frames.push((to, written));
            object.put(frame.into()).await?;
        }
        tokio::io::AsyncWriteExt::shutdown(&mut object)
            .await
            .map_err(|error| StoreError::LogStore(error.to_string()))?;
        let mut db = self.write().await?;
        let text = "INSERT INTO log_objects (lease, start, size, name, frames) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT DO NOTHING";
        if db.execute(sql!(text, lease, start, end - start, name, to_json(&frames))).await? == 1 {
            db.execute(sql!("DELETE FROM log_chunks WHERE lease = $1 AND start < $2", lease, end)).await?;
        }
        db.commit().await
    }

    async fn log_prefix(&self) -> Result<String> {
        let row: Option<(String,)> = self.read().await?.optional(sql!("SELECT prefix FROM log_prefix")).await?;
        Ok(row.unwrap_or_default().0)
    }

    fn require_log_store(&self) -> Result<&LogStore> {
        let cure = "logs were moved to one, but this server has no --log-store";
        self.log_store.as_ref().ok_or_else(|| StoreError::LogStore(cure.to_owned()))
    }

    /// The frames that hold any of a stretch, in order.
    pub(super) async fn archived_chunks(&self, lease: i64, range: &Range<u64>) -> Result<Vec<Chunk>> {
        let text = "SELECT start, name, frames FROM log_objects WHERE lease = $1 AND start + size > $2 AND start < $3
            ORDER BY start";
        let objects: Vec<(i64, String, String)> =
            self.read().await?.all(sql!(text, lease, range.start, range.end)).await?;
        let mut chunks = Vec::new();
        for (start, name, frames) in objects {
            let mut bounds: Vec<(u64, u64)> = from_json(&frames)?;
            bounds.insert(0, (start as u64, 0));
            let frames = bounds.windows(2).filter(|ends| ends[1].0 > range.start && ends[0].0 < range.end);
            let (stretches, places): (Vec<_>, Vec<_>) =
                frames.map(|ends| (ends[0].0..ends[1].0, ends[0].1..ends[1].1)).unzip();
            let log_store = self.require_log_store()?;
            let frames = match log_store.bucket.get_ranges(&log_store.path(&name), &places).await {
                // The bucket may have a rule of its own for deleting old objects.
                Err(object_store::Error::NotFound { .. }) => continue,
                frames => frames?,
            };
            if frames.len() != stretches.len() {
                return Err(damaged(format!("the log {name} is cut short")));
            }
            let chunk = |(at, zstd): (Range<u64>, bytes::Bytes)| Chunk {
                start: at.start,
                size: at.end - at.start,
                zstd: zstd.into(),
            };
            chunks.extend(stretches.into_iter().zip(frames).map(chunk));
        }
        Ok(chunks)
    }

    pub(super) async fn expire_archived_logs(&self, ended_before: Millis) -> Result<usize> {
        let text = "SELECT lease, name FROM log_objects JOIN leases ON leases.id = lease WHERE ended_at < $1 LIMIT 50";
        let objects: Vec<(i64, String)> = self.read().await?.all(sql!(text, ended_before)).await?;
        let prefix = self.log_prefix().await?;
        for (lease, name) in &objects {
            // Any other came with a restore, and is still the original's.
            if name.starts_with(&prefix) {
                // The object first: a row without one is harmless, but an object without a row stays for ever.
                let log_store = self.require_log_store()?;
                match log_store.bucket.delete(&log_store.path(name)).await {
                    Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
                    Err(error) => return Err(error.into()),
                }
            }
            let mut db = self.write().await?;
            db.execute(sql!("DELETE FROM log_objects WHERE lease = $1 AND name = $2", *lease, name)).await?;
            db.commit().await?;
        }
        Ok(objects.len())
    }
}

impl From<object_store::Error> for StoreError {
    fn from(error: object_store::Error) -> Self {
        Self::LogStore(error.to_string())
    }
}
