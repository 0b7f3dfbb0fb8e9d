//! Each webhook's cursor in the event log. A webhook is identified by a digest, since its URL may be a secret.

use portbot_model::Millis;

use crate::error::Result;
use crate::sql::{Reader, Transaction, sql};

impl Reader {
    /// A webhook's cursor and its count of consecutive failures. `None` while it is claimed or waiting to retry.
    pub async fn idle_webhook(&mut self, digest: &str, now: Millis) -> Result<Option<(i64, i64)>> {
        self.optional(sql!(
            "SELECT delivered, failures FROM webhooks WHERE digest = $1 AND busy_until <= $2",
            digest,
            now
        ))
        .await
    }

    pub async fn webhook_problem(&mut self, digest: &str) -> Result<Option<String>> {
        let query = sql!("SELECT problem FROM webhooks WHERE digest = $1 AND problem <> ''", digest);
        Ok(self.optional(query).await?.map(|(problem,)| problem))
    }
}

impl Transaction {
    /// A new webhook gets only the events that come after it is added.
    pub async fn add_webhook(&mut self, digest: &str) -> Result<()> {
        let text = "INSERT INTO webhooks (digest, delivered) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        let last = self.last_event().await?;
        self.execute(sql!(text, digest, last)).await.map(drop)
    }

    /// Claims the right to send the events after `delivered`. False if another server claimed it first.
    pub async fn claim_webhook(&mut self, digest: &str, delivered: i64, now: Millis, until: Millis) -> Result<bool> {
        let text = "UPDATE webhooks SET busy_until = $4 WHERE digest = $1 AND delivered = $2 AND busy_until <= $3";
        Ok(self.execute(sql!(text, digest, delivered, now, until)).await? == 1)
    }

    /// Ends a claim and moves the cursor. `problem` is empty unless the last delivery failed.
    pub async fn release_webhook(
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
}
