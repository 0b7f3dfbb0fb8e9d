//! Each target's runs of all tests, cached in memory and updated from the event log.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use portbot_store::{RunHeader, RunKind, Store};
use tokio::sync::Mutex;

use crate::base::Result;
use crate::projects::Project;

pub struct RunIndex {
    store: Store,
    project: Arc<Project>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// The last event that has been applied.
    event: i64,
    by_target: Arc<ByTarget>,
}

/// The newest landing first, and within it the newest job. A run may be of a commit that has left the branch.
pub type ByTarget = HashMap<String, Arc<[RunHeader]>>;

impl RunIndex {
    pub fn new(store: Store, project: Arc<Project>) -> Self {
        Self { store, project, known: Mutex::default() }
    }

    pub async fn current(&self) -> Result<Arc<ByTarget>> {
        let mut known = self.known.lock().await;
        let mut db = self.store.read().await?;
        let event = db.last_event().await?;
        let is_first = known.by_target.len() < self.project.targets.len();
        if event == known.event && !is_first {
            return Ok(known.by_target.clone());
        }
        let news = if is_first { Vec::new() } else { db.landings_run_since(self.project.name(), known.event).await? };
        let mut by_target = ByTarget::clone(&known.by_target);
        for target in self.project.targets.keys() {
            let scope = (self.project.name(), target.as_str());
            if is_first {
                by_target.insert(target.clone(), db.run_headers(scope, RunKind::Whole, usize::MAX).await?.into());
                continue;
            }
            // A whole landing is read again, since an upload replaces the run before it.
            let landings: Vec<u32> =
                news.iter().filter(|(ran, _)| ran == target).map(|(_, landing)| *landing).collect();
            if !landings.is_empty() {
                let others = by_target[target].iter().filter(|run| landings.binary_search(&run.landing).is_err());
                let mut runs: Vec<RunHeader> =
                    others.cloned().chain(db.run_headers_at(scope, &landings).await?).collect();
                runs.sort_by_key(|run| Reverse((run.landing, run.job)));
                by_target.insert(target.clone(), runs.into());
            }
        }
        *known = Known { event, by_target: Arc::new(by_target) };
        Ok(known.by_target.clone())
    }
}
