//! Logs in the database. A log is stored as compressed chunks, so that any range of it can be read on its own.

use std::ops::Range;

use portbot_model::Millis;

use crate::codec::{compress, decompress};
use crate::error::Result;
use crate::sql::{Reader, Transaction, sql};

/// Small, because reading a range decompresses every chunk that it overlaps.
pub const CHUNK_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Appended {
    /// The bytes are in the log, whether by this call or an earlier one.
    Stored,
    /// The bytes start past the end of the log, which has this length.
    Gap(u64),
    LeaseEnded,
}

#[derive(sqlx::FromRow)]
pub struct Chunk {
    #[sqlx(try_from = "i64")]
    pub start: u64,
    #[sqlx(try_from = "i64")]
    pub size: u64,
    pub zstd: Vec<u8>,
}

/// Bytes to append to a log, compressed before the transaction begins.
pub struct PackedLog {
    start: u64,
    chunks: Vec<Chunk>,
}

impl PackedLog {
    /// `start` is the offset of `bytes` in the log.
    pub fn new(start: u64, bytes: &[u8]) -> Self {
        let chunk = |(start, bytes): (u64, &[u8])| Chunk { start, size: bytes.len() as u64, zstd: compress(bytes) };
        Self { start, chunks: (start..).step_by(CHUNK_BYTES).zip(bytes.chunks(CHUNK_BYTES)).map(chunk).collect() }
    }
}

impl Reader {
    pub(super) async fn log_chunks(&mut self, lease: i64, range: &Range<u64>) -> Result<Vec<Chunk>> {
        let text = "SELECT start, size, zstd FROM log_chunks
            WHERE lease = $1 AND start > $2 AND start + size > $3 AND start < $4 ORDER BY start";
        self.all(sql!(text, lease, range.start as i64 - CHUNK_BYTES as i64, range.start, range.end)).await
    }

    /// The range of a log that is in the database, and when its lease started.
    pub(super) async fn chunked_range(&mut self, lease: i64) -> Result<Option<(Range<u64>, Millis)>> {
        let text = "SELECT MIN(start), MAX(start + size), started_at FROM log_chunks JOIN leases ON leases.id = lease
            WHERE lease = $1 GROUP BY started_at";
        let found: Option<(i64, i64, Millis)> = self.optional(sql!(text, lease)).await?;
        Ok(found.map(|(start, end, started_at)| (start as u64..end as u64, started_at)))
    }

    /// Up to 50 leases that ended before a time, and whose logs are in the database.
    pub async fn leases_with_chunks(&mut self, ended_before: Millis) -> Result<Vec<i64>> {
        let text = "SELECT DISTINCT lease FROM log_chunks JOIN leases ON leases.id = lease WHERE ended_at < $1
            ORDER BY lease LIMIT 50";
        Ok(self.all(sql!(text, ended_before)).await?.into_iter().map(|(lease,)| lease).collect())
    }
}

impl Transaction {
    pub async fn append_log(&mut self, lease: i64, log: PackedLog) -> Result<Appended> {
        // The no-op update locks the row, so that a retry of this request waits for this transaction.
        let lock = "UPDATE leases SET log_bytes = log_bytes WHERE id = $1 AND ended_at IS NULL RETURNING log_bytes";
        match self.optional::<(i64,)>(sql!(lock, lease)).await?.map(|(length,)| length as u64) {
            None => Ok(Appended::LeaseEnded),
            Some(length) if length < log.start => Ok(Appended::Gap(length)),
            Some(length) => self.add_chunks(lease, length, log).await.map(|()| Appended::Stored),
        }
    }

    /// Appends to the log of an upload, whose lease has already ended. `log` must start where the stored log ends.
    pub async fn append_upload_log(&mut self, lease: i64, log: PackedLog) -> Result<()> {
        self.add_chunks(lease, log.start, log).await
    }

    /// Stores the part of `log` that lies past `length`, which is the length of the stored log.
    async fn add_chunks(&mut self, lease: i64, length: u64, log: PackedLog) -> Result<()> {
        let mut end = length;
        for Chunk { start, size, mut zstd } in log.chunks.into_iter().filter(|it| it.start + it.size > length) {
            if start < end {
                zstd = compress(&decompress(&zstd)?[(end - start) as usize..]);
            }
            let text = "INSERT INTO log_chunks (lease, start, size, zstd) VALUES ($1, $2, $3, $4)";
            self.execute(sql!(text, lease, end, start + size - end, zstd)).await?;
            end = start + size;
        }
        self.execute(sql!("UPDATE leases SET log_bytes = $2 WHERE id = $1", lease, end)).await.map(drop)
    }

    pub(super) async fn delete_log_chunks(&mut self, lease: i64) -> Result<()> {
        self.execute(sql!("DELETE FROM log_chunks WHERE lease = $1", lease)).await.map(drop)
    }
}
