//! A worker that would fail every job, and so would fail fastest, beside one that is sound.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use portbot_testkit::{Repository, eventually_blocking};
use serde_json::Value;

use crate::machine::Disk;
use crate::user::{Running, User};

const COMMITS: usize = 4;

/// Each job waits in its build until the file `gate/open` is there.
fn serve(user: &User) -> Running {
    let upstream = Repository::init(&user.path("upstream"));
    (0..COMMITS).for_each(|_| _ = upstream.append("Change", "frames.c", "int marker;"));
    for folder in ["gate", "tools/sound", "tools/unfit"] {
        fs::create_dir_all(user.path(folder)).unwrap();
    }
    for emulator in ["tools/sound/emulate", "tools/unfit/emulate"] {
        user.write(emulator, "#!/bin/sh\nexec \"$@\"\n");
        fs::set_permissions(user.path(emulator), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let gate = user.path("gate");
    let tools = user.path("tools");
    let config = format!(
        r#"project = {{ name = "jit", repo = "upstream", start = "r1" }}
        sandbox.read = [{gate:?}, {tools:?}]
        targets.host = {{ emulator = "emulate", check = "$EMULATOR true" }}
        build.run = 'echo waiting; until [ -e {gate:?}/open ]; do sleep 0.1; done; head -c 100000 /dev/zero >program'
        tests = [{{ name = "unit", format = "exit", run = "$EMULATOR test -s program" }}]"#
    );
    user.write("portbot.toml", config);
    let server = user.serve(&["serve", "--listen", "127.0.0.1:0"]);
    user.await_history();
    server
}

fn worker(user: &User, name: &str) -> std::process::Command {
    let mut command = user.command(&["worker", "--name", name, "--folder", name, "--min-free", "1"]);
    command.env("PATH", format!("{}/{name}:{}", user.path("tools").display(), std::env::var("PATH").unwrap()));
    command
}

/// Breaks the unfit worker in the middle of its first job, and checks what comes of that.
fn is_set_aside(user: &User, unfit: &mut std::process::Command, breakage: impl FnOnce(), reason: &str) {
    let _unfit = Running::start(unfit);
    let job = eventually_blocking("its build runs", || {
        let job = user.json(&["job", "list", "--state", "running"]).pop()?["id"].to_string();
        user.run(&["job", "log", &job]).contains("\nwaiting").then_some(job)
    });
    breakage();
    user.write("gate/open", "");
    eventually_blocking("it is set aside", || user.run(&["workers", "--json"]).contains(reason).then_some(()));
    assert!(user.run(&["workers"]).contains(reason));

    let _sound = Running::start(&mut worker(user, "sound"));
    let jobs = eventually_blocking("every job is done", || {
        Some(user.json(&["job", "list"])).filter(|jobs| jobs.iter().all(|job| job["state"] == "done"))
    });
    assert_eq!(Vec::from_iter(jobs.iter().map(|job| &job["run"]["status"])), ["pass"; COMMITS]);
    let attempts = |job: &str| -> Vec<String> {
        let describe = |attempt: &Value| format!("{} {}", attempt["worker"], attempt["ending"]).replace('"', "");
        user.json(&["job", "show", job])[0]["attempts"].as_array().unwrap().iter().map(describe).collect()
    };
    for other in jobs.iter().map(|job| job["id"].to_string()).filter(|id| *id != job) {
        assert_eq!(attempts(&other), ["sound finished"]);
    }
    assert_eq!(attempts(&job), ["unfit infra", "sound finished"]);
    for nothing in [&["regressions", "--all"][..], &["regressions", "--flaky"], &["task", "list", "--state", "all"]] {
        assert_eq!(user.run(&[nothing, &["--json"]].concat()), "");
    }
}

#[test]
fn a_worker_with_a_full_disk_is_set_aside_and_its_job_finishes_elsewhere() {
    let user = User::new();
    let _server = serve(&user);
    let disk = Disk::mount(&user.path("unfit"), 8);
    is_set_aside(&user, &mut disk.enter(&worker(&user, "unfit")), || disk.fill(), "the disk is full");
}

#[test]
fn a_worker_without_its_emulator_is_set_aside_and_its_job_finishes_elsewhere() {
    let user = User::new();
    let _server = serve(&user);
    let uninstall = || fs::remove_file(user.path("tools/unfit/emulate")).unwrap();
    is_set_aside(&user, &mut worker(&user, "unfit"), uninstall, "emulate: not found");
}
