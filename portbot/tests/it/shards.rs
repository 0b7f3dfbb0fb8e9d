//! Real workers share a suite.

use portbot_testkit::{Repository, eventually_blocking};
use rustix::process::Signal;
use serde_json::Value;

use crate::user::{Running, User, json_lines, printed};

/// The build leaves an absolute path, as CMake does.
const PROJECT: &str = r#"
[project]
name = "jit"
repo = "upstream"
[targets.host]
emulator = "none"
check = "true"
[build]
run = 'echo "echo output of \$TEST" >tool; ln -s "$PWD/tool" link'
[[tests]]
name = "unit"
shards = 2
"#;

fn configure(user: &User, suite: &str) {
    Repository::init(&user.path("upstream")).commit("Begin", &[]);
    user.write("portbot.toml", format!("{PROJECT}{suite}"));
}

/// A server with two workers, on a suite whose tests each wait for a file of their name. `a` is the first shard's.
fn start(user: &User, list: &str) -> (Running, [Running; 2]) {
    start_with(user, list, "")
}

fn start_with(user: &User, list: &str, tables: &str) -> (Running, [Running; 2]) {
    let gates = user.path("gates");
    std::fs::create_dir(&gates).unwrap();
    let gates = gates.display();
    let run = format!("until test -e {gates}/$TEST; do sleep 0.05; done; sh link && test $TEST = a");
    configure(user, &format!("list = '{list}'\nrun = '{run}'\n[sandbox]\nread = ['{gates}']\n{tables}"));
    let server = user.serve(&["serve", "--listen", "127.0.0.1:0"]);
    let workers = [("first", 1), ("second", 2)].map(|(name, job)| {
        let worker = user.start(&["worker", "--name", name, "--folder", name]);
        await_state(user, job, "running");
        worker
    });
    (server, workers)
}

fn await_state(user: &User, id: i64, state: &str) {
    let has_state = |job: &Value| job["id"] == id && job["state"] == state;
    eventually_blocking(state, || user.json(&["job", "list"]).iter().any(has_state).then_some(()));
}

/// Lets the job finish. Returns its tests' outcomes, and its log.
fn finish(user: &User) -> (Vec<String>, String) {
    ["gates/a", "gates/b"].iter().for_each(|gate| user.write(gate, ""));
    await_state(user, 1, "done");
    let job = user.json(&["job", "show", "1", "--all"]).remove(0);
    let outcome = |test: &Value| format!("{} {}", test["name"], test["outcome"]).replace('"', "");
    (job["tests"].as_array().unwrap().iter().map(outcome).collect(), user.run(&["job", "log", "1"]))
}

#[test]
fn two_workers_give_one_run_from_one_build() {
    let user = User::new();
    let _running = start(&user, "echo a; echo b");
    user.write("gates/b", "");
    await_state(&user, 2, "done");
    let (outcomes, log) = finish(&user);
    assert_eq!(outcomes, ["b fail", "a pass"]);
    assert!(log.contains("shard 2, as second ran it in job 2") && log.matches("--- build: ").count() == 1, "{log}");
    assert_eq!(user.run(&["job", "log", "1", "--test", "unit/b"]).trim(), "output of b");
}

#[test]
fn a_failure_on_a_worker_without_the_downloads_is_not_believed() {
    let user = User::new();
    let _running = start_with(&user, "echo a; echo b", "[prepare]\nrun = 'touch $DOWNLOADS/data'");
    user.write("gates/b", "");
    await_state(&user, 2, "done");
    let (outcomes, log) = finish(&user);
    assert_eq!(outcomes, ["b fail", "a pass"]);
    assert!(log.contains("for want of $DOWNLOADS") && !log.contains("as second ran it"), "{log}");
}

#[test]
fn the_shard_of_a_worker_that_stops_is_run_by_the_one_that_built() {
    let user = User::new();
    let (_server, [_first, second]) = start(&user, "echo a; echo b");
    second.end(Signal::INT);
    let (outcomes, log) = finish(&user);
    assert_eq!(outcomes, ["b fail", "a pass"]);
    assert!(log.contains("no other worker has run shard 2"), "{log}");
}

#[test]
fn a_shard_that_saw_another_list_is_not_believed() {
    let user = User::new();
    let _running = start(&user, "echo a; grep -q second/projects /proc/self/mountinfo || echo b");
    await_state(&user, 2, "done");
    let (outcomes, log) = finish(&user);
    assert_eq!(outcomes, ["b fail", "a pass"]);
    assert!(log.contains("second did not run the tests of shard 2"), "{log}");
}

#[test]
fn one_slot_runs_every_shard_and_a_list_that_changes_meanwhile_never_passes() {
    let run = |suite: &str| {
        let user = User::new();
        configure(&user, suite);
        json_lines(&printed(&user.command(&["run", "--workers", "1", "--json"]).output().unwrap(), 1)).remove(0)
    };
    let own_runner = run("run = 'echo 1..1; echo not ok 1 $SHARD-of-$SHARDS'");
    assert_eq!([0, 1].map(|index| &own_runner["tests"][index]["test"]), ["unit/1-of-2", "unit/2-of-2"]);
    assert_eq!(run("list = 'echo a; test -e ran || echo b'\nrun = 'touch ran'")["status"], "incomplete");
}
