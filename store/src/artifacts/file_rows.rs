//! The table of the files that are kept of jobs.

use portbot_model::Millis;
use portbot_model::api::{ARTIFACT_CHUNK_BYTES, Artifact, ArtifactChunk, BUILD_ARTIFACT};

use crate::error::Result;
use crate::sql::{Reader, Transaction, sql};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct ArtifactRow {
    pub id: i64,
    pub lease: i64,
    pub name: String,
    #[sqlx(try_from = "i64")]
    pub size: u64,
    pub executable: bool,
    #[sqlx(try_from = "i64")]
    pub received: u64,
    pub(super) object: String,
    pub(super) in_bucket: bool,
}

impl ArtifactRow {
    /// Where each chunk begins.
    pub fn offsets(&self) -> impl Iterator<Item = u64> + Send + use<> {
        (0..self.size).step_by(ARTIFACT_CHUNK_BYTES)
    }

    pub fn describe(self) -> Artifact {
        Artifact { id: self.id, name: self.name, size: self.size, executable: self.executable }
    }
}

impl Reader {
    /// The files of a job's last attempt that have come whole.
    pub async fn artifacts_of(&mut self, job: i64) -> Result<Vec<ArtifactRow>> {
        let text = "SELECT * FROM artifacts WHERE lease = (SELECT MAX(id) FROM leases WHERE job = $1)
            AND received = size AND name <> $2 ORDER BY id";
        self.all(sql!(text, job, BUILD_ARTIFACT)).await
    }

    pub async fn artifact_named(&mut self, lease: i64, name: &str) -> Result<Option<ArtifactRow>> {
        self.optional(sql!("SELECT * FROM artifacts WHERE lease = $1 AND name = $2", lease, name)).await
    }

    /// How many files a lease has, and the sum of their sizes. A build for its shards is not counted.
    pub async fn artifact_totals(&mut self, lease: i64) -> Result<(usize, u64)> {
        let text = "SELECT COUNT(*), CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM artifacts
            WHERE lease = $1 AND name <> $2";
        let (count, bytes): (i64, i64) = self.one(sql!(text, lease, BUILD_ARTIFACT)).await?;
        Ok((count as usize, bytes as u64))
    }

    /// The space that all files take. What is still to come of one counts in full.
    pub async fn artifact_space(&mut self) -> Result<u64> {
        let text = "SELECT CAST(COALESCE(SUM(stored_bytes + size - received), 0) AS BIGINT) FROM artifacts";
        Ok(self.one::<(i64,)>(sql!(text)).await?.0 as u64)
    }

    /// Of the leases that have ended: a build for shards, or else the oldest file, if that is older than a time.
    pub async fn oldest_artifact(&mut self, before: Millis) -> Result<Option<ArtifactRow>> {
        let text = "SELECT * FROM artifacts WHERE (created_at < $1 OR name = $2)
            AND lease NOT IN (SELECT id FROM leases WHERE ended_at IS NULL) ORDER BY name <> $2, id LIMIT 1";
        self.optional(sql!(text, before, BUILD_ARTIFACT)).await
    }

    pub(super) async fn artifact_objects_in_folder(&mut self) -> Result<Vec<(String,)>> {
        self.all(sql!("SELECT object FROM artifacts WHERE NOT in_bucket")).await
    }
}

impl Transaction {
    pub(super) async fn add_artifact(
        &mut self,
        lease: i64,
        file: &ArtifactChunk,
        (object, in_bucket): (String, bool),
        now: Millis,
    ) -> Result<ArtifactRow> {
        let text = "INSERT INTO artifacts
            (lease, name, size, executable, received, stored_bytes, object, in_bucket, created_at)
            VALUES ($1, $2, $3, $4, 0, 0, $5, $6, $7) RETURNING *";
        self.one(sql!(text, lease, &file.name, file.size, file.executable, object, in_bucket, now)).await
    }

    /// Does nothing for a chunk that has been counted already.
    pub(super) async fn count_artifact_chunk(
        &mut self,
        id: i64,
        offset: u64,
        size: usize,
        stored: usize,
    ) -> Result<()> {
        let text = "UPDATE artifacts SET received = received + $3, stored_bytes = stored_bytes + $4
            WHERE id = $1 AND received = $2";
        self.execute(sql!(text, id, offset, size, stored)).await.map(drop)
    }

    /// Gives a file to another lease, unless that has one of this name.
    pub async fn move_artifact(&mut self, id: i64, lease: i64, name: &str) -> Result<()> {
        let text = "UPDATE artifacts SET lease = $2, name = $3
            WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM artifacts WHERE lease = $2 AND name = $3)";
        self.execute(sql!(text, id, lease, name)).await.map(drop)
    }

    pub(super) async fn delete_artifact(&mut self, id: i64) -> Result<()> {
        self.execute(sql!("DELETE FROM artifacts WHERE id = $1", id)).await.map(drop)
    }
}
