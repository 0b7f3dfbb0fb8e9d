//! Decides whether a failure comes from the worker's machine (`infra`) or from the commit.

use portbot_model::Status;

use super::execution::Execution;
use crate::error::{JobError, Result};
use crate::process::{Ending, Finished, SpaceErrors};
use crate::programs::{find_program, program_of};
use crate::toolchain::Tools;

/// What sh, make and CMake say after the name of a program that is missing.
const MISSING: [&str; 4] = [": not found", ": command not found", ": No such file", " is not a full path"];

impl Execution<'_> {
    /// Searches a failed step's output for a missing C++ compiler or a full disk, which the toolchain check can miss.
    pub(super) fn note_infra_symptoms(&mut self, finished: &Finished) {
        // A patch can print anything, and must not be able to take the worker out of service.
        if self.is_try {
            return;
        }
        let Tools { cxx, path, .. } = Tools::of(&self.wanted.target, self.wanted.build.as_ref());
        let cxx = program_of(&cxx);
        let said = Vec::from_iter(finished.output_tail.split_whitespace()).join(" ");
        self.missed_cxx = match find_program(cxx, &path) {
            None => MISSING.iter().any(|words| said.contains(&format!("{cxx}{words}"))),
            // The compiler is installed but may be broken, so have the next check try it.
            Some(_) => {
                self.wanted.target.check.is_none()
                    && said.split([' ', ':', '/']).any(|word| cxx.rsplit('/').next() == Some(word))
            }
        };
        if !matches!(finished.ending, Ending::Bound(_)) && said.contains("No space left on device") {
            self.runner.workdir.note_lack_of_space();
        }
    }

    /// A failure counts against the commit only if the disk had room all along, and the toolchain still works
    /// afterwards.
    pub(super) fn rule_out_infra_failure(&self, result: Result<()>) -> Result<()> {
        if result == Err(JobError::Aborted) {
            return result;
        }
        let has_passed = result.is_ok() && self.results.status() == Status::Pass;
        let checked = self.check_machine(has_passed);
        // A board that goes away does no harm to the build here.
        let is_built_for_board = self.wanted.target.remote.is_some() && !matches!(result, Err(JobError::Build(_)));
        let may_be_damaged = !is_built_for_board || self.has_run_out_of_space();
        if matches!(checked, Err(JobError::Infra(_))) && self.stamp.is_some() && may_be_damaged {
            // What was built meanwhile may be damaged.
            self.tree.take_stamp();
        }
        checked.and(result)
    }

    fn check_machine(&self, has_passed: bool) -> Result<()> {
        if let Some(failure) = self.job.log.failure() {
            self.runner.workdir.note_lack_of_space();
            return Err(JobError::Infra(failure));
        }
        if has_passed {
            return Ok(());
        }
        if self.has_run_out_of_space() {
            if !self.is_try {
                self.runner.workdir.note_lack_of_space();
            }
            let folder = self.runner.workdir.path.display();
            return Err(JobError::Infra(format!("the disk is full: {folder} ran out of space during the job")));
        }
        self.runner.checks.invalidate(&self.wanted, self.missed_cxx);
        if self.require_healthy()? != self.fingerprint {
            return Err(JobError::Infra("the compiler or the emulator changed during the job".to_owned()));
        }
        Ok(())
    }

    fn has_run_out_of_space(&self) -> bool {
        // A report file may say what the output did not.
        let mut space_errors = SpaceErrors::default();
        let failures = self.results.tests.iter().filter(|test| test.outcome.is_failure());
        failures.for_each(|test| space_errors.read(test.detail.as_bytes()));
        self.disk.record_errors(&space_errors);
        self.disk.was_full(self.runner.workdir.min_free_mb)
    }
}
