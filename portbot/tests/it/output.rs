//! What commands print for people. To accept a change, run the tests with `INSTA_UPDATE=always` and review the diff.

use insta::assert_snapshot;
use portbot_testkit::{Repository, eventually_blocking};

use crate::user::{Running, User};

const PROJECT: &str = "[project]\nname = 'jit'\nrepo = 'upstream'\n";
const PORTS: &str = "[ports.ia32]\nfiles = ['ia32/**']\n[ports.x87]\nfiles = ['x87/**']\nfollows = ['ia32']\n";

/// x87 has ported one change to ia32, and owes two. With `first_position`, the messages record positions.
fn ports(first_position: Option<u32>) -> User {
    let user = User::new();
    let upstream = Repository::init(&user.path("upstream"));
    let message = |title: &str, index: u32| match first_position {
        Some(first) => format!("{title}\n\nCr-Commit-Position: refs/heads/main@{{#{}}}", first + index),
        None => title.to_owned(),
    };
    upstream.commit(&message("Begin", 0), &[("ia32/frames.c", "int size;\n"), ("x87/frames.c", "int size;\n")]);
    let origin = upstream.append(&message("Mark frames", 1), "ia32/frames.c", "int marker = 1;");
    upstream.append(&message(&format!("X87: Mark frames\n\nPort {origin}"), 2), "x87/frames.c", "int marker = 1;");
    upstream.append(&message("Count slots", 3), "ia32/frames.c", "int slots = 4;");
    upstream.append(&message("Align slots", 4), "ia32/frames.c", "int alignment = 16;");
    user.write("portbot.toml", format!("{PROJECT}{PORTS}[drafts]\nenabled = false\n"));
    user
}

fn serve(user: &User, options: &[&str]) -> Running {
    let server = user.serve(&[&["serve", "--listen", "127.0.0.1:0"], options].concat());
    user.await_history();
    server
}

#[test]
fn scan_with_positions() {
    assert_snapshot!(ports(Some(34570)).transcript(&["scan", "scan --port x87", "scan --problems"]));
}

#[test]
fn scan_without_positions() {
    assert_snapshot!(ports(None).transcript(&["scan", "scan --port x87", "scan --state ported"]));
}

#[test]
fn parity() {
    let user = User::new();
    let upstream = Repository::init(&user.path("upstream"));
    let function = |name: &str, body: &str| format!("void {name}(void) {{\n  {body}();\n}}\n");
    let common = function("enter", "put");
    upstream.commit("Begin", &[("ia32/emit.c", &common), ("x87/emit.c", &(function("swap", "NYI") + &common))]);
    upstream.append("Swap bytes", "ia32/emit.c", &function("swap", "put"));
    upstream.append("Rotate", "ia32/emit.c", &function("rotate", "put"));
    user.write("portbot.toml", format!("{PROJECT}{PORTS}[drafts]\nenabled = false\n"));
    let alone = user.transcript(&[
        "parity --port x87",
        "parity --port x87 --state stub --json",
        "parity --port x87 --rev main~2",
        "parity --port x88",
        "parity --port x87 --file rotat",
    ]);
    let _server = serve(&user, &[]);
    assert_snapshot!(alone + &user.transcript(&["parity --port x87 --file rotate"]));
}

#[test]
fn bad_input() {
    assert_snapshot!(ports(None).transcript(&[
        "init",
        "scan --rev nowhere",
        "scan --port x88",
        "scan --repo file:///nowhere",
        "scan --config missing.toml",
        "draft r99",
        "draft nothing",
        "draft HEAD --onto nowhere",
        "status",
    ]));
}

#[test]
fn tasks() {
    let user = ports(Some(34570));
    let _server = serve(&user, &[]);
    assert_snapshot!(user.transcript(&[
        "status",
        "console",
        "task list --state all",
        "next --port x87 --claim",
        "task list",
        "task waive r34574 --reason SSE",
        "task show r34571",
        "search slots",
        "problems",
        "workers",
    ]));
}

#[test]
fn uploaded_results() {
    let user = ports(Some(34570));
    user.write("portbot.toml", format!("{PROJECT}[targets.ia32]\n[targets.x87]\n"));
    user.write("good.tap", "1..2\nok - add\nok - divide\n");
    user.write("bad.tap", "1..2\nok - add\nnot ok - divide\n");
    let _server = serve(&user, &[]);
    let uploads = user.transcript(&[
        "results parse bad.tap",
        "results upload --commit r34571 --target x87 unit=good.tap",
        "results upload --commit r34574 --target ia32 unit=good.tap",
        "results upload --commit r34574 --target x87 unit=bad.tap",
    ]);
    let task = eventually_blocking("the regression has a task", || user.json(&["regressions"]).pop()?["task"].as_i64());
    let reads = user.transcript(&[
        "console",
        "regressions",
        &format!("regressions {task}"),
        "job list",
        "job show 3",
        "test list",
        "test history divide",
    ]);
    assert_snapshot!(uploads + &reads);
}

#[test]
fn a_try_that_passes_with_an_old_failure() {
    let user = ports(Some(34570));
    let suite = "[[tests]]\nname = 'unit'\nrun = 'echo 1..2; echo ok - add; echo not ok - divide'\n";
    user.write("portbot.toml", format!("{PROJECT}[targets.host]\ncc = 'cc'\ncheck = 'true'\n{suite}"));
    user.write("note.patch", "--- /dev/null\n+++ b/NOTES\n@@ -0,0 +1 @@\n+A note\n");
    let _server = serve(&user, &["--workers", "1"]);
    let job = user.json(&["try", "note.patch"])[0]["targets"][0]["job"].to_string();
    // Jobs that confirm the old failure may come first.
    assert_snapshot!(user.transcript(&["try --follow 1"]).replace(&format!("ob {job}"), "ob N"));
    assert!(user.run(&["job", "show", &job]).contains("The try still passes if"));
}
