//! Runs a job again for a person: its test, a shell in its place, or its test under gdb.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use portbot_model::config::Step;

use super::execution::{Execution, Repro, ReproMode};
use crate::crash::{GDB, problem_with_gdb, sysroot};
use crate::error::{JobError, OrInfra, Result};
use crate::exec::{Shell, Variables};
use crate::process::{self, Limits, Output, RawInput};
use crate::programs::quoted;
use crate::shard::Shard;
use crate::suite::{tell_runner, variables_of, wanted};

const SHELL: &str = "if command -v bash >/dev/null; then exec bash --norc -i; fi; exec sh -i";
/// The name that `$EMULATOR` has under `--gdb`.
const WRAPPER: &str = "portbot-gdb";

impl Execution<'_> {
    pub(super) fn reproduce(&mut self, repro: &Repro) -> Result<()> {
        if repro.mode == ReproMode::Gdb && self.wanted.target.remote.is_some() {
            return Err(JobError::Infra("--gdb does not reach a board; use --shell, and the board's gdb".to_owned()));
        }
        self.fingerprint = self.require_healthy()?;
        let shell = match self.build() {
            Err(JobError::Build(why)) if repro.mode == ReproMode::Shell && !self.is_try => {
                self.job.log.note(&why);
                self.make_shell()?
            }
            built => built?,
        };
        if repro.mode == ReproMode::Test {
            return self.test(&shell, &Shard::whole());
        }
        let on_board = if shell.runs_tests { self.move_to_board(&shell)? } else { None };
        self.interact(repro, on_board.as_ref().map_or(shell, |it| it.shell.clone()))
    }

    fn interact(&self, repro: &Repro, mut shell: Shell) -> Result<()> {
        let (step, mut variables) = self.chosen_step(repro)?;
        self.job.log.note(&format!("the command is: {}", shell.expand(step, &step.run, &variables)));
        let script = match repro.mode {
            ReproMode::Gdb => {
                self.wrap_emulator(&shell, step, &mut variables)?;
                // Ctrl-C is for gdb, and must not end the shell above it.
                format!("trap : INT; {}", step.run)
            }
            _ => SHELL.to_owned(),
        };
        shell.set("TERM", std::env::var("TERM").as_deref().unwrap_or("dumb"));
        variables.insert("PORTBOT_SCRIPT".to_owned(), script);
        let with_terminal = r#"setsid --wait --ctty /bin/sh -c "$PORTBOT_SCRIPT" <&1"#;
        let command = shell.command(step, if shell.board.is_some() { SHELL } else { with_terminal }, &variables);
        let mut out = std::io::stdout();
        let mut show = |bytes: &[u8]| _ = out.write_all(bytes).and_then(|()| out.flush());
        let _raw = RawInput::begin();
        process::run(command, Output::Interactive, Limits::total(Duration::MAX), self.job.abort, &mut show).map(drop)
    }

    /// The step and the variables of the test that is asked for, or of the build if that has failed.
    fn chosen_step(&self, repro: &Repro) -> Result<(&Step, Variables)> {
        let lease = self.job.lease;
        let id = lease.only.first().map_or("", String::as_str);
        let (name, test) = id.split_once('/').unwrap_or((id, ""));
        let has_built = self.steps.iter().all(|step| step.ok);
        let Some(suite) = lease.plan.suites.iter().find(|suite| has_built && (id.is_empty() || suite.name == name))
        else {
            let build = lease.plan.build.as_ref().or(lease.plan.prepare.as_ref());
            return Ok((
                build.ok_or_else(|| JobError::Infra(format!("there is no suite `{name}`")))?,
                Variables::new(),
            ));
        };
        let variant =
            suite.variants.iter().find(|variant| repro.variant.as_ref().is_none_or(|name| *name == variant.name));
        let mut variables = variant.map(variables_of).unwrap_or_default();
        if suite.list.is_some() {
            variables.insert("TEST".to_owned(), test.to_owned());
        } else {
            let variant = variant.map_or("", |variant| &variant.name);
            variables.extend(tell_runner(&self.tree, lease, suite, variant, &wanted(lease, suite))?);
        }
        Ok((&suite.step, variables))
    }

    /// Puts a script in the place of `$EMULATOR`, so that gdb starts wherever the suite's command starts a program.
    fn wrap_emulator(&self, shell: &Shell, step: &Step, variables: &mut Variables) -> Result<()> {
        let value = |name| shell.value(name, step, variables).unwrap_or_default().to_owned();
        let (emulator, path) = (value("EMULATOR"), value("PATH"));
        if let Some(problem) = problem_with_gdb(shell, step) {
            return Err(JobError::Infra(problem));
        }
        if !emulator.is_empty() && shell.children(step, variables).is_none() {
            return Err(JobError::Infra(format!("gdb can attach only to QEMU, and not to `{emulator}`; use --shell")));
        }
        if !step.run.contains("EMULATOR") {
            self.job.log.note("gdb starts only with a program that is run by $EMULATOR; if none is, use --shell");
        }
        let state = format!("/tmp/{WRAPPER}-{:x}", getrandom::u64().unwrap_or_default());
        let values = [
            ("emulator", emulator),
            ("sysroot", sysroot(shell, step, variables)),
            ("gdb", GDB.to_owned()),
            ("state", state),
        ];
        let values = String::from_iter(values.map(|(name, value)| format!("{name}={}\n", quoted(&value))));
        let folder = self.tree.control().join("bin");
        let file = folder.join(WRAPPER);
        let written = fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&file, format!("#!/bin/sh\n{values}{}", include_str!("gdb.sh"))))
            .and_then(|()| fs::set_permissions(&file, fs::Permissions::from_mode(0o755)));
        written.or_infra("set up gdb")?;
        let path = format!("{}:{path}", folder.display());
        let replaced = [("EMULATOR", WRAPPER), ("PATH", &path), ("JOBS", "1")];
        variables.extend(replaced.map(|(name, value)| (name.to_owned(), value.to_owned())));
        Ok(())
    }
}
