//! What a tried patch can reach, with an admin's consent and without.

use std::net::TcpListener;

use base64::prelude::{BASE64_STANDARD, Engine};
use portbot_model::api::Lease;
use portbot_model::{Purpose, Status};

use crate::rig::{Ran, Rig};

/// Tries what `change` does to upstream's index.
fn try_change(rig: &Rig, steps: &str, allow_network: bool, change: impl Fn()) -> Ran {
    change();
    let patch = Some(BASE64_STANDARD.encode(rig.upstream.git(["diff", "--cached"]) + "\n"));
    rig.upstream.git(["reset", "--quiet", "--hard"]);
    rig.run(&Lease { purpose: Purpose::Try, patch, allow_network, ..rig.lease("host", steps) })
}

fn try_file(rig: &Rig, steps: &str, allow_network: bool, file: &str, text: &str) -> Ran {
    try_change(rig, steps, allow_network, || {
        rig.upstream.write(file, text);
        rig.upstream.git(["add", file]);
    })
}

fn assert_needs_consent(ran: &Ran, status: Status, cause: &str) {
    let reason = &ran.report.reason;
    assert!(ran.report.status == status && reason.contains(cause) && reason.contains("--allow-network"), "{reason}");
}

/// A port on loopback, and a command that succeeds if it can reach it.
fn service() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let command = format!("bash -c ': </dev/tcp/127.0.0.1/{}'", listener.local_addr().unwrap().port());
    (listener, command)
}

#[test]
fn no_step_has_the_network_once_the_patch_is_applied() {
    let (_service, connect) = service();
    let note = format!("echo $(cat word) $({connect} 2>/dev/null && echo online || echo offline) >> seen");
    let rig = Rig::new(&[("word", "old\n"), ("note.sh", &note)]);
    let steps = "[prepare]\nrun = 'sh note.sh'\n[build]\nrun = 'sh note.sh'\nnetwork = true\nsandbox = false
        [[tests]]\nname = 'unit'\nformat = 'exit'\nnetwork = true\nrun = 'sh note.sh; cat seen'";
    let seen = |allow_network| try_file(&rig, steps, allow_network, "word", "new\n").output("unit");
    assert_eq!(seen(false), format!("old online\n{}", "new offline\n".repeat(3)));
    assert_eq!(seen(true), "new online\n".repeat(3));
}

#[test]
fn a_patch_that_needs_new_dependencies_or_the_network_says_so() {
    let (_service, connect) = service();
    let fetch = format!("{connect} && cp wanted fetched");
    let files = [("fetch.sh", &*fetch), ("wanted", "one\n"), ("build.sh", "grep one fetched\n"), ("test.sh", "true\n")];
    let rig = Rig::new(&files);
    let steps = "[prepare]\nrun = 'sh fetch.sh'\n[build]\nrun = 'sh build.sh'
        [[tests]]\nname = 'unit'\nformat = 'exit'\nnetwork = true\nrun = 'sh test.sh'";
    let tried = |file, text| try_file(&rig, steps, false, file, text);
    assert_eq!(tried("test.sh", "cat fetched\n").output("unit"), "one\n");
    assert_needs_consent(&tried("wanted", "one two\n"), Status::Incomplete, "changes wanted");
    assert_needs_consent(&tried("build.sh", "grep two fetched\n"), Status::BuildError, "new dependencies");
    assert_needs_consent(&tried("test.sh", &connect), Status::Fail, "without the network");
    assert_eq!(try_file(&rig, steps, true, "wanted", "one two\n").report.status, Status::Pass);
}

#[test]
fn a_patch_moves_a_submodule_only_with_consent_and_removes_one_freely() {
    let rig = Rig::new(&[]);
    let library = rig.add_submodule("lib");
    let moved = library.commit("Change", &[("version", "two")]);
    let steps = "[[tests]]\nname = 'unit'\nformat = 'exit'\nrun = 'cat lib/version'";
    let pin = || _ = rig.upstream.git(["update-index", "--cacheinfo", &format!("160000,{moved},lib")]);
    assert_needs_consent(&try_change(&rig, steps, false, pin), Status::Incomplete, "moves the submodule lib");
    assert_eq!(try_change(&rig, steps, true, pin).output("unit"), "two");
    let elsewhere = "[submodule \"lib\"]\npath = lib\nurl = ../elsewhere\n";
    assert_needs_consent(&try_file(&rig, steps, false, ".gitmodules", elsewhere), Status::Incomplete, "submodule lib");
    let remove = || _ = rig.upstream.git(["rm", "--cached", "lib"]);
    assert_eq!(try_change(&rig, steps, false, remove).outcomes(), "unit fail");
}
