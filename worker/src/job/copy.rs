//! Gives a try its own copies of a build and of the downloads, so that it writes to nothing that other jobs use.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::execution::Execution;
use crate::error::{JobError, Result};
use crate::exec::{Mount, Shell};
use crate::process::{self, Limits, Output};
use crate::programs::worker_path;
use crate::workdir::{Build, Stamp, Tree};

const LIMITS: Limits = Limits::total(Duration::from_secs(3600));

impl Execution<'_> {
    /// Fills the tree with a copy of its base's build, or else of another commit's. Without one, the tree is wiped.
    pub(super) fn copy_build(&mut self) -> Result<()> {
        let (runner, lease, log) = (self.runner, self.job.lease, self.job.log);
        let settings = self.settings();
        let suits = |stamp: &Stamp| stamp.settings == settings && stamp.was_sandboxed;
        let copied = runner.pool.lend(&runner.trees_of(lease), lease.commit, suits, |root, stamp| {
            log.note(&format!("starting from a copy of the build of {}", stamp.commit.short()));
            self.tree.wipe()?;
            let original = Tree::at(root.clone());
            self.copy(&[original.work(), original.home(), original.control()], self.tree.root())?;
            Ok((root, stamp))
        });
        match copied {
            Some(Ok((root, stamp))) => {
                self.tree.original = Some(root);
                self.stamp = Some(Stamp { build: Build::Incremental, ..stamp });
            }
            Some(Err(JobError::Infra(why))) => log.note(&format!("{why}; building in an empty tree")),
            Some(Err(error)) => return Err(error),
            None => log.note("no free tree here has a build to copy that was made in the sandbox, with these settings"),
        }
        Ok(())
    }

    /// Builds record absolute paths, so the sandbox shows a copy where its original is.
    pub(super) fn show_in_place_of_original(&self, shell: &mut Shell) {
        let Some(root) = &self.tree.original else { return };
        let (own, original) = (&self.tree, Tree::at(root.clone()));
        shell.sandbox.moved = vec![
            Mount { from: own.work(), to: original.work(), is_writable: true },
            Mount { from: own.home(), to: original.home(), is_writable: true },
            Mount { from: own.control(), to: original.control(), is_writable: false },
        ];
        let [own, original] = [own.root(), root].map(|root| format!("{}/", root.display()));
        shell.variables.values_mut().for_each(|value| *value = value.replace(&own, &original));
    }

    /// From now on, steps see a copy of the downloads that ends with the job.
    pub(super) fn copy_downloads(&self, shell: &mut Shell) -> Result<()> {
        let shared = self.downloads();
        let from = self.tree.root().join(shared.file_name().unwrap_or_default());
        self.copy(std::slice::from_ref(&shared), self.tree.root())?;
        shell.sandbox.downloads = Some(Mount { from, to: shared, is_writable: false });
        Ok(())
    }

    /// It keeps times and links, and shares blocks where the file system can.
    fn copy(&self, folders: &[PathBuf], into: &Path) -> Result<()> {
        let mut cp = process::supervised();
        cp.env_clear().env("PATH", worker_path()).args(["cp", "-a", "--"]).args(folders).arg(into);
        let finished = process::run(cp, Output::Pipe, LIMITS, self.job.abort, &mut |_| {})?;
        if finished.ok() { Ok(()) } else { Err(JobError::Infra(format!("cannot copy: {}", finished.failure_reason()))) }
    }
}
