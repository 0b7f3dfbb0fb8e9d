//! Deletes the build trees that no job has used for long, and a project's caches with its last tree.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::folder::{self, PROJECTS, TRASH};
use crate::runner::{Runner, lock};
use crate::tree::remove;

/// Keeps a tree, and its project's caches, from being deleted.
pub struct InUse<'a>(&'a Runner, PathBuf);

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        lock(&self.0.trees_in_use).remove(&self.1);
    }
}

fn inside(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

impl Runner {
    pub(crate) fn use_tree(&self, tree: PathBuf) -> InUse<'_> {
        lock(&self.trees_in_use).insert(tree.clone());
        InUse(self, tree)
    }

    /// A tree is as old as its last job, which wrote its stamp.
    pub fn clear_trees_older_than(&self, age: Duration) {
        let is_old = |path: &Path| {
            path.metadata().and_then(|it| it.modified()).is_ok_and(|at| at.elapsed().is_ok_and(|it| it >= age))
        };
        let bin = self.folder.join(TRASH);
        let mut places = (0..).map(|number: u32| bin.join(number.to_string()));
        // Renaming is quick, so no job waits while a large tree is deleted.
        let mut throw_away = |path: &Path| {
            let place = places.find(|place| !place.exists()).expect("numbers do not run out");
            _ = fs::create_dir_all(&bin).and_then(|()| fs::rename(path, place)).or_else(|_| remove(path));
            tracing::info!("deleting {}, which is not in use", path.display());
        };
        let in_use = lock(&self.trees_in_use);
        for project in inside(&self.folder.join(PROJECTS)) {
            let trees = inside(&project.join("trees")).flat_map(|target| inside(&target));
            let trees = trees.filter(|tree| folder::is_tree(tree));
            let (old, kept): (Vec<_>, Vec<_>) = trees.partition(|tree| !in_use.contains(tree) && is_old(tree));
            let is_unused = kept.is_empty() && !in_use.iter().any(|tree| tree.starts_with(&project));
            if is_unused && (!old.is_empty() || is_old(&project)) && folder::is_project(&project) {
                throw_away(&project);
                lock(&self.stores).remove(&project);
            } else {
                old.iter().for_each(|tree| throw_away(tree));
            }
        }
        drop(in_use);
        _ = remove(&bin);
    }
}
