//! Each target's whole runs, kept in memory and brought forward by the events that tell of new ones.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Mutex;

use crate::project::Project;
use crate::store::{RunKind, RunStub};
use crate::{App, Result};

#[derive(Default)]
pub struct RunLists(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// The last event that the lists take in.
    event: i64,
    by_target: Arc<ByTarget>,
}

/// The newest landing first, and within it the newest job. A run may be of a commit that has left the branch.
pub type ByTarget = HashMap<String, Arc<[RunStub]>>;

pub async fn current(app: &App, project: &Project) -> Result<Arc<ByTarget>> {
    let mut known = project.run_lists.0.lock().await;
    let mut db = app.store.read().await?;
    let event = db.last_event().await?;
    let is_first = known.by_target.len() < project.targets.len();
    if event == known.event && !is_first {
        return Ok(known.by_target.clone());
    }
    let news = if is_first { Vec::new() } else { db.landings_run_since(project.name(), known.event).await? };
    let mut by_target = ByTarget::clone(&known.by_target);
    for target in project.targets.keys() {
        let scope = (project.name(), target.as_str());
        if is_first {
            by_target.insert(target.clone(), db.run_stubs(scope, RunKind::Whole, usize::MAX).await?.into());
            continue;
        }
        // A whole landing is read again, since an upload replaces the run before it.
        let landings: Vec<u32> = news.iter().filter(|(ran, _)| ran == target).map(|(_, landing)| *landing).collect();
        if !landings.is_empty() {
            let others = by_target[target].iter().filter(|run| landings.binary_search(&run.landing).is_err());
            let mut runs: Vec<RunStub> = others.cloned().chain(db.run_stubs_at(scope, &landings).await?).collect();
            runs.sort_by_key(|run| Reverse((run.landing, run.job)));
            by_target.insert(target.clone(), runs.into());
        }
    }
    *known = Known { event, by_target: Arc::new(by_target) };
    Ok(known.by_target.clone())
}
