//! What a worker's slots share: fetched commits and the health of each target.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use portbot_model::api::WantedTarget;
use tokio_util::sync::CancellationToken;

use crate::Options;
use crate::checkout::Store;
use crate::folder::{self, OpenError};
use crate::process::cgroup;
use crate::programs::{Identity, identity};
use crate::toolchain::{self, Check, Health};

/// How long a problem is believed before it is checked again.
const PROBLEM_LIFETIME: Duration = Duration::from_secs(30);

/// Checks targets and runs jobs in one folder. Its methods block, and may be called from many threads.
pub struct Runner {
    pub(crate) folder: PathBuf,
    pub(crate) hidden: Vec<PathBuf>,
    pub(crate) jobs: usize,
    pub(crate) min_free_mb: u64,
    /// When a build last ran out of space, which compilers free again as they fail.
    ran_out_of_space: Mutex<Option<Instant>>,
    /// By the project's folder.
    pub(crate) stores: Mutex<HashMap<PathBuf, Arc<Store>>>,
    pub(crate) trees_in_use: Mutex<HashSet<PathBuf>>,
    /// By the project, the target's name, and all that is wanted of it.
    targets: Mutex<HashMap<[String; 3], Arc<Mutex<Known>>>>,
    /// Its time of modification is when the server last answered.
    lock_file: File,
}

/// What is known about one way to build and run.
#[derive(Default)]
struct Known {
    missed_cxx: bool,
    installed: Vec<Identity>,
    /// Of the files of the last check's fingerprint.
    fingerprinted: Vec<Identity>,
    checked: Option<(Health, Instant)>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Runner {
    pub fn open(options: &Options) -> Result<Self, OpenError> {
        let (folder, lock) = folder::open(&options.folder)?;
        cgroup::prepare();
        let real = |path: &PathBuf| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Self {
            hidden: options.hidden.iter().filter_map(real).chain([folder.clone()]).collect(),
            folder,
            jobs: options.jobs.unwrap_or(processors.div_ceil(options.slots.max(1))).max(1),
            min_free_mb: options.min_free_mb,
            ran_out_of_space: Mutex::default(),
            stores: Mutex::default(),
            targets: Mutex::default(),
            trees_in_use: Mutex::default(),
            lock_file: lock,
        })
    }

    /// Whether a target can be served now; `None` if aborted. It is cheap unless something has changed.
    pub fn health(&self, wanted: &WantedTarget, abort: &CancellationToken) -> Option<Health> {
        if let Some(problem) = self.disk_problem() {
            return Some(Health { problem: Some(problem), ..Health::default() });
        }
        let known = self.known(wanted);
        let mut known = lock(&known);
        let installed = toolchain::installed(wanted);
        let fingerprinted = |health: &Health| Vec::from_iter(health.files.iter().map(|file| identity(file)));
        let holds = |(health, at): &(Health, Instant)| {
            (health.problem.is_none() || at.elapsed() < PROBLEM_LIFETIME)
                && fingerprinted(health) == known.fingerprinted
        };
        if known.installed != installed || !known.checked.as_ref().is_some_and(holds) {
            let check = Check { wanted, missed_cxx: known.missed_cxx, hidden: &self.hidden, jobs: self.jobs, abort };
            let health = check.run(&self.folder.join(folder::CHECKS)).ok()?;
            (known.installed, known.fingerprinted) = (installed, fingerprinted(&health));
            known.checked = Some((health, Instant::now()));
        }
        known.checked.as_ref().map(|(health, _)| health.clone())
    }

    /// Has the next [`Self::health`] of the target check anew, because a job failed.
    pub(crate) fn doubt(&self, wanted: &WantedTarget, missed_cxx: bool) {
        let is_same = |[project, target, _]: &[String; 3]| *project == wanted.project && *target == wanted.target.name;
        let all = Vec::from_iter(lock(&self.targets).iter().filter(|(key, _)| is_same(key)).map(|(_, it)| it.clone()));
        for mut known in all.iter().map(|known| lock(known)) {
            known.missed_cxx |= missed_cxx;
            known.checked = None;
        }
    }

    fn known(&self, wanted: &WantedTarget) -> Arc<Mutex<Known>> {
        let whole = serde_json::to_string(wanted).expect("a target is plain data");
        lock(&self.targets).entry([wanted.project.clone(), wanted.target.name.clone(), whole]).or_default().clone()
    }

    pub(crate) fn note_contact(&self) {
        _ = self.lock_file.set_modified(SystemTime::now());
    }

    pub(crate) fn note_lack_of_space(&self) {
        *lock(&self.ran_out_of_space) = Some(Instant::now());
    }

    fn disk_problem(&self) -> Option<String> {
        let folder = self.folder.display();
        let disk = match rustix::fs::statvfs(&self.folder) {
            Ok(disk) => disk,
            Err(error) => return Some(format!("cannot use {folder}: {error}; restart the worker")),
        };
        let free_mb = disk.f_bavail.saturating_mul(disk.f_frsize) >> 20;
        let state = if free_mb < self.min_free_mb {
            format!("has less than {} MB free", self.min_free_mb)
        } else if disk.f_files > 0 && disk.f_favail < 100 {
            "has room for no more files".to_owned()
        } else if lock(&self.ran_out_of_space).is_some_and(|at| at.elapsed() < PROBLEM_LIFETIME) {
            "ran out of space during a job".to_owned()
        } else {
            return None;
        };
        Some(format!("the disk is full: {folder} {state}; free some space there"))
    }

    pub(crate) fn project_folder(&self, project: &str) -> PathBuf {
        self.folder.join(folder::PROJECTS).join(file_name(project))
    }

    pub(crate) fn store(&self, project: &str) -> Arc<Store> {
        let new = |folder: &PathBuf| Arc::new(Store::at(folder.join("commits.git")));
        lock(&self.stores).entry(self.project_folder(project)).or_insert_with_key(new).clone()
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        // Closing is not enough: a child that has been forked but not yet started shares the lock.
        _ = self.lock_file.unlock();
    }
}

/// A name from the server as one harmless part of a path.
pub fn file_name(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    name.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("+{byte:02x}") })
        .collect()
}
