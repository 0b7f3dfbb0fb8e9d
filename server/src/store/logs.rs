//! Logs, kept byte for byte as compressed chunks so that any stretch can be read on its own.

use std::ops::Range;

use super::query::sql;
use super::{Db, Result, compress, decompress};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Appended {
    /// The bytes are in the log, whether by this call or an earlier one.
    Stored,
    /// They would leave a hole; the log is only this long.
    Gap(u64),
    LeaseEnded,
}

impl Db {
    pub async fn append_log(&mut self, lease: i64, offset: u64, bytes: &[u8]) -> Result<Appended> {
        // An update rather than a read, so that a repeat of this request waits for this one.
        let hold = "UPDATE leases SET log_bytes = log_bytes WHERE id = $1 AND ended_at IS NULL RETURNING log_bytes";
        let Some((length,)) = self.optional::<(i64,)>(sql!(hold, lease)).await? else {
            return Ok(Appended::LeaseEnded);
        };
        let Some(known) = (length as u64).checked_sub(offset) else { return Ok(Appended::Gap(length as u64)) };
        if let Some(new) = bytes.get(known as usize..).filter(|new| !new.is_empty()) {
            let text = "INSERT INTO log_chunks (lease, start, size, zstd) VALUES ($1, $2, $3, $4)";
            self.execute(sql!(text, lease, length, new.len(), compress(new))).await?;
            self.execute(sql!("UPDATE leases SET log_bytes = log_bytes + $2 WHERE id = $1", lease, new.len())).await?;
        }
        Ok(Appended::Stored)
    }

    /// As much of the range as the log has.
    pub async fn read_log(&mut self, lease: i64, range: Range<u64>) -> Result<Vec<u8>> {
        let text =
            "SELECT start, zstd FROM log_chunks WHERE lease = $1 AND start + size > $2 AND start < $3 ORDER BY start";
        let mut log = Vec::new();
        for (start, chunk) in self.all::<(i64, Vec<u8>)>(sql!(text, lease, range.start, range.end)).await? {
            let chunk = decompress(&chunk)?;
            let inside = |offset: u64| offset.saturating_sub(start as u64).min(chunk.len() as u64) as usize;
            log.extend_from_slice(chunk.get(inside(range.start)..inside(range.end)).unwrap_or_default());
        }
        Ok(log)
    }
}
