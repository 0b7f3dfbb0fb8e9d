//! The table of logs that have moved to the log store.
//!
//! An archived log is one object of concatenated zstd frames. `zstd -d` reads it whole, and the server reads only the
//! frames that it needs.

use std::ops::Range;

use portbot_model::Millis;

use crate::codec::{from_json, to_json};
use crate::error::Result;
use crate::sql::{Reader, Transaction, sql};

pub struct ArchivedLog {
    /// The object's name.
    pub name: String,
    /// The offset in the log of the object's first byte.
    pub start: u64,
    /// Where each frame ends: in the log, and in the object.
    pub frame_ends: Vec<(u64, u64)>,
}

impl ArchivedLog {
    /// The frames that overlap a range of the log: each one's range in the log, and in the object.
    pub fn frames_in(&self, range: &Range<u64>) -> impl Iterator<Item = (Range<u64>, Range<u64>)> {
        let starts = std::iter::once((self.start, 0)).chain(self.frame_ends.iter().copied());
        let frames = starts.zip(&self.frame_ends).map(|(start, end)| (start.0..end.0, start.1..end.1));
        frames.filter(|(in_log, _)| in_log.end > range.start && in_log.start < range.end)
    }
}

impl Reader {
    /// The objects that overlap a range of a log, in order.
    pub(super) async fn archived_logs(&mut self, lease: i64, range: &Range<u64>) -> Result<Vec<ArchivedLog>> {
        let text = "SELECT start, name, frames FROM log_objects WHERE lease = $1 AND start + size > $2 AND start < $3
            ORDER BY start";
        let log = |(start, name, frames): (i64, String, String)| {
            Ok(ArchivedLog { name, start: start as u64, frame_ends: from_json(&frames)? })
        };
        self.all(sql!(text, lease, range.start, range.end)).await?.into_iter().map(log).collect()
    }

    /// The lease and object name of up to 50 archived logs that ended before a time.
    pub(super) async fn archived_logs_before(&mut self, ended_before: Millis) -> Result<Vec<(i64, String)>> {
        let text = "SELECT lease, name FROM log_objects JOIN leases ON leases.id = lease WHERE ended_at < $1 LIMIT 50";
        self.all(sql!(text, ended_before)).await
    }

    /// The prefix of this database's object names. Empty unless the database is a restored copy.
    pub(super) async fn log_prefix(&mut self) -> Result<String> {
        Ok(self.optional::<(String,)>(sql!("SELECT prefix FROM log_prefix")).await?.unwrap_or_default().0)
    }
}

impl Transaction {
    /// Records an object that holds the log up to `end`, and deletes the chunks that it replaces.
    pub(super) async fn add_archived_log(&mut self, lease: i64, log: ArchivedLog, end: u64) -> Result<()> {
        let text = "INSERT INTO log_objects (lease, start, size, name, frames) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT DO NOTHING";
        if self.execute(sql!(text, lease, log.start, end - log.start, log.name, to_json(&log.frame_ends))).await? == 1 {
            self.execute(sql!("DELETE FROM log_chunks WHERE lease = $1 AND start < $2", lease, end)).await?;
        }
        Ok(())
    }

    pub(super) async fn delete_archived_log(&mut self, lease: i64, name: &str) -> Result<()> {
        self.execute(sql!("DELETE FROM log_objects WHERE lease = $1 AND name = $2", lease, name)).await.map(drop)
    }
}
