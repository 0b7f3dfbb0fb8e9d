//! Leases: a worker's right to attempt one job, for as long as it sends heartbeats.
//!
//! `claim` hands a job out, `finish` takes its log and its report, and `expiry` takes it back from a lost worker.

mod claim;
mod draft_share;
mod expiry;
mod finish;
mod preemption;
mod repro;
mod shards;
mod waiters;
mod write_batch;

use std::sync::Arc;

use portbot_model::config::Interval;
use portbot_store::{JobRow, LeaseRow, Reader, Store};

pub use expiry::LeaseExpiry;
pub use finish::Holder;
pub use preemption::Preemption;

use crate::base::{Clock, Error, Metrics, Result};
use crate::history::Origins;
use waiters::Waiters;
use write_batch::WriteBatch;

pub struct Leases {
    store: Store,
    clock: Clock,
    metrics: Arc<Metrics>,
    ttl: Interval,
    waiters: Waiters,
    batch: Arc<WriteBatch>,
    origins: Origins,
}

impl Leases {
    pub fn new(store: Store, clock: Clock, metrics: Arc<Metrics>, ttl: Interval) -> Self {
        let batch = Arc::new(WriteBatch::new(store.clone(), clock.clone(), ttl));
        Self { store, clock, metrics, ttl, waiters: Waiters::default(), batch, origins: Origins::default() }
    }
}

async fn job_of(db: &mut Reader, lease: &LeaseRow) -> Result<JobRow> {
    db.job(lease.job).await?.ok_or_else(|| Error::internal(format!("lease {} has no job", lease.id)))
}
