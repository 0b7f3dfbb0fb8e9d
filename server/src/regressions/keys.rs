//! Ties tasks to regressions.
//!
//! A task's key names one failure that was seen: a test, and a commit where it failed. The task belongs to whichever
//! regression holds that failure, and so stays with it however the bounds move.

use std::collections::HashMap;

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
pub fn tasks_by_group(snapshot: &Snapshot<'_>, target: &str, track: &TargetRuns) -> Vec<Vec<(i64, TaskKey)>> {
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
    for row in rows.filter(|row| row.key.kind == TaskKind::Regression && row.key.scope == target) {
        let Some((label, sha)) = row.key.key.rsplit_once(" at ") else { continue };
        let (Some(episodes), Ok(sha)) = (by_label.get(label), sha.parse()) else { continue };
        let commit = snapshot.history.ledger.commit(sha);
        let Some(commit) = commit.filter(|commit| snapshot.history.is_landed(fork, commit.landing, sha)) else {
            orphans.push((row, episodes));
            continue;
        };
        let holding = episodes.iter().filter(|(_, it)| (it.onset.by..=it.last_bad).contains(&commit.landing));
        if let Some((index, _)) = holding.min_by_key(|(_, it)| it.last_bad - it.onset.by) {
            tasks[*index].push((row.id, row.key.clone()));
        }
    }
    // A force push took the commit away. If the test fails on the new branch too, its task carries on there.
    for (row, episodes) in orphans {
        if let Some((index, _)) = episodes.iter().rfind(|(index, _)| tasks[*index].is_empty()) {
            tasks[*index].push((row.id, row.key.clone()));
        }
    }
    tasks
}
