//! Notices the branches that come and go upstream.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use portbot_model::Millis;
use portbot_store::Store;
use tokio::sync::Mutex;

use crate::base::{Clock, Result, Step};
use crate::history::BranchList;
use crate::http::BranchUpdates;
use crate::projects::Project;

/// How soon a server learns of a branch that another has found.
const PEER_DELAY_MS: Millis = 2000;

pub struct BranchWatcher {
    pub store: Store,
    pub clock: Clock,
    pub project: Arc<Project>,
    pub list: Arc<BranchList>,
    pub updates: BranchUpdates,
    /// When the next listing is due, and how many branches the store knew at the last.
    pub last: Mutex<(Millis, usize)>,
}

impl Step for BranchWatcher {
    fn step(&self) -> BoxFuture<'_, Result<Option<Millis>>> {
        async {
            let (due, known) = &mut *self.last.lock().await;
            let synced = self.store.read().await?.synced_branches(self.project.name()).await?.len();
            if *due <= self.clock.now() || *known != synced {
                self.list.refresh().await;
                self.updates.request().await?;
                (*due, *known) = (self.clock.after(self.project.config.project.poll.0), synced);
            }
            Ok(Some(if self.store.is_shared() { (*due).min(self.clock.now() + PEER_DELAY_MS) } else { *due }))
        }
        .boxed()
    }
}
