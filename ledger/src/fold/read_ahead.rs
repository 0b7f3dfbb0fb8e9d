//! Unpacks the files of the next landings on a second thread. Unpacking is over a third of a fold's work.

use std::collections::BTreeSet;
use std::sync::mpsc::sync_channel;

use portbot_git::{Repo, Result};
use portbot_model::Sha;

use super::files::extension;
use super::shared_code::shared_files;
use crate::ports::PortLayout;

/// Few enough that their files are still in the repository's cache when the fold comes to them.
const LANDINGS_AHEAD: usize = 64;

/// Calls `fold` with each landing in turn, once the files that it will probably read are in the cache.
pub(super) fn for_each_landing(
    repo: &Repo,
    layout: &PortLayout,
    landings: Vec<Sha>,
    fold: impl FnMut(Sha) -> Result<()>,
) -> Result<()> {
    let reader = repo.for_another_thread()?;
    let (sender, ready) = sync_channel(LANDINGS_AHEAD);
    std::thread::scope(|scope| {
        scope.spawn(move || {
            landings.into_iter().try_for_each(|landing| {
                // The fold meets the same error, and reports it.
                _ = read_files(&reader, layout, landing);
                sender.send(landing)
            })
        });
        ready.into_iter().try_for_each(fold)
    })
}

fn read_files(repo: &Repo, layout: &PortLayout, landing: Sha) -> Result<()> {
    let commit = repo.commit(landing)?;
    let Some(&parent) = commit.parents.first() else { return Ok(()) };
    let parents = [repo.commit(parent)?.tree];
    let mut files = repo.diff_trees(&parents, commit.tree, &|folder| layout.reaches(folder)).files;
    files.retain(|file| !layout.owner_ids(&file.path).is_empty());
    if !files.is_empty() {
        let extensions: BTreeSet<String> = files.iter().map(|file| extension(&file.path).to_owned()).collect();
        files.extend(shared_files(repo, layout, &extensions, &parents, commit.tree));
    }
    files.iter().flat_map(|file| [file.old[0], file.new]).flatten().for_each(|blob| _ = repo.read_blob(blob));
    Ok(())
}
