//! Objects in an S3 bucket.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::aws::AmazonS3Builder;
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};

use crate::error::Result;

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

    /// Like [`LogStore::open`]. `settings` are named like the variables, in lower case, and override them.
    pub fn open_with<'a>(url: &str, settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> anyhow::Result<Self> {
        let place = url.trim().strip_prefix("s3://").map(|place| place.split_once('/').unwrap_or((place, "")));
        let Some((bucket, folder)) = place.filter(|(bucket, _)| !bucket.is_empty()) else {
            anyhow::bail!("write the log store as s3://bucket or s3://bucket/folder");
        };
        // Give up soon, since a person may be waiting for a page.
        let retry = RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
        // Some S3-compatible stores have no bulk delete.
        let mut builder =
            AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry).with_disable_bulk_delete(true);
        for (key, value) in settings {
            builder = builder.with_config(key.parse()?, value);
        }
        Ok(Self { bucket: Arc::new(builder.build()?), folder: Path::parse(folder)? })
    }

    pub(crate) fn writer(&self, name: &str) -> BufWriter {
        BufWriter::new(self.bucket.clone(), self.path(name)).with_max_concurrency(2)
    }

    /// `None` if there is no such object.
    pub(crate) async fn read_ranges(&self, name: &str, ranges: &[Range<u64>]) -> Result<Option<Vec<Bytes>>> {
        match self.bucket.get_ranges(&self.path(name), ranges).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            parts => Ok(Some(parts?)),
        }
    }

    pub(crate) async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        Ok(self.bucket.put(&self.path(name), bytes.into()).await.map(drop)?)
    }

    /// `None` if there is no such object.
    pub(crate) async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        match self.bucket.get(&self.path(name)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            object => Ok(Some(object?.bytes().await?)),
        }
    }

    /// Succeeds if there is no such object.
    pub(crate) async fn delete(&self, name: &str) -> Result<()> {
        match self.bucket.delete(&self.path(name)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            deleted => Ok(deleted?),
        }
    }

    fn path(&self, name: &str) -> Path {
        self.folder.parts().chain([name.into()]).collect()
    }
}
