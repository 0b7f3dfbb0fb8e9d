//! Unpacks and compares the files of the next landings on two more threads. That is over half of a fold's work.

use std::collections::BTreeSet;
use std::sync::mpsc::sync_channel;

use portbot_git::{FileDiff, Prefetcher, Repo, Result};
use portbot_model::Sha;

use super::files::{Edits, edit, extension};
use super::shared_code::shared_files;
use crate::ports::PortLayout;

/// Few enough that their files are still in the repository's cache when the fold comes to them.
const LANDINGS_AHEAD: usize = 64;

/// Calls `fold` with each landing in turn, once the files that it will probably read are in the cache.
///
/// This only saves time. The fold reads whatever failed here by itself, and reports any error.
pub(super) fn for_each_landing(
    repo: &Repo,
    layout: &PortLayout,
    landings: Vec<Sha>,
    mut fold: impl FnMut(Sha, Edits) -> Result<()>,
) -> Result<()> {
    if landings.len() < LANDINGS_AHEAD {
        return landings.into_iter().try_for_each(|landing| fold(landing, Edits::default()));
    }
    let (unpacker, comparer) = (repo.for_another_thread()?, repo.for_another_thread()?);
    let (send_unpacked, unpacked) = sync_channel(LANDINGS_AHEAD / 2);
    let (send_compared, ready) = sync_channel(LANDINGS_AHEAD / 2);
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut prefetcher = Prefetcher::start(&unpacker).ok();
            landings.into_iter().try_for_each(|landing| {
                let (own, shared) = changed_files(&unpacker, layout, landing).unwrap_or_default();
                let blobs = own.iter().chain(&shared).flat_map(|file| [file.old[0], file.new]).flatten();
                prefetcher.take_if(|prefetcher| prefetcher.fetch(blobs).is_err());
                send_unpacked.send((landing, own)).ok()
            })
        });
        scope.spawn(move || {
            let compare = |(landing, files)| send_compared.send((landing, edits(&comparer, files))).ok();
            unpacked.into_iter().try_for_each(compare)
        });
        ready.into_iter().try_for_each(|(landing, edits)| fold(landing, edits))
    })
}

/// The ports' files that a landing changed and, if there are any, the shared files that it changed.
fn changed_files(repo: &Repo, layout: &PortLayout, landing: Sha) -> Option<(Vec<FileDiff>, Vec<FileDiff>)> {
    let commit = repo.commit(landing).ok()?;
    let parents = [repo.commit(*commit.parents.first()?).ok()?.tree];
    let mut own = repo.diff_trees(&parents, commit.tree, &|folder| layout.reaches(folder)).files;
    own.retain(|file| !layout.owner_ids(&file.path).is_empty());
    let extensions: BTreeSet<String> = own.iter().map(|file| extension(&file.path).to_owned()).collect();
    (!own.is_empty()).then(|| (own, shared_files(repo, layout, &extensions, &parents, commit.tree).collect()))
}

fn edits(repo: &Repo, files: Vec<FileDiff>) -> Edits {
    // A file that comes or goes may only have moved, which the fold finds out.
    let changed = files.into_iter().filter(|file| file.old[0].and(file.new).is_some());
    let with_edit = |FileDiff { path, old, new }| edit(repo, &path, &old, new).map(|edit| ((path, old, new), edit));
    changed.filter_map(with_edit).collect()
}
