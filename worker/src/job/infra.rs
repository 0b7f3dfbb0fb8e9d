//! Decides whether a failure is the machine's, and not the commit's.

use portbot_model::Status;

use super::execution::Work;
use crate::error::{Result, Stop};
use crate::process::{Complaints, Ending, Finished};
use crate::programs::{find_program, program_of};
use crate::toolchain::Tools;

/// What sh, make and CMake say after the name of a program that is missing.
const MISSING: [&str; 4] = [": not found", ": command not found", ": No such file", " is not a full path"];

impl Work<'_> {
    /// Looks in a failed step's last words for what the check of the target cannot see.
    pub(super) fn note_suspicions(&mut self, finished: &Finished) {
        // A patch could print anything, and so must not be able to set the worker aside.
        if self.is_try {
            return;
        }
        let Tools { cxx, path, .. } = Tools::of(&self.wanted.target, self.wanted.build.as_ref());
        let (cxx, said) = (program_of(&cxx), Vec::from_iter(finished.last_words.split_whitespace()).join(" "));
        self.missed_cxx = match find_program(cxx, &path) {
            None => MISSING.iter().any(|words| said.contains(&format!("{cxx}{words}"))),
            // It may be broken, which the check will find out.
            Some(_) => {
                self.wanted.target.check.is_none()
                    && said.split([' ', ':', '/']).any(|word| cxx.rsplit('/').next() == Some(word))
            }
        };
        if !matches!(finished.ending, Ending::Bound(_)) && said.contains("No space left on device") {
            self.runner.workdir.note_lack_of_space();
        }
    }

    /// A failure is the commit's only if the disk had room all along, and the machinery still works after it.
    pub(super) fn clear_the_machinery(&self, result: Result<()>) -> Result<()> {
        if result == Err(Stop::Aborted) {
            return result;
        }
        if let Some(failure) = self.job.log.failure() {
            self.runner.workdir.note_lack_of_space();
            return Err(Stop::Infra(failure));
        }
        if result.is_ok() && self.findings.status() == Status::Pass {
            return result;
        }
        if self.has_run_out_of_space() {
            if !self.is_try {
                self.runner.workdir.note_lack_of_space();
            }
            let folder = self.runner.workdir.path.display();
            return Err(Stop::Infra(format!("the disk is full: {folder} ran out of space during the job")));
        }
        self.runner.checks.invalidate(&self.wanted, self.missed_cxx);
        if self.healthy()? != self.fingerprint {
            return Err(Stop::Infra("the compiler or the emulator changed during the job".to_owned()));
        }
        result
    }

    fn has_run_out_of_space(&self) -> bool {
        // A report file may say what the output did not.
        let mut complaints = Complaints::default();
        let failures = self.findings.tests.iter().filter(|test| test.outcome.is_failure());
        failures.for_each(|test| complaints.read(test.detail.as_bytes()));
        self.disk.hear(&complaints);
        self.disk.was_full(self.runner.workdir.min_free_mb)
    }
}
