//! Deletes the build trees that no job has used for long, and a project's caches with its last tree.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::layout::{self, PROJECTS, TRASH, entries};
use super::pool::Pool;
use crate::fs::remove;

impl Pool {
    /// A tree's age counts from its last job. `on_project_deleted` is called before any job can use that project again.
    pub fn delete_older_than(&self, folder: &Path, age: Duration, on_project_deleted: impl Fn(&Path)) {
        let is_old = |path: &Path| {
            path.metadata().and_then(|it| it.modified()).is_ok_and(|at| at.elapsed().is_ok_and(|it| it >= age))
        };
        let trash = folder.join(TRASH);
        let mut places = (0..).map(|number: u32| trash.join(number.to_string()));
        // Move things to the trash while holding the lock, and delete them after, so that no job waits for a large
        // tree.
        let mut throw_away = |path: &Path| {
            let place = places.find(|place| !place.exists()).expect("numbers do not run out");
            _ = fs::create_dir_all(&trash).and_then(|()| fs::rename(path, place)).or_else(|_| remove(path));
            tracing::info!("deleting {}, which no job has used lately", path.display());
        };
        let in_use = self.in_use.lock();
        for project in entries(&folder.join(PROJECTS)) {
            let trees = entries(&project.join("trees")).flat_map(|target| entries(&target));
            let trees = trees.filter(|tree| layout::is_tree(tree));
            let (old, kept): (Vec<_>, Vec<_>) = trees.partition(|tree| !in_use.contains(tree) && is_old(tree));
            let is_unused = kept.is_empty() && !in_use.iter().any(|tree| tree.starts_with(&project));
            if is_unused && (!old.is_empty() || is_old(&project)) && layout::is_project(&project) {
                throw_away(&project);
                on_project_deleted(&project);
            } else {
                old.iter().for_each(|tree| throw_away(tree));
            }
        }
        drop(in_use);
        _ = remove(&trash);
    }
}
