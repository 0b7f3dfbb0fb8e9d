//! Leader election among servers that share a database.
//!
//! A leader holds a row that it keeps renewing. That avoids duplicate work and duplicate events, but safety does not
//! depend on it: two servers may make any write at once.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use portbot_model::Millis;
use portbot_store::{Store, Transaction};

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

    /// Takes a row for one piece of work, or renews it. False while another server has it.
    pub async fn try_hold(&self, row: &str) -> Result<bool> {
        if !self.store.is_shared() {
            return Ok(true);
        }
        let mut db = self.store.write().await?;
        let is_held = db.try_lead(row, &self.server_id, self.clock.now(), self.clock.after(self.term)).await?;
        db.commit().await?;
        Ok(is_held)
    }

    /// Renews a row for as long as `work` takes.
    pub async fn holding<T>(&self, row: &str, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            match tokio::time::timeout(self.term / 4, &mut work).await {
                Ok(done) => return done,
                // At worst, another server does the same work.
                Err(_) => _ = self.try_hold(row).await,
            }
        }
    }

    pub async fn release(&self, db: &mut Transaction, row: &str) -> Result<()> {
        Ok(db.end_term(row, &self.server_id).await?)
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
        if !self.try_hold(row).await? {
            return Ok(false);
        }
        self.held.lock().insert(row.to_owned(), expiry);
        if is_new {
            tracing::info!("this server is now the leader for the {row}");
        }
        Ok(is_new)
    }
}
