//! Gives each core to its test, has gdb examine it, and keeps it with its program.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;
use portbot_model::Outcome;
use portbot_model::api::{Crash, MAX_CRASHES_PER_RUN, TestResult, crash_detail, split_crash_detail};
use portbot_model::config::{Size, Step};
use tokio_util::sync::CancellationToken;

use super::gdb::{Gdb, problem_with_gdb, sysroot};
use super::listing::Listing;
use super::watch::{Core, Cores, MAX_CORE_BYTES, Watcher, problem_with_cores};
use crate::artifacts::Artifacts;
use crate::error::Result;
use crate::exec::{Shell, Variables};
use crate::process::{DUMP_SIGNAL, Ending, Finished, MonitoredCommand, signal_name};
use crate::workdir::Tree;

/// The crashes of one job. Its methods may be called from many threads.
pub struct Crashes<'a> {
    tree: &'a Tree,
    shell: &'a Shell,
    artifacts: &'a Artifacts<'a>,
    abort: &'a CancellationToken,
    /// A fault that this worker's emulator is known to have.
    emulator_fault: Option<String>,
    watcher: Watcher<'a>,
    has_watched: AtomicBool,
    /// How many have been given a number.
    count: AtomicUsize,
    found: Mutex<Vec<(usize, Crash)>>,
    /// The artifact of each program that has been kept, by its inode and when it changed.
    programs: Mutex<Vec<([i64; 3], String)>>,
}

impl<'a> Crashes<'a> {
    pub fn new(
        tree: &'a Tree,
        shell: &'a Shell,
        artifacts: &'a Artifacts<'a>,
        abort: &'a CancellationToken,
        emulator_fault: Option<String>,
        jobs: usize,
    ) -> Self {
        let (has_watched, count, found, programs) = Default::default();
        let watcher = Watcher::new(tree, shell, jobs);
        Self { tree, shell, artifacts, abort, emulator_fault, watcher, has_watched, count, found, programs }
    }

    /// Numbers them after the `earlier` ones of the same job.
    pub fn after(self, earlier: usize) -> Self {
        Self { count: earlier.into(), ..self }
    }

    /// Has `run` run a suite's command, or that of one `test` of its list. There are no cores without QEMU, nor once
    /// the job has explained enough.
    pub fn watch(
        &self,
        step: &Step,
        variables: &Variables,
        test: Option<&str>,
        run: impl FnOnce(MonitoredCommand) -> Result<Finished>,
    ) -> Result<(Finished, Option<Cores>)> {
        if self.count.load(Ordering::Relaxed) >= MAX_CRASHES_PER_RUN || self.shell.children(step, variables).is_none() {
            return Ok((run(self.shell.command(step, &step.run, variables))?, None));
        }
        self.has_watched.store(true, Ordering::Relaxed);
        self.watcher.run(step, variables, test, run).map(|(finished, cores)| (finished, Some(cores)))
    }

    /// Explains the failures among one command's `results`, and adds to the detail of each crash where it was.
    pub fn explain(
        &self,
        cores: Option<Cores>,
        step: &Step,
        variables: &Variables,
        results: &mut [TestResult],
    ) -> Result<()> {
        let mut failures = Vec::from_iter(results.iter_mut().filter(|test| test.outcome.is_failure()));
        let Some(Cores { cores, ending }) = cores.filter(|_| !failures.is_empty()) else { return Ok(()) };
        let gdb = Gdb { shell: self.shell, step, sysroot: sysroot(self.shell, step, variables), abort: self.abort };
        for core in &cores {
            let Some(number) = self.next_number() else { break };
            let signal = core.file.signal();
            let hung = ending.outcome() == Outcome::Timeout && signal == DUMP_SIGNAL.as_raw();
            let owner = owner(core, hung, &failures);
            let test = &mut *failures[owner.unwrap_or(0)];
            let (id, variant) =
                if owner.is_some() { (test.id(), test.variant.clone()) } else { (test.suite.clone(), String::new()) };
            let mut crash =
                Crash::new(id, variant, if hung { Outcome::Timeout } else { Outcome::Crash }, ending.to_string());
            let place = self.examine(&gdb, core, number, &mut crash)?;
            if !hung {
                let assertion = unplaced_assertion(test, signal).filter(|_| owner.is_some());
                crash.detail = crash_detail(signal_name(signal), &place, assertion.unwrap_or_default());
                if assertion.is_some() {
                    test.detail.clone_from(&crash.detail);
                }
            }
            self.add(number, crash);
        }
        if let Some(test) = failures.iter().find(|test| test.outcome == Outcome::Crash)
            && cores.is_empty()
            && !matches!(ending, Ending::Bound(_))
            && let Some(number) = self.next_number()
        {
            let of_emulator = self.shell.children(step, variables).and_then(|qemu| qemu.problem_with_cores());
            let notes = vec![of_emulator.or_else(problem_with_cores).unwrap_or_else(no_core)];
            self.add(
                number,
                Crash { notes, ..Crash::new(test.id(), test.variant.clone(), test.outcome, test.detail.clone()) },
            );
        }
        Ok(())
    }

