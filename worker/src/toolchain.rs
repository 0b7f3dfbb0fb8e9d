//! Proves that this machine can build and run a target's programs, and names the cure if it cannot.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use portbot_model::api::WantedTarget;
use portbot_model::config::{Interval, Step, Target};
use portbot_model::text::{one_line, truncate};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::process::{self, Finished, Output};
use crate::shell::{Shell, Variables, find_program, program_of, worker_path};
use crate::stop::{OrInfra, Result, Stop};
use crate::tree::Tree;

const PROGRAM: &str = "#include <stdio.h>\nint main(void) { printf(\"%d\\n\", 6 * 7); return 0; }\n";
const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_FINGERPRINT_CHARS: usize = 300;

/// GNU triples, each with Debian's name for its architecture.
const DEBIAN_ARCHITECTURES: &[(&str, &str)] = &[
    ("aarch64-linux-gnu", "arm64"),
    ("arm-linux-gnueabihf", "armhf"),
    ("i686-linux-gnu", "i386"),
    ("powerpc64-linux-gnu", "ppc64"),
    ("powerpc64le-linux-gnu", "ppc64el"),
    ("riscv64-linux-gnu", "riscv64"),
    ("s390x-linux-gnu", "s390x"),
    ("x86_64-linux-gnu", "amd64"),
];

/// What a check of one target found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Health {
    /// Why the target cannot be served, and the cure.
    pub problem: Option<String>,
    /// The versions of the compiler and the emulator, as far as they could be told.
    pub fingerprint: String,
}

/// Changes when one of a target's programs is installed, removed or replaced. It starts no process.
pub fn installed(target: &Target) -> Vec<Option<(u64, i64, i64)>> {
    let path = target.env.get("PATH").cloned().unwrap_or_else(worker_path);
    let identify = |line: &str| {
        let file = find_program(program_of(line), &path)?.metadata().ok()?;
        Some((file.ino(), file.ctime(), file.ctime_nsec()))
    };
    [&*target.cc, &target.cxx, &target.emulator, "bwrap", "git"].map(identify).into()
}

pub struct Check<'a> {
    pub wanted: &'a WantedTarget,
    /// Most projects in C never call `$CXX`, so it is demanded only once a build has missed it.
    pub needs_cxx: bool,
    pub hidden: &'a [PathBuf],
    pub abort: &'a CancellationToken,
}

