//! Hands each job a tree that no other is using.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use portbot_model::Sha;

use super::layout::entries;
use super::stamp::{Build, Stamp};
use super::tree::Tree;

/// The trees of a target are the numbered folders of one folder. There are at most as many as jobs have run at once.
#[derive(Default)]
pub struct Pool {
    pub(super) in_use: Mutex<HashSet<PathBuf>>,
    /// For each target's folder, a lock that is shared while a tree is copied, and exclusive while one is taken.
    locks: Mutex<HashMap<PathBuf, Arc<RwLock<()>>>>,
}

/// Keeps a tree from other jobs, and keeps it and its project's caches from being deleted.
pub struct InUse<'a> {
    pool: &'a Pool,
    pub root: PathBuf,
}

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        self.pool.in_use.lock().remove(&self.root);
    }
}

impl Pool {
    /// Takes a tree that only the caller can want.
    pub fn hold(&self, root: PathBuf) -> InUse<'_> {
        self.in_use.lock().insert(root.clone());
        InUse { pool: self, root }
    }

    /// Takes the free tree of a target that has most to give a job of `commit`.
    pub fn take(&self, target: &Path, commit: Sha) -> InUse<'_> {
        let lock = self.lock_of(target);
        let _taking = lock.write();
        let first_free = || {
            let in_use = self.in_use.lock();
            (0u32..).map(|number| target.join(number.to_string())).find(|root| !in_use.contains(root))
        };
        let best = self.best(target, commit, |_| true).map(|(root, _)| root);
        self.hold(best.or_else(first_free).expect("numbers do not run out"))
    }

    /// Calls `read` with the best free tree that `suits`, if there is one. No job takes that tree meanwhile.
    pub fn lend<T>(
        &self,
        target: &Path,
        commit: Sha,
        suits: impl Fn(&Stamp) -> bool,
        read: impl FnOnce(PathBuf, Stamp) -> T,
    ) -> Option<T> {
        let lock = self.lock_of(target);
        let _reading = lock.read();
        self.best(target, commit, suits).map(|(root, stamp)| read(root, stamp))
    }

    fn lock_of(&self, target: &Path) -> Arc<RwLock<()>> {
        self.locks.lock().entry(target.to_owned()).or_default().clone()
    }

    /// A tree of this very commit is best. Of the others, one that holds no clean build has least to lose.
    fn best(&self, target: &Path, commit: Sha, suits: impl Fn(&Stamp) -> bool) -> Option<(PathBuf, Stamp)> {
        let free = entries(target).filter(|root| !self.in_use.lock().contains(root));
        let stamped = free.filter_map(|root| Tree::at(root.clone()).stamp().map(|stamp| (root, stamp)));
        stamped.filter(|(_, stamp)| suits(stamp)).min_by_key(|(root, stamp)| {
            let is_own = stamp.commit == commit;
            (!is_own, is_own == (stamp.build == Build::Incremental), root.clone())
        })
    }
}
