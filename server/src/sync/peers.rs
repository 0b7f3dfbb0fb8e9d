//! Turns the events that other servers write to a shared database into signals on this one.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use portbot_model::Millis;
use portbot_model::api::{EventKind, MAX_PAGE_SIZE};
use tokio::sync::Mutex;

use super::Syncer;
use crate::base::{Result, Step};

pub struct PeerWatcher {
    syncer: Arc<Syncer>,
    last_event: Mutex<Option<i64>>,
}

impl PeerWatcher {
    pub fn new(syncer: Arc<Syncer>) -> Self {
        Self { syncer, last_event: Mutex::default() }
    }

    async fn read_events(&self) -> Result<()> {
        let mut last_event = self.last_event.lock().await;
        let mut db = self.syncer.store.read().await?;
        let Some(after) = *last_event else {
            *last_event = Some(db.last_event().await?);
            // Earlier events are not read, so everything is treated as changed.
            self.raise(EventKind::JobsQueued);
            self.raise(EventKind::BranchMoved);
            return Ok(());
        };
        for event in db.events_after(after, Some(self.syncer.project.name()), MAX_PAGE_SIZE as usize).await? {
            self.raise(event.kind);
            *last_event = Some(event.id);
        }
        Ok(())
    }

    fn raise(&self, kind: EventKind) {
        self.syncer.store.signals().notify(self.syncer.project.name(), kind);
        if kind == EventKind::BranchMoved {
            self.syncer.state.moved.notify_one();
        }
    }
}

impl Step for PeerWatcher {
    /// It is always due, so it runs again after the loop's usual pause.
    fn step(&self) -> BoxFuture<'_, Result<Option<Millis>>> {
        async { self.read_events().await.map(|()| Some(0)) }.boxed()
    }
}
