//! The check of one target: build a tiny program, run it, and fingerprint the tools.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use portbot_model::api::WantedTarget;
use portbot_model::config::{Interval, Remote, Step};
use portbot_model::text::{one_line, truncate};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::emulator_faults::{FOUND, GS_FAULT, GS_PROBE};
use super::packages::{libc_package, package};
use super::tools::{self, Tools};
use crate::board::Board;
use crate::crash::{problem_with_cores, problem_with_gdb};
use crate::error::{JobError, OrInfra, Result, no_sandbox};
use crate::exec::{ChildPolicy, Shell, Variables};
use crate::process::{self, Ending, Finished, Output};
use crate::programs::{self, FileVersion, find_program, program_of, worker_path};
use crate::workdir::Tree;

const C_PROGRAM: &str = "#include <stdio.h>\nint main(void) { printf(\"%d\\n\", 6 * 7); return 0; }\n";
const CXX_PROGRAM: &str = "#include <new>\nint main() { delete new int; }\n";
const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_VERSIONS_CHARS: usize = 300;

/// Prints the paths of what a compiler runs and links in turn, where it knows how to.
const PRINT_PARTS: &str = "for part in cc1 as ld; do $CC -print-prog-name=$part; done
    $CC -print-file-name=libc.so.6; $CXX -print-prog-name=cc1plus";

/// What a check of one target found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Health {
    /// Why the target does not work here, with a hint.
    pub problem: Option<String>,
    /// The versions of the compilers and the emulator as far as they could be told, and a digest of their files.
    pub fingerprint: String,
    /// A fault of the emulator that can make a correct program crash. The target is served all the same.
    pub emulator_fault: Option<String>,
    /// Why crashes under the emulator get no backtrace, with a hint.
    pub backtrace_problem: Option<String>,
    /// The files of the digest.
    #[serde(skip)]
    pub(crate) files: Vec<PathBuf>,
}

/// Changes when one of a target's programs is installed, removed or replaced. It starts no process.
pub fn installed(wanted: &WantedTarget) -> Vec<FileVersion> {
    let mut files = Tools::of(&wanted.target, wanted.build.as_ref()).files();
    files.extend(["bwrap", "git"].iter().filter_map(|name| find_program(name, &worker_path())));
    files.iter().map(|file| programs::file_version(file)).collect()
}

pub struct Check<'a> {
    pub wanted: &'a WantedTarget,
    /// A build has failed for lack of `$CXX`. Most C projects never call it, so it is required only then, or if a step
    /// mentions it.
    pub missed_cxx: bool,
    pub hidden: &'a [PathBuf],
    pub jobs: usize,
    pub abort: &'a CancellationToken,
}

