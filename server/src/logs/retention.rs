//! Moves finished logs to the log store, and deletes those that are too old.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use portbot_model::Millis;
use portbot_model::config::Interval;
use portbot_store::Store;

use crate::base::{Clock, Metrics, Result, Step};
use crate::leader::Leader;

const ARCHIVE_PERIOD: Duration = Duration::from_secs(2);
const LONGEST_EXPIRY_PERIOD: Duration = Duration::from_secs(3600);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(30);

pub struct Retention {
    store: Store,
    clock: Clock,
    leader: Arc<Leader>,
    metrics: Arc<Metrics>,
    /// Without it, logs are kept for ever.
    keep: Option<Interval>,
    next_expiry: AtomicI64,
}

impl Retention {
    pub fn new(store: Store, clock: Clock, leader: Arc<Leader>, metrics: Arc<Metrics>, keep: Option<Interval>) -> Self {
        Self { store, clock, leader, metrics, keep, next_expiry: AtomicI64::new(0) }
    }

    async fn expire_and_archive(&self) -> Result<()> {
        if let Some(keep) = self.keep
            && self.is_leader().await?
            && self.next_expiry.load(Ordering::Relaxed) <= self.clock.now()
        {
            self.next_expiry.store(self.clock.after((keep.0 / 4).min(LONGEST_EXPIRY_PERIOD)), Ordering::Relaxed);
            while self.store.logs().expire(self.clock.now() - keep.millis()).await? > 0 {}
        }
        while self.is_leader().await? && self.store.logs().archive(self.clock.now()).await? > 0 {}
        Ok(())
    }

    async fn is_leader(&self) -> Result<bool> {
        self.leader.campaign_for_logs().await?;
        Ok(self.leader.leads_logs())
    }
}

impl Step for Retention {
    fn step(&self) -> BoxFuture<'_, Result<Option<Millis>>> {
        async {
            let Err(error) = self.expire_and_archive().await else { return Ok(Some(self.clock.after(ARCHIVE_PERIOD))) };
            tracing::warn!("logs stay where they are for now: {}", error.detail());
            self.metrics.log_failures.inc();
            Ok(Some(self.clock.after(PAUSE_AFTER_FAILURE)))
        }
        .boxed()
    }
}
