//! Reads part of a job's log, wherever it is stored.

use portbot_model::api::LogRange;
use portbot_store::Store;

use crate::base::{Error, ErrorKind, Result};

pub const MAX_LOG_READ_BYTES: u64 = 8 << 20;

#[derive(Clone)]
pub struct Logs {
    pub store: Store,
}

impl Logs {
    /// Returns the bytes, and the length of the whole log so far. Without a lease in `range`, it reads the last attempt.
    pub async fn read(&self, job: i64, range: &LogRange) -> Result<(Vec<u8>, u64)> {
        let leases = self.store.read().await?.leases_of(job).await?;
        let Some(lease) = leases.into_iter().rfind(|lease| range.lease.is_none_or(|wanted| wanted == lease.id)) else {
            let unknown = |wanted| Error::not_found(format!("job {job} never had lease {wanted}"));
            return range.lease.map_or(Ok((Vec::new(), 0)), |wanted| Err(unknown(wanted)));
        };
        let start = range.start.unwrap_or(0);
        let end = range.end.unwrap_or(u64::MAX).min(start.saturating_add(MAX_LOG_READ_BYTES)).min(lease.log_bytes);
        let deleted = || {
            let message = format!("the log of job {job} has been deleted for its age; its results are kept");
            Error::new(ErrorKind::LogDeleted, message)
        };
        Ok((self.store.logs().read(lease.id, start..end).await?.ok_or_else(deleted)?, lease.log_bytes))
    }
}