impl Check<'_> {
    /// Works in a new folder under `scratch`. It fails only if it is aborted.
    pub fn run(&self, scratch: &Path) -> Result<Health> {
        let mut health = Health::default();
        match self.check_toolchain(scratch, &mut health) {
            Ok(()) => Ok(health),
            Err(JobError::Aborted) => Err(JobError::Aborted),
            Err(problem) => Ok(Health { problem: Some(problem.to_string()), ..health }),
        }
    }

    fn check_toolchain(&self, scratch: &Path, health: &mut Health) -> Result<()> {
        let WantedTarget { target, sandbox, .. } = self.wanted;
        let folder = fs::create_dir_all(scratch).and_then(|()| tempfile::tempdir_in(scratch));
        let folder = folder.or_infra(format_args!("write to {}", scratch.display()))?;
        let tree = Tree::at(folder.path().join("tree"));
        tree.wipe()?;
        let mut shell = Shell::new(&tree, self.wanted, self.hidden, self.jobs);

        if find_program("git", &worker_path()).is_none() {
            return Err(JobError::Infra("git is not installed; install the package git".to_owned()));
        }
        if *sandbox && find_program("bwrap", &worker_path()).is_none() {
            return Err(no_sandbox("bwrap is not installed; install the package bubblewrap"));
        }
        let build = self.imitate_step(self.wanted.build.as_ref());
        let tests = self.imitate_tests();
        let mut others = Vec::from_iter(self.wanted.steps().map(|step| self.imitate_step(Some(step))));
        others.retain(|step| step.sandbox && *step != build && !tests.contains(step));
        others.dedup();
        others.iter().try_for_each(|step| self.execute(&shell, step, "").map(drop))?;
        self.identify(&shell, &build, health)?;

        let needs_cxx = self.missed_cxx || target.check.is_none() && tools::calls_cxx(self.wanted);
        let mut needed = Vec::from_iter(needs_cxx.then_some((&build, "CXX")));
        if target.check.is_none() {
            let emulators = tests.iter().filter(|_| target.remote.is_none()).map(|step| (step, "EMULATOR"));
            needed.splice(..0, [(&build, "CC")].into_iter().chain(emulators));
        }
        require(&shell, &needed)?;
        if needs_cxx {
            // Flags that are meant for C may not suit it.
            let script = "$CXX -o check check.cc || $CXX $CFLAGS -o check check.cc";
            self.compile(&shell, &build, "CXX", (&tree.source().join("check.cc"), CXX_PROGRAM), script)?;
        }
        if target.check.is_none() {
            let source = (&*tree.source().join("check.c"), C_PROGRAM);
            self.compile(&shell, &build, "CC", source, "$CC $CFLAGS -o check check.c")?;
        }
        if let Some(remote) = &target.remote {
            return self.check_board(&shell, tests, remote, (&tree, scratch), health);
        }
        // The target's own `check` may build something too, and a build may run its tools natively.
        shell.runs_tests = target.check.is_none();
        tests.iter().try_for_each(|step| self.run_program(&shell, step))?;
        self.check_emulator(&shell, (&build, &tests[0]), &tree, health)
    }

    /// Runs the program on the board, and adds the board to the fingerprint.
    fn check_board(
        &self,
        shell: &Shell,
        tests: Vec<Step>,
        remote: &Remote,
        (tree, scratch): (&Tree, &Path),
        health: &mut Health,
    ) -> Result<()> {
        let board = Board::open(remote, tree, scratch, self.abort)?;
        health.fingerprint += &format!("; {}", board.identity);
        board.send(tree, &[])?;
        let shell = shell.on_board(Arc::new(board));
        tests.into_iter().try_for_each(|mut step| {
            step.env.remove("PATH");
            self.run_program(&shell, &step)
        })
    }

    /// Looks for what would leave a crash under QEMU unexplained, or cause one.
    fn check_emulator(
        &self,
        shell: &Shell,
        (build, test): (&Step, &Step),
        tree: &Tree,
        health: &mut Health,
    ) -> Result<()> {
        let Some(qemu) = ChildPolicy::of(&test.env["EMULATOR"], &test.env["PATH"], test.sandbox) else { return Ok(()) };
        let no_gdb = problem_with_gdb(shell, test).map(|problem| format!("crashes have no backtrace, since {problem}"));
        health.backtrace_problem = qemu.problem_with_cores().or(no_gdb).or_else(problem_with_cores);
        if qemu.is_i386() {
            fs::write(tree.source().join("probe.c"), GS_PROBE).or_infra("write a program")?;
            let has_fault = self.execute(shell, build, "$CC $CFLAGS -pthread -o probe probe.c")?.ok()
                && self.execute(shell, test, "$EMULATOR ./probe")?.ending == Ending::Exit(FOUND);
            health.emulator_fault = has_fault.then(|| GS_FAULT.to_owned());
        }
        Ok(())
    }

    /// A step for the check, with the sandbox, network and tools of a real one.
    fn imitate_step(&self, step: Option<&Step>) -> Step {
        let WantedTarget { target, sandbox, .. } = self.wanted;
        let timeout = Interval(TIMEOUT.mul_f64(target.timeout_scale.clamp(1.0, 100.0)));
        Step {
            run: String::new(),
            timeout,
            silence: timeout,
            sandbox: step.map_or(*sandbox, |step| step.sandbox),
            network: step.is_some_and(|step| step.network),
            env: Tools::of(target, step).variables(),
        }
    }

    /// One step for each distinct setup in which a suite mentions `$EMULATOR`. If none does, the least restricted
    /// suite's.
    fn imitate_tests(&self) -> Vec<Step> {
        let WantedTarget { tests, build, .. } = self.wanted;
        let mut steps = Vec::new();
        for step in tests.iter().filter(|step| step.run.contains("EMULATOR")).map(|step| self.imitate_step(Some(step)))
        {
            if !steps.contains(&step) {
                steps.push(step);
            }
        }
        if steps.is_empty() {
            steps.push(
                self.imitate_step(tests.iter().max_by_key(|step| (!step.sandbox, step.network)).or(build.as_ref())),
            );
        }
        steps
    }

    /// Fills in the fingerprint.
    fn identify(&self, shell: &Shell, build: &Step, health: &mut Health) -> Result<()> {
        let tools = Tools::of(&self.wanted.target, self.wanted.build.as_ref());
        // An unknown wrapper might take `--version` for a program to run.
        let is_qemu = program_of(&tools.emulator).rsplit('/').next().is_some_and(|name| name.starts_with("qemu-"));
        let script = format!(
            r#"exec 2>/dev/null; first() {{ "$@" --version | {{ read -r line; echo "$line"; }}; }}
            first $CC; first $CXX; {}; echo '# parts'; {PRINT_PARTS}"#,
            if is_qemu { "set -- $EMULATOR; first $1" } else { r#"echo "$EMULATOR""# }
        );
        let printed = self.execute(shell, build, &script)?.output_tail;
        let (versions, parts) = printed.split_once("# parts\n").unwrap_or((&printed, ""));
        health.files = tools.files();
        health.files.extend(parts.lines().filter_map(|part| find_program(part, &tools.path)));
        let versions = Vec::from_iter(versions.lines().filter(|line| !line.is_empty())).join("; ");
        let children = ChildPolicy::of(&tools.emulator, &tools.path, true).filter(|children| !children.are_emulated);
        let parts = [
            one_line(&truncate(&versions, MAX_VERSIONS_CHARS)),
            format!("files {}", programs::digest(&health.files)),
            children.map(|_| "child processes cannot be emulated".to_owned()).unwrap_or_default(),
        ];
        health.fingerprint = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("; ");
        Ok(())
    }

    fn compile(&self, shell: &Shell, step: &Step, tool: &str, (file, text): (&Path, &str), script: &str) -> Result<()> {
        fs::write(file, text).or_infra("write a program")?;
        let compiler = &step.env[tool];
        let hint = libc_package(compiler).map(|it| format!("; is the package {it} installed?")).unwrap_or_default();
        self.succeed(shell, step, script, |why| format!("`{compiler}` cannot build a tiny program: {why}{hint}"))
    }

    fn run_program(&self, shell: &Shell, step: &Step) -> Result<()> {
        let is_here = shell.board.is_none();
        let children =
            is_here.then(|| ChildPolicy::of(&step.env["EMULATOR"], &step.env["PATH"], step.sandbox)).flatten();
        if let Some(problem) = children.and_then(|children| children.problem()) {
            return Err(JobError::Infra(problem.to_owned()));
        }
        if let Some(check) = &self.wanted.target.check {
            return self.succeed(shell, step, check, |why| format!("the target's `check` command failed: {why}"));
        }
        let emulator = &step.env["EMULATOR"];
        let (runner, hint) = match (emulator.is_empty(), is_here) {
            (true, true) => ("this machine", "check the target's `emulator`"),
            (true, false) => ("the board", "it needs the target's CPU, and a C library as new as the compiler's"),
            (false, _) => (&*format!("`{emulator}`"), "check the target's `emulator`"),
        };
        let script =
            r#"said=$($EMULATOR ./check) || exit; case $said in *42*) ;; *) echo "wrong output"; exit 1; esac"#;
        self.succeed(shell, step, script, |why| format!("{runner} cannot run a tiny program: {why}; {hint}"))
    }

    fn succeed(&self, shell: &Shell, step: &Step, script: &str, problem: impl FnOnce(String) -> String) -> Result<()> {
        let finished = self.execute(shell, step, script)?;
        if finished.ok() { Ok(()) } else { Err(JobError::Infra(problem(finished.failure_reason()))) }
    }

    fn execute(&self, shell: &Shell, step: &Step, script: &str) -> Result<Finished> {
        let command = shell.command(step, script, &Variables::new());
        process::run(command, Output::Pipe, step.into(), self.abort, &mut |_| {})
    }
}

/// Reports every missing program at once, so that one install command is enough.
fn require(shell: &Shell, tools: &[(&Step, &str)]) -> Result<()> {
    let problem = |&(step, tool): &(&Step, &str)| {
        let program = Some(program_of(&step.env[tool])).filter(|program| !program.is_empty())?;
        match find_program(program, &step.env["PATH"]).and_then(|path| path.canonicalize().ok()) {
            None => Some(match package(program) {
                Some(package) => format!("{program} is not installed; install the package {package}"),
                None => format!("{program} was not found; install it, or set a `check` if the build provides it"),
            }),
            Some(path) if step.sandbox && !shell.sandbox.shows(&path) => {
                Some(format!("the sandbox does not show {}; add its folder to `read` in [sandbox]", path.display()))
            }
            Some(_) => None,
        }
    };
    let mut problems: Vec<String> = tools.iter().filter_map(problem).collect();
    problems.dedup();
    if problems.is_empty() { Ok(()) } else { Err(JobError::Infra(problems.join("; "))) }
}
