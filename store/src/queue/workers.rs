//! The workers, and the targets that each last offered.

use portbot_model::Millis;
use portbot_model::api::{Offer, WorkerInfo};

use crate::codec::{from_json, to_json};
use crate::error::Result;
use crate::sql::{Reader, Transaction, sql};

/// A worker with no lease is offline after this long without a request. It must exceed the longest long poll.
const ONLINE_MS: Millis = 90_000;
/// A worker is no longer listed after this long without a request.
const LISTED_MS: Millis = 7 * 24 * 3600 * 1000;

impl Reader {
    pub async fn workers(&mut self, now: Millis) -> Result<Vec<WorkerInfo>> {
        let leases = self.live_leases().await?;
        let query = sql!("SELECT name, offers, seen_at FROM workers WHERE seen_at > $1 ORDER BY name", now - LISTED_MS);
        let worker = |(name, offers, seen_at): (String, String, Millis)| {
            let jobs: Vec<i64> = leases.iter().filter(|lease| lease.worker == name).map(|lease| lease.job).collect();
            let online = !jobs.is_empty() || now - seen_at < ONLINE_MS;
            Ok(WorkerInfo { name, seen_at, online, offers: from_json(&offers)?, jobs })
        };
        self.all(query).await?.into_iter().map(worker).collect()
    }
}

impl Transaction {
    pub async fn record_worker(&mut self, name: &str, offers: &[Offer], now: Millis) -> Result<()> {
        let text = "INSERT INTO workers (name, offers, seen_at) VALUES ($1, $2, $3)
            ON CONFLICT (name) DO UPDATE SET offers = $2, seen_at = $3";
        self.execute(sql!(text, name, to_json(&offers), now)).await.map(drop)
    }

    /// Updates when a worker was last seen. It skips a locked row, since the other transaction is doing the same.
    pub async fn touch_worker(&mut self, name: &str, now: Millis) -> Result<()> {
        let text = "UPDATE workers SET seen_at = $2 WHERE name = (SELECT name FROM workers WHERE name = $1";
        self.execute(sql!(text, name, now).then(self.skip_locked()).then(")")).await.map(drop)
    }
}
