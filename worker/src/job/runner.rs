//! What a worker's slots share: its folder, fetched commits, and the health of each target.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use portbot_model::api::{Lease, WantedTarget};
use tokio_util::sync::CancellationToken;

use crate::checkout::Store;
use crate::fs::file_name;
use crate::options::Options;
use crate::process::cgroup;
use crate::toolchain::{Health, HealthCache};
use crate::workdir::{OpenError, Pool, Workdir};

/// Checks targets and runs jobs in one folder. Its methods block, and may be called from many threads.
pub struct Runner {
    pub(crate) workdir: Workdir,
    pub(super) hidden: Vec<PathBuf>,
    /// Each job's `$JOBS`.
    pub(super) jobs: usize,
    pub(super) checks: HealthCache,
    pub(super) pool: Pool,
    /// Keyed by their folders.
    stores: Mutex<HashMap<PathBuf, Arc<Store>>>,
}

impl Runner {
    pub fn open(options: &Options) -> Result<Self, OpenError> {
        let workdir = Workdir::open(&options.folder, options.min_free_mb)?;
        cgroup::prepare();
        let resolve = |path: &PathBuf| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let hidden: Vec<_> = options.hidden.iter().filter_map(resolve).chain([workdir.path.clone()]).collect();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let jobs = options.jobs.unwrap_or(cores.div_ceil(options.slots.max(1))).max(1);
        let checks = HealthCache::new(workdir.scratch(), hidden.clone(), jobs);
        Ok(Self { workdir, hidden, jobs, checks, pool: Pool::default(), stores: Mutex::default() })
    }

    /// Whether a target's jobs can run here now; `None` if aborted. It is cheap unless something has changed.
    pub fn health(&self, wanted: &WantedTarget, abort: &CancellationToken) -> Option<Health> {
        match self.workdir.disk_problem() {
            Some(problem) => Some(Health { problem: Some(problem), ..Health::default() }),
            None => self.checks.get(wanted, abort),
        }
    }

    pub fn clear_trees_older_than(&self, age: Duration) {
        let forget = |project: &Path| self.stores.lock().retain(|folder, _| !folder.starts_with(project));
        self.pool.delete_older_than(&self.workdir.path, age, forget);
    }

    /// The folder of the trees that a lease's job may use. Branches differ too much to share one.
    pub(super) fn trees_of(&self, lease: &Lease) -> PathBuf {
        let target = &lease.plan.target.name;
        let name = lease.branch.as_ref().map_or_else(|| target.clone(), |branch| format!("{target}@{branch}"));
        self.workdir.project(&lease.project).join(format!("trees/{:.240}", file_name(&name)))
    }

    /// The tree of a slot's tries. Its other jobs set an old tree aside there.
    pub(super) fn spare_tree_of(&self, lease: &Lease, slot: usize) -> PathBuf {
        self.workdir.project(&lease.project).join("try").join(slot.to_string())
    }

    pub(super) fn store(&self, lease: &Lease) -> Arc<Store> {
        // A fetch of one commit would cut a history short.
        let name = if lease.plan.checkout.history { "history.git" } else { "commits.git" };
        let new = |folder: &PathBuf| Arc::new(Store::at(folder.clone()));
        self.stores.lock().entry(self.workdir.project(&lease.project).join(name)).or_insert_with_key(new).clone()
    }
}
