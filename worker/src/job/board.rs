//! The stages of a job whose tests run on a board: copy the build there, and its artifacts back.

use std::sync::Arc;
use std::time::Instant;

use portbot_model::config::no_tries_on;

use super::execution::{Execution, step_result};
use crate::board::{Board, Turn};
use crate::error::{JobError, OrInfra, Result};
use crate::exec::Shell;
use crate::workdir::Tree;

/// A job's time at a board.
pub struct OnBoard {
    pub shell: Shell,
    _turn: Turn,
}

impl Execution<'_> {
    /// A board can go away or change with no sign of it here, so each job checks it before it builds.
    pub(super) fn expect_board(&self) -> Result<()> {
        let target = &self.wanted.target;
        if self.is_try && !target.takes_tries() {
            return Err(JobError::Infra(no_tries_on(&target.name)));
        }
        if target.remote.is_some() {
            self.runner.checks.invalidate(&self.wanted, false);
        }
        Ok(())
    }

    /// `None` if the tests run here.
    pub(super) fn move_to_board(&mut self, shell: &Shell) -> Result<Option<OnBoard>> {
        let (plan, log, abort) = (&self.job.lease.plan, self.job.log, self.job.abort);
        let Some(remote) = plan.target.remote.as_ref().filter(|_| !plan.suites.is_empty()) else { return Ok(None) };
        let start = log.block(&format!("copy to {}", remote.url), &[]).start;
        let began = Instant::now();
        let turn = Turn::wait(remote, log, abort)?;
        let board = Board::open(remote, &self.tree, &self.runner.workdir.scratch(), abort)?;
        if !self.fingerprint.ends_with(&board.identity) {
            return Err(JobError::Infra(format!("the board {} changed during the job", remote.url)));
        }
        board.send(&self.tree, &remote.exclude)?;
        self.steps.push(step_result("copy to the board", true, began, start, log));
        Ok(Some(OnBoard { shell: shell.on_board(Arc::new(board)), _turn: turn }))
    }

    /// They come to a tree of their own, so that they replace nothing that was built.
    pub(super) fn keep_artifacts_of_board(&self, shell: &Shell) {
        let (config, status, log) = (&self.job.lease.artifacts, self.results.status(), self.job.log);
        let Some(board) = shell.board.as_ref().filter(|_| self.artifacts.wants_configured(status)) else { return };
        let keep = || -> Result<()> {
            let folder = tempfile::tempdir_in(self.runner.workdir.scratch()).or_infra("make a folder")?;
            let tree = Tree::at(folder.path().join("tree"));
            tree.wipe()?;
            for path in board.fetch(&config.files, &tree, config.max_size.0)? {
                log.note(&format!("cannot keep {path:?}: it is unreadable, or over `max_size` in [artifacts]"));
            }
            self.artifacts.keep_configured(&tree, status);
            Ok(())
        };
        if let Err(error) = keep() {
            log.note(&format!("cannot keep the board's files: {error}"));
        }
    }
}
