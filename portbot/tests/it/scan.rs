//! `portbot init` and `portbot scan`, on real repositories.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

fn run(folder: &Path, program: &str, args: &str) -> Output {
    let mut command = Command::new(program);
    command.args(args.split(' ')).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap()
}

fn portbot(folder: &Path, args: &str) -> Output {
    run(folder, env!("CARGO_BIN_EXE_portbot"), args)
}

fn git(folder: &Path, args: &str) {
    let output = run(folder, "git", &format!("-c user.name=maintainer -c user.email=maintainer@example.org {args}"));
    assert!(output.status.success(), "{output:?}");
}

fn commit(folder: &Path, backend: &str, call: &str) {
    fs::write(folder.join(format!("emit_{backend}.c")), format!("void emit(void) {{\n  {call}();\n}}\n")).unwrap();
    git(folder, "add --all");
    git(folder, &format!("commit --message {call}"));
}

fn open_positions(folder: &Path) -> Vec<Value> {
    let output = portbot(folder, "scan --port x87 --state open --json");
    assert!(output.status.success(), "{output:?}");
    let entries = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    entries.map(|entry| entry.unwrap()["position"].clone()).collect()
}

#[test]
fn init_writes_a_configuration_that_scan_reads_and_never_overwrites_it() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    git(folder, "init");
    commit(folder, "ia32", "start");
    commit(folder, "x87", "start");
    commit(folder, "ia32", "mark");
    assert!(portbot(folder, "init").status.success());
    let written = fs::read_to_string(folder.join("portbot.toml")).unwrap();
    assert!(written.contains("#   r3 mark\n[ports.x87]"), "{written}");
    assert_eq!(open_positions(folder), [3]);

    let refusals = [
        ("init", "exists already"),
        ("scan --rev nowhere", "names no commit"),
        ("scan --port x88", "did you mean `x87`"),
        ("scan --repo file:///nowhere", "not a local repository"),
    ];
    for (args, cause) in refusals {
        let output = portbot(folder, args);
        assert_eq!(output.status.code(), Some(2), "{args}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}

#[test]
fn a_port_in_another_repository_owes_what_upstream_did_since() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    git(folder, "init --initial-branch=main upstream");
    commit(&folder.join("upstream"), "ia32", "start");
    git(folder, "clone upstream fork");
    commit(&folder.join("fork"), "x87", "start");
    commit(&folder.join("upstream"), "ia32", "mark");
    let config = "[project]\nname = 'jit'\nrepo = 'upstream'\n[ports.ia32]\nfiles = ['*_ia32.c']\n\
                  [ports.x87]\nfiles = ['*_x87.c']\nfollows = ['ia32']\nrepo = 'fork'\n";
    fs::write(folder.join("portbot.toml"), config).unwrap();
    assert_eq!(open_positions(folder), [2]);
    git(&folder.join("fork"), "pull --no-rebase --no-edit");
    assert_eq!(open_positions(folder), [2]);
}
