//! The workers that are waiting for a job. Those that serve the same targets form one wait queue.
//!
//! Only the first in a wait queue watches the database. So workers take turns, and an idle fleet costs few queries.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use portbot_model::api::Offer;
use tokio::sync::watch;
use tokio::time::Instant;

/// How often a worker whose offers have not changed is recorded as online.
const RECORD_PERIOD: Duration = Duration::from_secs(20);

/// Pairs of a project and a target.
type Targets = Vec<(String, String)>;

#[derive(Default)]
pub struct Waiters {
    queues: Mutex<HashMap<Targets, Arc<WaitQueue>>>,
    /// By worker: the offers that were last recorded, and when.
    recorded: Mutex<HashMap<String, (Vec<Offer>, Instant)>>,
}

impl Waiters {
    pub fn join(&self, offers: &[&Offer]) -> Waiter {
        let mut queues = self.queues.lock();
        queues.retain(|_, queue| queue.members.load(Ordering::Relaxed) > 0);
        let targets = offers.iter().map(|offer| (offer.project.clone(), offer.target.clone())).collect();
        let queue = queues.entry(targets).or_default().clone();
        queue.members.fetch_add(1, Ordering::Relaxed);
        Waiter { queue }
    }

    pub fn is_recorded(&self, worker: &str, offers: &[Offer]) -> bool {
        self.recorded.lock().get(worker).is_some_and(|(known, at)| known == offers && at.elapsed() < RECORD_PERIOD)
    }

    pub fn set_recorded(&self, worker: &str, offers: &[Offer]) {
        let mut recorded = self.recorded.lock();
        recorded.retain(|_, (_, at)| at.elapsed() < RECORD_PERIOD);
        recorded.insert(worker.to_owned(), (offers.to_vec(), Instant::now()));
    }
}

/// A member of a wait queue, until it is dropped.
pub struct Waiter {
    pub queue: Arc<WaitQueue>,
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.queue.members.fetch_sub(1, Ordering::Relaxed);
    }
}

#[derive(Default)]
pub struct WaitQueue {
    members: AtomicUsize,
    /// Held by the member that watches the database.
    pub front: tokio::sync::Mutex<()>,
    /// How many members have seen a job and are claiming it. That can be slow, so the next one does not wait for it.
    pub claiming: watch::Sender<usize>,
}

impl WaitQueue {
    pub fn members(&self) -> usize {
        self.members.load(Ordering::Relaxed)
    }

    /// How many members have not yet seen a job to claim.
    pub fn idle_workers(&self) -> usize {
        self.members().saturating_sub(*self.claiming.borrow())
    }

    pub fn begin_claim(&self) -> Claiming<'_> {
        self.claiming.send_modify(|count| *count += 1);
        Claiming(self)
    }
}

pub struct Claiming<'a>(&'a WaitQueue);

impl Drop for Claiming<'_> {
    fn drop(&mut self) {
        self.0.claiming.send_modify(|count| *count -= 1);
    }
}
