//! Logs, kept byte for byte as compressed chunks so that any stretch can be read on its own.

use std::ops::Range;

use portbot_model::Millis;

use super::query::sql;
use super::{Db, Result, Store, compress, decompress};

/// A page shows a small stretch, and must unpack every chunk that it touches.
pub(super) const CHUNK_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Appended {
    /// The bytes are in the log, whether by this call or an earlier one.
    Stored,
    /// They would leave a hole; the log is only this long.
    Gap(u64),
    LeaseEnded,
}

#[derive(sqlx::FromRow)]
pub(super) struct Chunk {
    #[sqlx(try_from = "i64")]
    pub start: u64,
    #[sqlx(try_from = "i64")]
    pub size: u64,
    pub zstd: Vec<u8>,
}

/// A stretch of a log, compressed before the transaction begins.
pub struct PackedLog {
    start: u64,
    chunks: Vec<Chunk>,
}

impl PackedLog {
    /// `start` is the count of bytes before these.
    pub fn new(start: u64, bytes: &[u8]) -> Self {
        let chunk = |(start, bytes): (u64, &[u8])| Chunk { start, size: bytes.len() as u64, zstd: compress(bytes) };
        Self { start, chunks: (start..).step_by(CHUNK_BYTES).zip(bytes.chunks(CHUNK_BYTES)).map(chunk).collect() }
    }
}

impl Db {
    pub async fn append_log(&mut self, lease: i64, log: PackedLog) -> Result<Appended> {
        // An update rather than a read, so that a repeat of this request waits for this one.
        let hold = "UPDATE leases SET log_bytes = log_bytes WHERE id = $1 AND ended_at IS NULL RETURNING log_bytes";
        match self.optional::<(i64,)>(sql!(hold, lease)).await?.map(|(length,)| length as u64) {
            None => Ok(Appended::LeaseEnded),
            Some(length) if length < log.start => Ok(Appended::Gap(length)),
            Some(length) => self.add_chunks(lease, length, log).await.map(|()| Appended::Stored),
        }
    }

    /// For an upload, whose lease has always ended. The stretch must begin where the log ends.
    pub async fn append_upload_log(&mut self, lease: i64, log: PackedLog) -> Result<()> {
        self.add_chunks(lease, log.start, log).await
    }

    /// Adds what lies beyond the `length` that the log has.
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

    pub(super) async fn log_chunks(&mut self, lease: i64, range: &Range<u64>) -> Result<Vec<Chunk>> {
        let text = "SELECT start, size, zstd FROM log_chunks
            WHERE lease = $1 AND start > $2 AND start + size > $3 AND start < $4 ORDER BY start";
        self.all(sql!(text, lease, range.start as i64 - CHUNK_BYTES as i64, range.start, range.end)).await
    }

    /// Some of the leases that ended before a time and have chunks here.
    pub async fn leases_with_chunks(&mut self, ended_before: Millis) -> Result<Vec<i64>> {
        let text = "SELECT DISTINCT lease FROM log_chunks JOIN leases ON leases.id = lease WHERE ended_at < $1
            ORDER BY lease LIMIT 50";
        Ok(self.all(sql!(text, ended_before)).await?.into_iter().map(|(lease,)| lease).collect())
    }
}

impl Store {
    /// `None` if some of the stretch has been deleted. It must lie within the log.
    pub async fn read_log(&self, lease: i64, range: Range<u64>) -> Result<Option<Vec<u8>>> {
        if range.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let mut chunks = self.read().await?.log_chunks(lease, &range).await?;
        // Second, so that a log that moves meanwhile is found twice, and not never.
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

    /// Deletes some of the logs that ended before a time, and nothing else. Gives how many.
    pub async fn expire_logs(&self, ended_before: Millis) -> Result<usize> {
        let leases = self.read().await?.leases_with_chunks(ended_before).await?;
        for &lease in &leases {
            let mut db = self.write().await?;
            db.execute(sql!("DELETE FROM log_chunks WHERE lease = $1", lease)).await?;
            db.commit().await?;
        }
        Ok(leases.len() + self.expire_archived_logs(ended_before).await?)
    }
}
