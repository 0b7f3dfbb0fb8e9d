//! Creates and moves tasks to match a new ledger, and announces those that changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use portbot_ledger::{Entry, Tips};
use portbot_model::Sha;
use portbot_model::api::{EventKind, TaskKind, TaskState};
use portbot_model::text::count;
use portbot_store::{NewEvent, TaskKey, Transaction};

use super::moves::{Successors, move_tasks};
use super::rescan::keeping_verdicts;
use super::snapshot::was_ever_owed;
use super::status::event_kind;
use super::{Snapshot, Tasks};
use crate::base::Result;
use crate::history::{History, to_stored};

/// More changes than this at once, as on the first scan, make one event.
const MAX_EVENTS: usize = 50;

impl Tasks {
    /// Starts the transaction in which `history` becomes the project's, with its dropped commits filled in.
    pub async fn lock_for(&self, history: History) -> Result<(Snapshot<'_>, Transaction)> {
        let (mut snapshot, mut db) = self.lock_with(Some(history)).await?;
        let ledger = &snapshot.history.ledger;
        let gone: Vec<Sha> =
            snapshot.table.tasks().filter_map(|task| task.origin).filter(|sha| ledger.commit(*sha).is_none()).collect();
        let dropped =
            db.commits(self.project.name(), &gone).await?.into_iter().map(|commit| (commit.sha, commit)).collect();
        Arc::get_mut(&mut snapshot.history).expect("not shared yet").dropped = dropped;
        Ok((snapshot, db))
    }
}

/// `read` are the tips of the last sync, by any server.
pub async fn reconcile(snapshot: &mut Snapshot<'_>, db: &mut Transaction, read: Option<&Tips>) -> Result<()> {
    let project = snapshot.project;
    let successors = Successors::new(&snapshot.history.ledger);
    let mut origins = move_tasks(snapshot, db, &successors).await?;
    let new = unnumbered(snapshot, &successors);
    origins.extend(new.iter().filter_map(TaskKey::origin));
    let commits = origins.into_iter().filter_map(|sha| snapshot.history.ledger.commit(sha)).map(to_stored).collect();
    db.save_commits(project.name(), commits).await?;
    db.add_tasks(project.name(), new, snapshot.now).await?;
    db.add_verdicts(project.name(), read.map_or_else(Vec::new, |read| keeping_verdicts(snapshot, read))).await?;
    snapshot.refresh(db).await?;
    announce_changes(snapshot, db, Some(TaskKind::Port)).await
}

/// Oldest origin first, so that task numbers follow the history.
fn unnumbered(snapshot: &Snapshot<'_>, successors: &Successors) -> Vec<TaskKey> {
    let ledger = &snapshot.history.ledger;
    let mut entries: Vec<&Entry> = (ledger.all_entries())
        .filter(|entry| was_ever_owed(entry) && !snapshot.is_before_baseline(entry))
        .filter(|entry| successors.of(&entry.port, entry.origin).is_empty())
        .filter(|entry| snapshot.table.find(&TaskKey::port(&entry.port, entry.origin)).is_none())
        .collect();
    entries.sort_by_key(|entry| ledger.commit(entry.origin).map(|commit| commit.landing));
    entries.into_iter().map(|entry| TaskKey::port(&entry.port, entry.origin)).collect()
}

/// Writes an event for every task whose state has changed since its last event.
pub async fn announce_changes(snapshot: &Snapshot<'_>, db: &mut Transaction, only: Option<TaskKind>) -> Result<()> {
    let project = snapshot.project.name();
    let mut changed: BTreeMap<TaskState, Vec<i64>> = BTreeMap::new();
    let mut news = Vec::new();
    let is_wanted = |kind| only.is_none_or(|only| only == kind) && snapshot.knows(kind);
    for numbered in snapshot.table.tasks().filter(|task| is_wanted(task.row.key.kind)) {
        let task = snapshot.judge(numbered);
        let before = numbered.row.announced();
        if before != Some(task.state()) {
            changed.entry(task.state()).or_default().push(task.id);
            // A task that is created closed gets no event.
            if before.is_some() || task.state().is_open() {
                news.push((event_kind(before, task.state()), task));
            }
        }
    }
    if news.len() > MAX_EVENTS {
        db.announce(NewEvent::new(
            project,
            EventKind::TaskChanged,
            snapshot.now,
            format!("{} changed", count(news.len(), "task")),
        ));
        news.clear();
    }
    for (kind, task) in news {
        let text = format!("{} is {}", snapshot.headline(&task), task.state());
        db.announce(NewEvent::new(project, kind, snapshot.now, text).task(task.id));
    }
    for (state, ids) in changed {
        db.mark_announced(project, &ids, state).await?;
    }
    Ok(())
}
