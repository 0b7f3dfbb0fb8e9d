//! Brings the task numbers in line with a new ledger, and tells of the tasks that changed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use portbot_ledger::Entry;
use portbot_model::api::{EventKind, TaskKind, TaskState};
use portbot_model::text::count;
use portbot_model::{LedgerState, Sha};

use super::Snapshot;
use super::snapshot::was_ever_owed;
use crate::history::{History, to_stored};
use crate::project::Project;
use crate::store::{Db, NewEvent, TaskKey};
use crate::{App, Result, now};

/// More changes than this at once, as on the first scan, make one event.
const MAX_EVENTS: usize = 50;

/// Starts the transaction in which `history` becomes the project's, with its dropped commits filled in.
pub async fn lock_for<'a>(app: &App, project: &'a Project, history: History) -> Result<(Snapshot<'a>, Db)> {
    let (mut snapshot, mut db) = Snapshot::lock_with(app, project, Some(history)).await?;
    let ledger = &snapshot.history.ledger;
    let gone: Vec<Sha> =
        snapshot.board.tasks().filter_map(|task| task.origin).filter(|sha| ledger.commit(*sha).is_none()).collect();
    let dropped = db.commits(project.name(), &gone).await?.into_iter().map(|commit| (commit.sha, commit)).collect();
    Arc::get_mut(&mut snapshot.history).expect("not shared yet").dropped = dropped;
    Ok((snapshot, db))
}

pub async fn catch_up(snapshot: &mut Snapshot<'_>, db: &mut Db) -> Result<()> {
    let project = snapshot.project;
    let mut origins = Vec::new();
    for (id, origin) in moves(snapshot) {
        db.rekey_task(project.name(), id, &origin.to_string()).await?;
        origins.push(origin);
    }
    snapshot.refresh(db).await?;
    let new = unnumbered(snapshot);
    origins.extend(new.iter().filter_map(TaskKey::origin));
    let commits = origins.into_iter().filter_map(|sha| snapshot.history.ledger.commit(sha)).map(to_stored).collect();
    db.remember_commits(project.name(), commits).await?;
    db.add_tasks(project.name(), new, now()).await?;
    snapshot.refresh(db).await?;
    announce_changes(snapshot, db, Some(TaskKind::Port)).await
}

/// For each port and origin that a revert made moot, the reland that now stands for it.
fn relands<'a>(snapshot: &'a Snapshot<'_>) -> HashMap<(&'a str, Sha), Sha> {
    let ledger = &snapshot.history.ledger;
    let mut relands = HashMap::new();
    for entry in ledger.all_entries() {
        let is_moot =
            |sha: &&Sha| ledger.entry(&entry.port, **sha).is_some_and(|earlier| earlier.state == LedgerState::Moot);
        let earlier = entry.chain.iter().filter(|sha| **sha != entry.origin).filter(is_moot);
        relands.extend(earlier.filter(|_| was_ever_owed(entry)).map(|sha| ((entry.port.as_str(), *sha), entry.origin)));
    }
    relands
}

/// The tasks that should now be about another commit, with their verdicts: their origin was rebased, or relanded.
fn moves(snapshot: &Snapshot<'_>) -> Vec<(i64, Sha)> {
    let (history, relands) = (&snapshot.history, relands(snapshot));
    let mut taken = HashSet::new();
    let moves = snapshot.board.tasks().filter_map(|task| {
        let (port, origin) = (task.row.key.scope.as_str(), task.origin?);
        let identity = history.dropped.get(&origin).map(|dropped| dropped.identity.as_str());
        let rebased = history.follow(origin, identity)?.sha;
        let now = relands.get(&(port, rebased)).copied().unwrap_or(rebased);
        let is_free = now != origin && snapshot.port_task(port, now).is_none() && taken.insert((port, now));
        is_free.then_some((task.row.id, now))
    });
    moves.collect()
}

/// Oldest origin first, so that task numbers follow the history.
fn unnumbered(snapshot: &Snapshot<'_>) -> Vec<TaskKey> {
    let (ledger, relands) = (&snapshot.history.ledger, relands(snapshot));
    let mut entries: Vec<&Entry> = (ledger.all_entries())
        .filter(|entry| was_ever_owed(entry) && !snapshot.is_before_baseline(entry))
        .filter(|entry| !relands.contains_key(&(entry.port.as_str(), entry.origin)))
        .filter(|entry| snapshot.board.find(&TaskKey::port(&entry.port, entry.origin)).is_none())
        .collect();
    entries.sort_by_key(|entry| ledger.commit(entry.origin).map(|commit| commit.landing));
    entries.into_iter().map(|entry| TaskKey::port(&entry.port, entry.origin)).collect()
}

pub(super) fn event_kind(before: Option<TaskState>, after: TaskState) -> EventKind {
    match (before.is_some_and(TaskState::is_open), after.is_open()) {
        (false, true) => EventKind::TaskOpened,
        (true, false) => EventKind::TaskClosed,
        _ => EventKind::TaskChanged,
    }
}

/// Tells of every task whose state is not the one last told of.
pub async fn announce_changes(snapshot: &Snapshot<'_>, db: &mut Db, only: Option<TaskKind>) -> Result<()> {
    let project = snapshot.project.name();
    let mut changed: BTreeMap<TaskState, Vec<i64>> = BTreeMap::new();
    let mut news = Vec::new();
    let is_wanted = |kind| only.is_none_or(|only| only == kind) && snapshot.knows(kind);
    for numbered in snapshot.board.tasks().filter(|task| is_wanted(task.row.key.kind)) {
        let (task, before) = (snapshot.judge(numbered), numbered.row.announced());
        if before != Some(task.state()) {
            changed.entry(task.state()).or_default().push(task.id);
            // One that is born closed is no news.
            if before.is_some() || task.state().is_open() {
                news.push((event_kind(before, task.state()), task));
            }
        }
    }
    if news.len() > MAX_EVENTS {
        db.announce(NewEvent::new(
            project,
            EventKind::TaskChanged,
            now(),
            format!("{} changed", count(news.len(), "task")),
        ));
        news.clear();
    }
    for (kind, task) in news {
        let text = format!("{} is {}", snapshot.headline(&task), task.state());
        db.announce(NewEvent::new(project, kind, now(), text).task(task.id));
    }
    for (state, ids) in changed {
        db.mark_announced(project, &ids, state).await?;
    }
    Ok(())
}
