//! Copies the commits that tasks name into the database, where they outlast a force push and are backed up.
//!
//! It cannot wait for the force push: by the time that is seen, a local repository may have deleted the commit.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use portbot_model::{Millis, Sha};
use tokio::sync::{Mutex, watch};

use super::{Snapshot, Tasks};
use crate::base::{Result, Step};

/// How often a commit that could not be read is tried again.
const RETRY_PERIOD: Duration = Duration::from_secs(600);

/// Every server runs one, since only one server's mirror may still have a commit.
pub struct CommitSaver {
    tasks: Arc<Tasks>,
    /// The commits that are saved or could not be read, and when to retry the latter.
    handled: Mutex<(HashSet<Sha>, Millis)>,
}

impl CommitSaver {
    pub fn new(tasks: Arc<Tasks>) -> Self {
        Self { tasks, handled: Mutex::default() }
    }

    async fn save_new(&self) -> Result<Option<Millis>> {
        let Tasks { store, clock, project, repository, .. } = &*self.tasks;
        if repository.history().is_none() {
            return Ok(None);
        }
        let named = named_commits(&self.tasks.snapshot().await?);
        let (handled, expiry) = &mut *self.handled.lock().await;
        if *expiry <= clock.now() {
            *handled = store.read().await?.commits_with_content(project.name()).await?;
            *expiry = clock.after(RETRY_PERIOD);
        }
        for sha in named {
            if !handled.contains(&sha) {
                repository.save_content(sha).await?;
                handled.insert(sha);
            }
        }
        Ok(None)
    }
}

impl Step for CommitSaver {
    fn step(&self) -> BoxFuture<'_, Result<Option<Millis>>> {
        self.save_new().boxed()
    }

    fn signal(&self) -> Option<watch::Receiver<()>> {
        Some(self.tasks.store.signals().project_changed(self.tasks.project.name()).subscribe())
    }
}

/// The commits to save, newest first. Those of tasks that were never open and have no verdict are saved only after a
/// force push.
fn named_commits(snapshot: &Snapshot<'_>) -> Vec<Sha> {
    let mut named: Vec<(i64, Sha)> = Vec::new();
    for listed in snapshot.index().all() {
        let id = listed.task.row.id;
        let verdicts = snapshot.table.verdicts(listed.task.row.id);
        let is_dropped = listed.task.origin.is_some_and(|sha| snapshot.history.dropped.contains_key(&sha));
        if listed.state.is_open() || !verdicts.is_empty() || is_dropped {
            let own = listed.task.origin.or_else(|| snapshot.listed(listed)?.commit);
            named.extend(verdicts.iter().filter_map(|verdict| verdict.commit).chain(own).map(|sha| (id, sha)));
        }
    }
    named.sort_unstable();
    named.into_iter().rev().map(|(_, sha)| sha).collect()
}
