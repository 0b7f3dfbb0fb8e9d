//! What servers that share a database agree on: who has each duty, and how far upstream has been followed.

use portbot_model::Millis;

use super::query::sql;
use super::{Db, Result, Store};

#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct SyncRow {
    pub tips: String,
    pub seen_at: Millis,
}

impl Store {
    /// A write that leaves nothing behind, and waits for no row of another server's.
    pub async fn try_a_write(&self) -> Result<()> {
        let (mut db, name) = (self.write().await?, format!("write test {}", crate::random_hex::<8>()));
        db.execute(sql!("INSERT INTO duties (name, server, expires_at) VALUES ($1, '', 0)", &name)).await?;
        db.execute(sql!("DELETE FROM duties WHERE name = $1", name)).await?;
        db.commit().await
    }
}

impl Db {
    /// Takes a duty or keeps it. False if another server has it.
    pub async fn take_duty(&mut self, name: &str, server: &str, now: Millis, expires_at: Millis) -> Result<bool> {
        let text = "INSERT INTO duties (name, server, expires_at) VALUES ($1, $2, $4)
            ON CONFLICT (name) DO UPDATE SET server = $2, expires_at = $4
            WHERE duties.server = $2 OR duties.expires_at < $3";
        Ok(self.execute(sql!(text, name, server, now, expires_at)).await? == 1)
    }

    pub async fn leave_duties(&mut self, server: &str) -> Result<()> {
        self.execute(sql!("DELETE FROM duties WHERE server = $1", server)).await.map(drop)
    }

    pub async fn last_sync(&mut self, project: &str) -> Result<Option<SyncRow>> {
        self.optional(sql!("SELECT tips, seen_at FROM syncs WHERE project = $1", project)).await
    }

    pub async fn record_sync(&mut self, project: &str, tips: &str, now: Millis) -> Result<()> {
        let text = "INSERT INTO syncs (project, tips, seen_at) VALUES ($1, $2, $3)
            ON CONFLICT (project) DO UPDATE SET tips = $2, seen_at = $3";
        self.execute(sql!(text, project, tips, now)).await.map(drop)
    }

    /// Notes that upstream has not moved, unless another server has found that it has.
    pub async fn confirm_sync(&mut self, project: &str, tips: &str, now: Millis) -> Result<()> {
        let query = sql!("UPDATE syncs SET seen_at = $3 WHERE project = $1 AND tips = $2", project, tips, now);
        self.execute(query).await.map(drop)
    }
}
