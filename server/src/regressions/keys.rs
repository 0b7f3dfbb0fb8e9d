//! Ties tasks to regressions.
//!
//! A task's key names one failure that was seen: a test, and a commit where it failed. The task belongs to whichever
//! regression holds that failure, and so stays with it however the bounds move.

use std::collections::{HashMap, HashSet};

use portbot_model::Sha;
use portbot_model::api::TaskKind;
use portbot_model::text::truncate;
use portbot_results::regress::{Check, Episode, Group};
use portbot_store::TaskKey;

use super::catalog::name_of;
use super::load::TargetRuns;
use crate::tasks::Snapshot;

/// Keeps a key within what PostgreSQL can index.
const MAX_LABEL_CHARS: usize = 500;

fn label(track: &TargetRuns, check: Check) -> String {
    let (test, variant) = name_of(&track.catalog.names, check);
    truncate(format!("{test} {variant}").trim_end(), MAX_LABEL_CHARS).into_owned()
}

/// The label and the commit that a regression task's key names.
fn parse(key: &TaskKey) -> Option<(&str, Sha)> {
    let (label, sha) = key.key.rsplit_once(" at ").filter(|_| key.kind == TaskKind::Regression)?;
    Some((label, sha.parse().ok()?))
}

/// The key for a regression's first task.
pub fn new_key(
    track: &TargetRuns,
    target: &str,
    group: &Group,
    sha_of: impl Fn(u32) -> Option<Sha>,
) -> Option<TaskKey> {
    let episode = group.first();
    let sha = sha_of(episode.confirmed_at.unwrap_or(episode.last_bad))?;
    let key = format!("{} at {sha}", label(track, episode.check));
    Some(TaskKey { kind: TaskKind::Regression, scope: target.to_owned(), key })
}

/// The tasks of each of a target's regressions, oldest first.
pub fn tasks_by_group(snapshot: &Snapshot<'_>, target: &str, track: &TargetRuns) -> Vec<Vec<TaskKey>> {
    let groups = &track.analysis.groups;
    let mut by_label: HashMap<String, Vec<(usize, &Episode)>> = HashMap::new();
    for (index, group) in groups.iter().enumerate() {
        for episode in &group.episodes {
            episode
                .checks
                .iter()
                .for_each(|check| by_label.entry(label(track, *check)).or_default().push((index, episode)));
        }
    }
    let fork = snapshot.project.targets.get(target).and_then(|target| target.fork.as_deref());
    let rows = snapshot.table.tasks().map(|task| &task.row);
    let (mut tasks, mut orphans) = (vec![Vec::new(); groups.len()], Vec::new());
    for row in rows.filter(|row| row.key.scope == target) {
        let Some((label, sha)) = parse(&row.key) else { continue };
        let Some(episodes) = by_label.get(label) else { continue };
        let commit = snapshot.history.ledger.commit(sha);
        let Some(commit) = commit.filter(|commit| snapshot.history.is_landed(fork, commit.landing, sha)) else {
            orphans.push((row, episodes));
            continue;
        };
        let holding = episodes.iter().filter(|(_, it)| (it.onset.by..=it.last_bad).contains(&commit.landing));
        if let Some((index, _)) = holding.min_by_key(|(_, it)| it.last_bad - it.onset.by) {
            tasks[*index].push(row.key.clone());
        }
    }
    // A force push took the commit away. If the test fails on the new branch too, its task carries on there.
    for (row, episodes) in orphans {
        if let Some((index, _)) = episodes.iter().rfind(|(index, _)| tasks[*index].is_empty()) {
            tasks[*index].push(row.key.clone());
        }
    }
    tasks
}

/// The tasks that their own targets no longer show, as after a force push or when a target is removed. Another target
/// that shared one carries it on.
pub struct SpareTasks {
    /// With the landing of the key's commit, unless that has left the branch.
    by_label: HashMap<String, Vec<(TaskKey, Option<u32>)>>,
}

impl SpareTasks {
    pub fn new<'a>(snapshot: &Snapshot<'_>, held: impl Iterator<Item = &'a TaskKey>) -> Self {
        let held = HashSet::<&TaskKey>::from_iter(held);
        let mut by_label: HashMap<String, Vec<_>> = HashMap::new();
        for key in snapshot.table.tasks().map(|task| &task.row.key) {
            if let Some((label, sha)) = parse(key).filter(|_| !held.contains(key)) {
                let landing = snapshot.history.ledger.commit(sha).map(|commit| commit.landing);
                by_label.entry(label.to_owned()).or_default().push((key.clone(), landing));
            }
        }
        Self { by_label }
    }

    /// Takes a task that names one of a regression's failures, from a target that `may_take` allows.
    pub fn take(&mut self, track: &TargetRuns, group: &Group, may_take: impl Fn(&str) -> bool) -> Option<TaskKey> {
        let mut checks = group.episodes.iter().flat_map(|it| it.checks.iter().map(move |check| (it, *check)));
        checks.find_map(|(episode, check)| {
            let tasks = self.by_label.get_mut(&label(track, check))?;
            let holds = |landing| (episode.onset.by..=episode.last_bad).contains(&landing);
            let index = tasks.iter().position(|(key, landing)| may_take(&key.scope) && landing.is_none_or(holds))?;
            Some(tasks.remove(index).0)
        })
    }
}