    /// Deletes the cores that no test was given. Returns what was found.
    pub fn finish(self) -> Vec<Crash> {
        if self.has_watched.into_inner() {
            self.watcher.sweep();
        }
        let mut found = self.found.into_inner();
        found.sort_by_key(|(number, _)| *number);
        found.into_iter().map(|(_, crash)| crash).collect()
    }

    fn next_number(&self) -> Option<usize> {
        Some(self.count.fetch_add(1, Ordering::Relaxed) + 1).filter(|number| *number <= MAX_CRASHES_PER_RUN)
    }

    fn add(&self, number: usize, mut crash: Crash) {
        crash.notes.extend(self.emulator_fault.clone());
        crash.tidy();
        self.found.lock().push((number, crash));
    }

    /// Fills `crash` in, and returns its place.
    fn examine(&self, gdb: &Gdb, core: &Core, number: usize, crash: &mut Crash) -> Result<String> {
        crash.command = core.file.command();
        if !self.watcher.has_room_to_copy(core) {
            crash.notes.push("there is no backtrace, since the worker's disk has too little room".to_owned());
            return Ok(String::new());
        }
        let copy = tempfile::NamedTempFile::new_in(self.tree.control());
        let copy = match copy.and_then(|copy| core.file.copy_for_gdb(copy.as_file()).map(|()| copy)) {
            Ok(copy) => copy,
            Err(error) => {
                crash.notes.push(format!("cannot copy the core: {error}"));
                return Ok(String::new());
            }
        };
        let program = self.program_of(core);
        let name = format!("crashes/{number}/core");
        crash.artifacts.extend(self.artifacts.keep(&name, copy.as_file()).then_some(name));
        crash.artifacts.extend(program.as_ref().and_then(|program| self.keep_program(program, number)));
        let listing = match problem_with_gdb(self.shell, gdb.step) {
            Some(problem) => Err(format!("there is no backtrace, since on this worker {problem}")),
            None => gdb.examine(copy.path(), program.as_deref(), crash.outcome == Outcome::Timeout)?,
        };
        let Listing { backtrace, registers, instruction, disassembly, place } =
            listing.map_err(|why| crash.notes.push(why)).unwrap_or_default();
        (crash.backtrace, crash.registers) = (backtrace, registers);
        (crash.instruction, crash.disassembly) = (instruction, disassembly);
        Ok(place)
    }

    /// A relative path starts from the folder that the program was started in, which it may have left.
    fn program_of(&self, core: &Core) -> Option<PathBuf> {
        let started_in = core.strings.iter().find_map(|string| string.strip_prefix("PWD=")).map(PathBuf::from);
        let folders = started_in.into_iter().chain([core.folder.clone(), self.tree.source()]);
        folders.map(|folder| self.tree.outside_sandbox(&folder.join(&core.program))).find(|path| path.is_file())
    }

    /// Returns its name among the artifacts. Only a program inside the checkout is kept, and only once.
    fn keep_program(&self, path: &Path, number: usize) -> Option<String> {
        let file: File = self.tree.open(path).ok()?;
        let version = file.metadata().map(|it| [it.ino() as i64, it.ctime(), it.ctime_nsec()]).ok()?;
        let mut programs = self.programs.lock();
        if let Some((_, name)) = programs.iter().find(|(kept, _)| *kept == version) {
            return Some(name.clone());
        }
        let name = format!("crashes/{number}/{}", path.file_name()?.display());
        self.artifacts.keep(&name, &file).then(|| programs.push((version, name.clone())))?;
        Some(name)
    }
}

/// The assertion of a test that died of `signal` and has no place yet. It may be empty.
fn unplaced_assertion(test: &TestResult, signal: i32) -> Option<&str> {
    let (name, place, assertion) = split_crash_detail(&test.detail).filter(|_| test.outcome == Outcome::Crash)?;
    (name == signal_name(signal) && place.is_empty()).then_some(assertion)
}

/// Which of a command's failures a core belongs to: the one that ended as it did, else the one that its arguments name.
fn owner(core: &Core, hung: bool, failures: &[&mut TestResult]) -> Option<usize> {
    let signal = core.file.signal();
    let ended_so = |test: &&mut TestResult| match hung {
        true => test.outcome == Outcome::Timeout,
        false => unplaced_assertion(test, signal).is_some(),
    };
    let is_named = |test: &TestResult| {
        // A runner may put its own group before the name that it passes on.
        let name = test.name.split_once('/').map_or(&*test.name, |(_, rest)| rest);
        let arguments = core.strings.iter().filter(|string| string.starts_with('-') || !string.contains('='));
        let is_part = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        let mut places = arguments.flat_map(|it| it.match_indices(name).map(move |(at, _)| it.split_at(at)));
        !name.is_empty()
            && places.any(|(before, rest)| !before.ends_with(is_part) && !rest[name.len()..].starts_with(is_part))
    };
    let named = || {
        (0..failures.len()).filter(|index| is_named(failures[*index])).max_by_key(|index| failures[*index].name.len())
    };
    failures.iter().rposition(ended_so).or_else(named).or((failures.len() == 1).then_some(0))
}

fn no_core() -> String {
    format!(
        "QEMU left no core, so there is no backtrace: the program did not run under it, turned cores off, ran in a \
        folder that is read-only or was deleted, or has over {} of memory",
        Size(MAX_CORE_BYTES)
    )
}
