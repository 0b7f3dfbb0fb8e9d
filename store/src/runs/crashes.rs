//! What a debugger found in a run's crashes, as one compressed record.

use portbot_model::api::{Crash, MAX_CRASHES_PER_RUN};

use crate::codec::{compress, decompress, from_json, to_json};
use crate::error::Result;
use crate::sql::{Reader, Transaction, sql};

impl Reader {
    pub async fn crashes(&mut self, job: i64) -> Result<Vec<Crash>> {
        match self.optional::<(Vec<u8>,)>(sql!("SELECT zstd FROM crashes WHERE job = $1", job)).await? {
            Some((zstd,)) => from_json(&String::from_utf8_lossy(&decompress(&zstd)?)),
            None => Ok(Vec::new()),
        }
    }
}

impl Transaction {
    pub(super) async fn record_crashes(&mut self, job: i64, mut crashes: Vec<Crash>) -> Result<()> {
        if crashes.is_empty() {
            return Ok(());
        }
        crashes.truncate(MAX_CRASHES_PER_RUN);
        crashes.iter_mut().for_each(Crash::tidy);
        let zstd = compress(to_json(&crashes).as_bytes());
        self.execute(sql!("INSERT INTO crashes (job, zstd) VALUES ($1, $2)", job, zstd)).await.map(drop)
    }
}
