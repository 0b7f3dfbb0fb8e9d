//! Expires the lease of a worker that has missed its heartbeats, and queues its job again.
//!
//! After a restart or a database outage, it waits one lease TTL first, since no heartbeat could be recorded meanwhile.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use portbot_model::Millis;
use portbot_model::api::Ending;
use tokio::time::timeout;

use super::Leases;
use crate::base::{Error, Result, Step};

const LONGEST_PERIOD: Duration = Duration::from_secs(1);

pub struct LeaseExpiry {
    leases: Arc<Leases>,
    /// When leases may next be expired. `None` during a database outage.
    grace_ends: Mutex<Option<Millis>>,
}

impl LeaseExpiry {
    pub fn new(leases: Arc<Leases>) -> Self {
        Self { grace_ends: Mutex::new(Some(leases.clock.after(leases.ttl.0))), leases }
    }

    async fn expire_unless_in_grace(&self) {
        let Leases { clock, ttl, .. } = &*self.leases;
        let grace_ends = *self.grace_ends.lock();
        match grace_ends {
            None if self.check_writable().await.is_ok() => *self.grace_ends.lock() = Some(clock.after(ttl.0)),
            Some(end) if end <= clock.now() => {
                if let Err(error) = self.expire().await {
                    tracing::warn!("cannot expire leases: {}", error.detail());
                    *self.grace_ends.lock() = None;
                }
            }
            _ => {}
        }
    }

    async fn expire(&self) -> Result<()> {
        let leases = &self.leases;
        let find = async { Ok(leases.store.read().await?.expired_leases(leases.clock.now()).await?) };
        for lease in self.unless_stalled(find).await? {
            let requeue = leases.requeue(&lease, Ending::Expired, "the worker missed its heartbeats");
            match self.unless_stalled(requeue).await {
                Ok(()) => tracing::warn!("{} missed its heartbeats on job {}", lease.worker, lease.job),
                Err(error) if error.is_server_fault() => return Err(error),
                // A heartbeat or a report came just in time.
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// A stalled database holds up heartbeats too, so it counts as an outage.
    async fn unless_stalled<T>(&self, query: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = (self.leases.ttl.0 / 2).max(LONGEST_PERIOD);
        timeout(limit, query).await.unwrap_or_else(|_| Err(Error::unavailable("the database has stalled")))
    }

    /// A database on a full disk still answers reads.
    async fn check_writable(&self) -> Result<()> {
        let mut db = self.leases.store.write().await?;
        db.check_leases_writable().await?;
        Ok(db.commit().await?)
    }
}

impl Step for LeaseExpiry {
    fn step(&self) -> BoxFuture<'_, Result<Option<Millis>>> {
        async {
            self.expire_unless_in_grace().await;
            Ok(Some(self.leases.clock.after((self.leases.ttl.0 / 4).min(LONGEST_PERIOD))))
        }
        .boxed()
    }
}
