//! The patches that try jobs apply, stored once each under their digest.

use crate::codec::{compress, decompress, digest};
use crate::error::Result;
use crate::sql::{Reader, Transaction, sql};

impl Reader {
    pub async fn patch(&mut self, digest: &str) -> Result<Vec<u8>> {
        decompress(&self.one::<(Vec<u8>,)>(sql!("SELECT data FROM patches WHERE digest = $1", digest)).await?.0)
    }
}

impl Transaction {
    /// Returns the patch's digest, which goes in a job's options.
    pub async fn add_patch(&mut self, patch: &[u8]) -> Result<String> {
        let digest = digest(patch);
        let text = "INSERT INTO patches (digest, data) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.execute(sql!(text, &digest, compress(patch))).await?;
        Ok(digest)
    }
}
