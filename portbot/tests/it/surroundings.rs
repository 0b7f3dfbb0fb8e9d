//! A result is the commit's: not that of how the worker was started, of its sandbox or of its disk.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use portbot_testkit::Repository;
use serde_json::Value;

use crate::machine::Disk;
use crate::user::{User, json_lines, printed};

fn with_test(script: &str) -> User {
    let user = User::new();
    Repository::init(&user.path("upstream")).commit("Begin", &[("test.sh", script)]);
    let config = "project = { name = 'jit', repo = 'upstream' }\ntargets.host = { cc = 'cc', check = 'true' }
        tests = [{ name = 'unit', format = 'tap', run = 'echo 1..1; sh test.sh' }]";
    user.write("portbot.toml", config);
    user
}

fn result(command: &mut Command, code: i32) -> Value {
    json_lines(&printed(&command.output().unwrap(), code)).remove(0)
}

/// `portbot` with these arguments, as the last words of a shell's command.
fn after(user: &User, start: &str, arguments: &str) -> Command {
    let mut command = user.program("sh");
    command.args(["-c", &format!("{start} \"$0\" {arguments}"), env!("CARGO_BIN_EXE_portbot")]);
    command
}

#[test]
fn a_step_inherits_nothing_of_how_the_worker_was_started() {
    let state = "grep -e SigIgn -e SigBlk /proc/self/status; umask; ulimit -s; ulimit -n; ulimit -f
        cat /proc/self/personality; ls /proc/self/fd; stat -c %a . test.sh";
    let user = with_test(&format!("echo not ok 1 $({state})"));
    let odd = "umask 077; ulimit -S -s 4000; ulimit -S -n 300; ulimit -S -f 900000; exec 7</dev/null
        exec setarch -R env --ignore-signal=INT,QUIT,HUP,USR1,CHLD --block-signal=USR2,ALRM";
    let [plain, odd] = ["exec", odd].map(|start| result(&mut after(&user, start, "run --json"), 1)["tests"].clone());
    assert!(plain == odd && plain.to_string().contains("SigIgn: 0000000000000000 0022 8192"), "{plain}\n{odd}");
}

/// Runs `portbot run` where `bwrap` is this script.
fn with_bwrap(user: &User, script: &str) -> Value {
    std::fs::create_dir_all(user.path("bin")).unwrap();
    user.write("bin/bwrap", format!("#!/bin/sh\n{script}\nPATH=${{PATH#*:}} exec bwrap \"$@\"\n"));
    std::fs::set_permissions(user.path("bin/bwrap"), PermissionsExt::from_mode(0o755)).unwrap();
    result(&mut after(user, "PATH=$HOME/bin:$PATH exec", "run --json"), 1)
}

#[test]
fn a_sandbox_that_cannot_start_is_infra_with_its_cure() {
    let user = with_test("echo ok 1");
    let refusals = [
        ("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", "/etc/apparmor.d/bwrap"),
        (
            "case $* in *--share-net*) ;; *) echo 'bwrap: No space left on device' >&2; exit 1; esac",
            "network namespaces",
        ),
    ];
    for (script, cure) in refusals {
        let line = with_bwrap(&user, script);
        assert!(line["status"] == "infra" && line["reason"].as_str().unwrap().contains(cure), "{line}");
    }
}

#[test]
fn a_test_that_only_speaks_like_a_broken_machine_fails() {
    let user = with_test("echo not ok 1; echo 'bwrap: No space left on device; Disk quota exceeded' >&2; exit 1");
    assert_eq!(result(&mut user.command(&["run", "--json"]), 1)["status"], "fail");
}

#[test]
fn a_disk_that_fills_during_a_test_is_infra_though_the_test_tidies_up() {
    let user = with_test("head -c 9M /dev/zero >scratch && echo ok 1 || echo not ok 1; rm scratch");
    let _server = user.serve(&["serve", "--listen", "127.0.0.1:0"]);
    user.await_history();
    let disk = Disk::mount(&user.path("disk"), 8);
    printed(
        &disk.enter(&user.command(&["worker", "--once", "--folder", "disk", "--min-free", "1"])).output().unwrap(),
        0,
    );
    let attempt = &user.json(&["job", "show", "1"])[0]["attempts"][0];
    assert!(attempt["ending"] == "infra" && attempt.to_string().contains("the disk is full"), "{attempt}");
}
