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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_gets_the_tree_of_its_commit_and_never_one_that_is_in_use() {
        let folder = tempfile::tempdir().unwrap();
        let (pool, target) = (Pool::default(), folder.path());
        let commit = |digit: &str| digit.repeat(40).parse().unwrap();
        for (number, digit, build) in [("0", "a", Build::Clean), ("1", "b", Build::Incremental)] {
            let tree = Tree::at(target.join(number));
            tree.wipe().unwrap();
            let (settings, errors) = Default::default();
            tree.write_stamp(&Stamp { settings, commit: commit(digit), build, errors, was_sandboxed: true });
        }
        let lent = || pool.lend(target, commit("a"), |_| true, |root, _| root);
        assert_eq!((pool.take(target, commit("c")).root.clone(), lent()), (target.join("1"), Some(target.join("0"))));
        let held = ["a"; 3].map(|digit| pool.take(target, commit(digit)));
        assert_eq!(held.each_ref().map(|it| it.root.clone()), ["0", "1", "2"].map(|number| target.join(number)));
        assert_eq!(lent(), None);
    }
}
