//! Unpacks files on a second thread, just before a scan reads them.

use std::sync::mpsc::sync_channel;

use portbot_model::Sha;

use crate::error::Result;
use crate::repo::Repo;

/// How many commits the second thread may be ahead.
const LOOKAHEAD: usize = 16;

impl Repo {
    /// Calls `visit` on each commit in turn, once the files that it changed are in the cache.
    ///
    /// `enters` chooses the folders, and `wants` the files in them.
    pub fn for_each_prefetched(
        &self,
        commits: &[Sha],
        enters: impl Fn(&str) -> bool + Send,
        wants: impl Fn(&str) -> bool + Send,
        mut visit: impl FnMut(Sha) -> Result<()>,
    ) -> Result<()> {
        if commits.len() < LOOKAHEAD || std::env::var_os("X_PREFETCH").is_none() {
            return commits.iter().copied().try_for_each(visit);
        }
        let mut reader = Self::open(self.git.path())?;
        reader.cache = self.cache.clone();
        let (send_ready, ready) = sync_channel(LOOKAHEAD);
        std::thread::scope(move |scope| {
            scope.spawn(move || {
                let mut previous = None;
                for &commit in commits {
                    let tree = reader.commit(commit).ok()?.tree;
                    let files = reader.diff_trees(previous.replace(tree).as_slice(), tree, &enters).files;
                    for file in files.iter().filter(|file| wants(&file.path)) {
                        for blob in [file.old[0], file.new].into_iter().flatten() {
                            reader.read_blob(blob);
                        }
                    }
                    send_ready.send(()).ok()?;
                }
                Some(())
            });
            commits.iter().try_for_each(move |&commit| {
                // If the second thread has stopped at an error, `visit` reads the files itself.
                _ = ready.recv();
                visit(commit)
            })
        })
    }
}