impl Check<'_> {
    /// Works in a new folder under `scratch`. It fails only if it is aborted.
    pub fn run(&self, scratch: &Path) -> Result<Health> {
        let mut fingerprint = String::new();
        match self.prove(scratch, &mut fingerprint) {
            Ok(()) => Ok(Health { problem: None, fingerprint }),
            Err(Stop::Aborted) => Err(Stop::Aborted),
            Err(problem) => Ok(Health { problem: Some(problem.to_string()), fingerprint }),
        }
    }

    fn prove(&self, scratch: &Path, fingerprint: &mut String) -> Result<()> {
        let WantedTarget { target, readable, sandbox, .. } = self.wanted;
        let folder = fs::create_dir_all(scratch).and_then(|()| tempfile::tempdir_in(scratch));
        let folder = folder.or_infra(format_args!("write to {}", scratch.display()))?;
        let tree = Tree::at(folder.path().join("tree"));
        tree.wipe()?;
        let shell = Shell::new(&tree, target, readable, self.hidden, 1);

        if find_program("git", &worker_path()).is_none() {
            return Err(Stop::Infra("git is not installed; install the package git".to_owned()));
        }
        if *sandbox && find_program("bwrap", &worker_path()).is_none() {
            return Err(no_sandbox("bwrap is not installed; install the package bubblewrap"));
        }
        *fingerprint = self.versions(&shell)?;
        let cxx = self.needs_cxx.then_some(&target.cxx);
        if let Some(check) = &target.check {
            self.require(&shell, cxx)?;
            return self.succeed(&shell, check, |why| format!("the target's `check` command failed: {why}"));
        }
        self.require(&shell, [&target.cc, &target.emulator].into_iter().chain(cxx))?;
        fs::write(tree.source().join("check.c"), PROGRAM).or_infra("write a program")?;
        let cure = libc_package(&target.cc).map(|it| format!("; is the package {it} installed?")).unwrap_or_default();
        self.succeed(&shell, "$CC $CFLAGS -o check check.c", |why| {
            format!("`{}` cannot build a tiny program: {why}{cure}", target.cc)
        })?;
        let runner = if target.emulator.is_empty() { "this machine" } else { &format!("`{}`", target.emulator) };
        let script =
            r#"said=$($EMULATOR ./check) || exit; case $said in *42*) ;; *) echo "wrong output"; exit 1; esac"#;
        self.succeed(&shell, script, |why| {
            format!("{runner} cannot run a tiny program: {why}; check the target's `emulator`")
        })
    }

    /// This is the first command in the sandbox, so it also shows whether there can be one.
    fn versions(&self, shell: &Shell) -> Result<String> {
        let emulator = program_of(&self.wanted.target.emulator);
        // An unknown wrapper might take `--version` for a program to run.
        let is_qemu = emulator.rsplit('/').next().is_some_and(|name| name.starts_with("qemu-"));
        let script = format!(
            r#"first() {{ "$@" --version 2>/dev/null | {{ read -r line; echo "$line"; }}; }}; first $CC; {}"#,
            if is_qemu { "set -- $EMULATOR; first $1" } else { r#"echo "$EMULATOR""# }
        );
        let finished = self.execute(shell, &script)?;
        if !finished.ok() && self.wanted.sandbox {
            let why = finished.why();
            return Err(no_sandbox(&format!("{why}; allow this user or container to create user namespaces")));
        }
        let versions: Vec<&str> = finished.last_words.lines().filter(|line| !line.is_empty()).collect();
        Ok(one_line(&truncate(&versions.join("; "), MAX_FINGERPRINT_CHARS)))
    }

    /// Names every missing program at once, so that one visit to the package manager is enough.
    fn require<'a>(&self, shell: &Shell, command_lines: impl IntoIterator<Item = &'a String>) -> Result<()> {
        let problem = |program: &str| match shell.find(program).and_then(|path| path.canonicalize().ok()) {
            None => Some(match package(program) {
                Some(package) => format!("{program} is not installed; install the package {package}"),
                None => format!("{program} was not found; install it, or set a `check` if the build provides it"),
            }),
            Some(path) if self.wanted.sandbox && !shell.sandbox.shows(&path) => {
                Some(format!("the sandbox does not show {}; add its folder to `read` in [sandbox]", path.display()))
            }
            Some(_) => None,
        };
        let programs = command_lines.into_iter().map(|line| program_of(line)).filter(|program| !program.is_empty());
        let problems: Vec<String> = programs.filter_map(problem).collect();
        if problems.is_empty() { Ok(()) } else { Err(Stop::Infra(problems.join("; "))) }
    }

    fn succeed(&self, shell: &Shell, script: &str, problem: impl FnOnce(String) -> String) -> Result<()> {
        let finished = self.execute(shell, script)?;
        if finished.ok() { Ok(()) } else { Err(Stop::Infra(problem(finished.why()))) }
    }

    fn execute(&self, shell: &Shell, script: &str) -> Result<Finished> {
        let WantedTarget { target, sandbox, .. } = self.wanted;
        let timeout = Interval(TIMEOUT.mul_f64(target.timeout_scale.clamp(1.0, 100.0)));
        let step = Step {
            run: script.to_owned(),
            timeout,
            silence: timeout,
            sandbox: *sandbox,
            // The emulator may be a wrapper that reaches a board.
            network: true,
            env: BTreeMap::new(),
        };
        let command = shell.command(&step, script, &Variables::new());
        process::run(command, Output::Pipe, (&step).into(), self.abort, &mut |_| {})
    }
}

fn no_sandbox(why: &str) -> Stop {
    Stop::Infra(format!("the sandbox cannot start: {why}, or set `enabled = false` in [sandbox]"))
}

/// The Debian package that holds a program.
fn package(program: &str) -> Option<String> {
    match program.rsplit_once('-') {
        _ if program.contains('/') => None,
        _ if program.starts_with("qemu-") => Some("qemu-user".to_owned()),
        Some((triple, tool @ ("gcc" | "g++"))) => Some(format!("{tool}-{}", triple.replace('_', "-"))),
        None if matches!(program, "cc" | "gcc") => Some("gcc".to_owned()),
        None if matches!(program, "c++" | "g++") => Some("g++".to_owned()),
        None if matches!(program, "clang" | "clang++") => Some("clang".to_owned()),
        _ => None,
    }
}

fn libc_package(compiler: &str) -> Option<String> {
    let triple = program_of(compiler).strip_suffix("-gcc")?;
    let (_, architecture) = DEBIAN_ARCHITECTURES.iter().find(|(known, _)| *known == triple)?;
    Some(format!("libc6-dev-{architecture}-cross"))
}

#[cfg(test)]
mod tests {
    use portbot_model::config::BUILT_IN_TARGETS;

    use super::*;

    #[test]
    fn every_part_of_a_built_in_target_has_a_package() {
        for target in BUILT_IN_TARGETS.iter().map(|name| Target::built_in(name).unwrap()) {
            assert_eq!(package(program_of(&target.emulator)).unwrap(), "qemu-user");
            assert!(package(&target.cc).is_some() && libc_package(&target.cc).is_some(), "{}", target.name);
        }
        assert_eq!(package("x86_64-linux-gnu-g++").unwrap(), "g++-x86-64-linux-gnu");
    }
}
