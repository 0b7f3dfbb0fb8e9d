//! `portbot draft` on the demo's history.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// The demo upstream, and a clone of it to work in.
struct Demo(TempDir);

impl Demo {
    fn new() -> Self {
        let demo = Self(TempDir::new().unwrap());
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../demo/make-upstream");
        assert!(Command::new(script).arg(demo.0.path()).output().unwrap().status.success());
        std::fs::create_dir(demo.clone_path()).unwrap();
        demo.git(&["clone", "--quiet", "../upstream", "."]);
        demo.git(&["config", "user.name", "x87 maintainer"]);
        demo.git(&["config", "user.email", "x87@example.org"]);
        demo
    }

    fn clone_path(&self) -> PathBuf {
        self.0.path().join("clone")
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.clone_path()).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command
    }

    fn git(&self, args: &[&str]) -> String {
        let output = self.command("git").args(args).output().unwrap();
        assert!(output.status.success(), "git {args:?}: {}", stderr(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    fn draft(&self, args: &[&str]) -> Output {
        let mut command = self.command(env!("CARGO_BIN_EXE_portbot"));
        command.args(["draft", "--config", "../portbot.toml"]).args(args).output().unwrap()
    }

    fn am(&self, output: &Output) {
        std::fs::write(self.0.path().join("draft.patch"), &output.stdout).unwrap();
        self.git(&["am", "../draft.patch"]);
    }
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
fn a_mechanical_port_is_complete_and_leaves_nothing_owed() {
    let demo = Demo::new();
    let output = demo.draft(&["r34584", "--port", "x87"]);
    assert_eq!(output.status.code(), Some(0), "{}", stderr(&output));
    assert_eq!(demo.draft(&["--all", "--port", "x87"]).stdout, output.stdout);
    demo.am(&output);
    let commit = demo.git(&["show"]);
    assert!(commit.contains("X87: [compiler] Keep the sign") && commit.contains("// sar eax, cl"), "{commit}");

    let output = demo.draft(&["--all", "--port", "x87"]);
    assert_eq!((output.status.code(), stderr(&output).as_str()), (Some(0), "x87 owes nothing\n"));
    assert!(stderr(&demo.draft(&["r34584", "--port", "X87"])).contains("already in the port"));
}

#[test]
fn machine_code_for_another_cpu_is_left_to_a_person() {
    let demo = Demo::new();
    let output = demo.draft(&["r34571", "--port", "ppc64"]);
    assert_eq!(output.status.code(), Some(1));
    let json: Value = serde_json::from_slice(&demo.draft(&["r34571", "--port", "ppc64", "--json"]).stdout).unwrap();
    assert_eq!((&json["complete"], json["patch"].as_str().unwrap().as_bytes()), (&false.into(), &output.stdout[..]));
    demo.am(&output);
    let (file, line) = (json["places"][0]["file"].as_str().unwrap(), &json["places"][0]["line"]);
    assert!(stderr(&output).contains(&format!("{file}:{line}: ")));
    assert!(demo.git(&["grep", "--line-number", "^<<<<<<< portbot:"]).contains(&format!("{file}:{line}:")));
}

#[test]
fn apply_makes_a_branch_and_leaves_uncommitted_work_alone() {
    let demo = Demo::new();
    let file = demo.clone_path().join("src/x87/codegen-x87.c");
    std::fs::write(&file, "staged\n").unwrap();
    demo.git(&["add", "--all"]);
    std::fs::write(&file, "unsaved\n").unwrap();
    let state = || [demo.git(&["status", "--short", "--branch"]), demo.git(&["diff"]), demo.git(&["diff", "--cached"])];
    let before = state();

    let output = demo.draft(&["HEAD", "--port", "x87", "--apply", "--branch", "shifts"]);
    assert!(output.status.success() && output.stdout.is_empty(), "{}", stderr(&output));
    assert_eq!(state(), before);
    let log = demo.git(&["log", "--format=%an: %s", "main..shifts"]);
    assert_eq!(log, "x87 maintainer: X87: [compiler] Keep the sign in right shifts.\n");
}

#[test]
fn outside_a_checkout_it_reads_the_projects_repository_but_will_not_write_there() {
    let demo = Demo::new();
    let beside_the_configuration = |extra: &[&str]| {
        let mut command = demo.command(env!("CARGO_BIN_EXE_portbot"));
        command.current_dir(demo.0.path()).args(["draft", "r34584", "--port", "x87"]).args(extra).output().unwrap()
    };
    assert_eq!(beside_the_configuration(&[]).stdout, demo.draft(&["HEAD", "--port", "x87"]).stdout);
    let refused = beside_the_configuration(&["--apply"]);
    assert!(refused.status.code() == Some(2) && stderr(&refused).contains("give --repo"));
}

#[test]
fn bad_input_is_named() {
    let demo = Demo::new();
    for (args, cause) in [
        (&["r1", "--port", "x87"][..], "position r1"),
        (&["nothing", "--port", "x87"], "`nothing` names no commit"),
        (&["HEAD", "--port", "x87", "--onto", "nowhere"], "`nowhere` names no commit"),
        (&["HEAD", "--port", "ppc"], "did you mean `ppc64`?"),
        (&["HEAD"], "--port"),
        (&["HEAD", "--port", "x87", "--apply", "--branch", "main"], "already exists"),
    ] {
        let output = demo.draft(args);
        assert!(output.status.code() == Some(2) && stderr(&output).contains(cause), "{args:?}: {}", stderr(&output));
    }
}
