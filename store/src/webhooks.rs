//! Each webhook's place in the log of events.

use portbot_model::Millis;

use super::query::sql;
use super::{Db, Result};

impl Db {
    /// A new webhook starts with the next event, not with the first.
    pub async fn add_webhook(&mut self, digest: &str) -> Result<()> {
        let text = "INSERT INTO webhooks (digest, delivered) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        let last = self.last_event().await?;
        self.execute(sql!(text, digest, last)).await.map(drop)
    }

    /// The last event that a webhook is done with, and its failures in a row, unless it is busy.
    pub async fn idle_webhook(&mut self, digest: &str, now: Millis) -> Result<Option<(i64, i64)>> {
        self.optional(sql!(
            "SELECT delivered, failures FROM webhooks WHERE digest = $1 AND busy_until <= $2",
            digest,
            now
        ))
        .await
    }

    /// Takes the right to send what follows `delivered`. False if another server was first.
    pub async fn take_webhook(&mut self, digest: &str, delivered: i64, now: Millis, until: Millis) -> Result<bool> {
        let text = "UPDATE webhooks SET busy_until = $4 WHERE digest = $1 AND delivered = $2 AND busy_until <= $3";
        Ok(self.execute(sql!(text, digest, delivered, now, until)).await? == 1)
    }

    /// `problem` is empty unless the last delivery failed.
    pub async fn leave_webhook(
        &mut self,
        digest: &str,
        delivered: i64,
        (failures, problem): (i64, &str),
        next_try: Millis,
    ) -> Result<()> {
        let text = "UPDATE webhooks SET delivered = $2, failures = $3, problem = $4, busy_until = $5
            WHERE digest = $1 AND delivered <= $2";
        self.execute(sql!(text, digest, delivered, failures, problem, next_try)).await.map(drop)
    }

    pub async fn webhook_problem(&mut self, digest: &str) -> Result<Option<String>> {
        let query = sql!("SELECT problem FROM webhooks WHERE digest = $1 AND problem <> ''", digest);
        Ok(self.optional(query).await?.map(|(problem,)| problem))
    }
}
