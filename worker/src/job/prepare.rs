//! Runs `[prepare]`, the only step that may write to the project's downloads.

use std::path::PathBuf;

use portbot_model::config::Step;

use super::execution::Execution;
use crate::error::{JobError, OrInfra, Result};
use crate::exec::{Mount, Shell};

impl Execution<'_> {
    /// All of a project's trees share it.
    pub(super) fn downloads(&self) -> PathBuf {
        self.runner.workdir.project(&self.job.lease.project).join("downloads")
    }

    pub(super) fn show_downloads(&self, shell: &mut Shell) -> Result<()> {
        let folder = self.downloads();
        std::fs::create_dir_all(&folder).or_infra(format_args!("make {}", folder.display()))?;
        shell.variables.entry("DOWNLOADS".to_owned()).or_insert_with(|| folder.display().to_string());
        shell.sandbox.downloads = Some(Mount { from: folder.clone(), to: folder, is_writable: false });
        Ok(())
    }

    /// Only for a checkout that no patch has been applied to.
    pub(super) fn prepare(&mut self, shell: &mut Shell) -> Result<()> {
        let Some(prepare) = &self.job.lease.plan.prepare else { return Ok(()) };
        // If the step uses the network, an outage is a likelier cause of failure than the commit.
        self.prepare_as("prepare", prepare, shell, if prepare.network { JobError::Infra } else { JobError::Build })
    }

    pub(super) fn prepare_patched(&mut self, shell: &mut Shell) -> Result<()> {
        if self.job.lease.plan.prepare.is_some() {
            self.copy_downloads(shell)?;
        }
        self.prepare(shell)
    }

    pub(super) fn prepare_as(
        &mut self,
        name: &str,
        prepare: &Step,
        shell: &mut Shell,
        blame: impl FnOnce(String) -> JobError,
    ) -> Result<()> {
        shell.sandbox.downloads.iter_mut().for_each(|mount| mount.is_writable = true);
        let prepared = self.step(name, prepare, shell, blame);
        shell.sandbox.downloads.iter_mut().for_each(|mount| mount.is_writable = false);
        prepared
    }
}
