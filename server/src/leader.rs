//! Leader election among servers that share a database.
//!
//! A leader holds a row that it keeps renewing. That avoids duplicate work and duplicate events, but safety does not
//! depend on it: two servers may make any write at once.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use portbot_model::Millis;
use portbot_store::Store;

use crate::base::{Clock, Result, random_hex};

/// How long a dead leader keeps its row, unless the lease TTL is shorter still.
const LONGEST_TERM: Duration = Duration::from_secs(10);
const LOGS: &str = "logs";

pub struct Leader {
    store: Store,
    clock: Clock,
    server_id: String,
    term: Duration,
    /// When each row that this server holds expires.
    held: Mutex<HashMap<String, Millis>>,
}

fn row_of(project: &str) -> String {
    format!("project {project}")
}

impl Leader {
    pub fn new(store: Store, clock: Clock, lease_ttl: Duration) -> Self {
        Self { store, clock, server_id: random_hex::<8>(), term: lease_ttl.min(LONGEST_TERM), held: Mutex::default() }
    }

    /// Whether this server polls a project's upstream, queues its jobs and announces its regressions. The others
    /// derive the same facts, only to show them.
    pub fn leads(&self, project: &str) -> bool {
        self.holds(&row_of(project))
    }

    pub fn leads_logs(&self) -> bool {
        self.holds(LOGS)
    }

    pub async fn campaign_for(&self, project: &str) -> Result<()> {
        if self.take_or_renew(&row_of(project)).await? {
            self.store.signals().project_changed(project).send_replace(());
        }
        Ok(())
    }

    pub async fn campaign_for_logs(&self) -> Result<()> {
        self.take_or_renew(LOGS).await.map(drop)
    }

    pub fn next_renewal(&self) -> Millis {
        self.clock.after(self.term / 4)
    }

    /// Lets another server take over without waiting for the rows to expire.
    pub async fn resign(&self) -> Result<()> {
        if self.store.is_shared() {
            let mut db = self.store.write().await?;
            db.resign(&self.server_id).await?;
            db.commit().await?;
        }
        Ok(())
    }

    fn holds(&self, row: &str) -> bool {
        !self.store.is_shared() || self.held.lock().get(row).is_some_and(|expiry| self.clock.now() < *expiry)
    }

    /// True if this server has just become the leader.
    async fn take_or_renew(&self, row: &str) -> Result<bool> {
        if !self.store.is_shared() {
            return Ok(false);
        }
        let is_new = !self.holds(row);
        let expiry = self.clock.after(self.term);
        let mut db = self.store.write().await?;
        if !db.try_lead(row, &self.server_id, self.clock.now(), expiry).await? {
            return Ok(false);
        }
        db.commit().await?;
        self.held.lock().insert(row.to_owned(), expiry);
        if is_new {
            tracing::info!("this server is now the leader for the {row}");
        }
        Ok(is_new)
    }
}
