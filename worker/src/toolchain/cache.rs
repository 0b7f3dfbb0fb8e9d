//! Remembers each target's check until its tools change.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use portbot_model::api::WantedTarget;
use tokio_util::sync::CancellationToken;

use super::check::{self, Check, Health};
use crate::programs::{FileVersion, file_version};

/// A check that failed is repeated after this long.
const RECHECK_AFTER: Duration = Duration::from_secs(30);

pub struct HealthCache {
    scratch: PathBuf,
    hidden: Vec<PathBuf>,
    jobs: usize,
    entries: Mutex<HashMap<Key, Arc<Mutex<Entry>>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    project: String,
    target: String,
    /// The whole [`WantedTarget`] as JSON, so that a changed configuration is checked again.
    settings: String,
}

#[derive(Default)]
struct Entry {
    missed_cxx: bool,
    /// The target's programs, as they were at the last check.
    installed: Vec<FileVersion>,
    /// The files in the fingerprint, as they were at the last check.
    fingerprinted: Vec<FileVersion>,
    checked: Option<(Health, Instant)>,
}

impl HealthCache {
    pub fn new(scratch: PathBuf, hidden: Vec<PathBuf>, jobs: usize) -> Self {
        Self { scratch, hidden, jobs, entries: Mutex::default() }
    }

    /// Runs the check, unless its last result still holds. `None` if aborted.
    pub fn get(&self, wanted: &WantedTarget, abort: &CancellationToken) -> Option<Health> {
        let key = Key {
            project: wanted.project.clone(),
            target: wanted.target.name.clone(),
            settings: serde_json::to_string(wanted).expect("a target is plain data"),
        };
        let entry = self.entries.lock().entry(key).or_default().clone();
        let mut entry = entry.lock();
        let installed = check::installed(wanted);
        let fingerprinted = |health: &Health| Vec::from_iter(health.files.iter().map(|file| file_version(file)));
        let still_holds = |(health, at): &(Health, Instant)| {
            (health.problem.is_none() || at.elapsed() < RECHECK_AFTER) && fingerprinted(health) == entry.fingerprinted
        };
        if entry.installed != installed || !entry.checked.as_ref().is_some_and(still_holds) {
            let check = Check { wanted, missed_cxx: entry.missed_cxx, hidden: &self.hidden, jobs: self.jobs, abort };
            let health = check.run(&self.scratch).ok()?;
            entry.installed = installed;
            entry.fingerprinted = fingerprinted(&health);
            entry.checked = Some((health, Instant::now()));
        }
        entry.checked.as_ref().map(|(health, _)| health.clone())
    }

    /// Forgets a target's checks, because one of its jobs has failed.
    pub fn invalidate(&self, wanted: &WantedTarget, missed_cxx: bool) {
        let is_same = |key: &Key| key.project == wanted.project && key.target == wanted.target.name;
        let entries =
            Vec::from_iter(self.entries.lock().iter().filter(|(key, _)| is_same(key)).map(|(_, it)| it.clone()));
        for entry in entries {
            let mut entry = entry.lock();
            entry.missed_cxx |= missed_cxx;
            entry.checked = None;
        }
    }
}
