//! Watching a job that takes long, stopping it, and reading its log afterwards.

use portbot_testkit::{Repository, eventually_blocking};

use crate::user::{User, printed};

fn configure(user: &User, suite: &str) {
    Repository::init(&user.path("upstream")).commit("Begin", &[]);
    let project = "[project]\nname = 'jit'\nrepo = 'upstream'\n[targets.host]\nemulator = 'none'\ncheck = 'true'\n";
    user.write("portbot.toml", format!("{project}[[tests]]\nname = 'unit'\n{suite}"));
}

#[test]
fn a_running_job_shows_its_test_and_dies_when_it_is_cancelled() {
    let list = "list = 'echo fails; echo hangs'\nrun = 'test $TEST = hangs && sleep 86400'";
    let runner = "run = 'echo 1..2; echo ok 1 first; sleep 86400'";
    for (suite, words) in [
        (list, ["unit/hangs", "1 of 2 done, 1 failed", "until the test's timeout"]),
        (runner, ["after unit/first", "1 done", "until the step's timeout"]),
    ] {
        let user = User::new();
        configure(&user, suite);
        let _server = user.serve(&["serve", "--listen", "127.0.0.1:0", "--workers", "1"]);
        eventually_blocking("the job is queued", || user.json(&["job", "list"]).pop());
        let is_sleeping = || user.processes().iter().any(|line| line.starts_with("sleep 86400"));
        eventually_blocking("the test is shown", || {
            let shown = user.run(&["job", "show", "1"]);
            (is_sleeping() && words.iter().all(|word| shown.contains(word))).then_some(())
        });
        assert!(user.run(&["job", "cancel", "1"]).ends_with("is cancelled.\n"));
        eventually_blocking("the test is gone", || (!is_sleeping()).then_some(()));
    }
}

#[test]
fn the_log_of_a_run_is_read_with_no_server() {
    let user = User::new();
    configure(&user, "list = 'echo a; echo b'\nrun = 'echo \"output of $TEST\"; test $TEST = a'");
    let said = printed(&user.command(&["run", "--data", "kept"]).output().unwrap(), 1);
    assert!(said.contains("portbot job log 1 --data kept"), "{said}");
    assert!(user.run(&["job", "log", "1", "--data", "kept", "--follow"]).ends_with("--- fail\n"));
    assert_eq!(user.run(&["job", "log", "1", "--data", "kept", "--test", "unit/b"]).trim(), "output of b");
    assert!(user.stderr_of(&["job", "log", "2", "--data", "kept"], 2).contains("has no job 2"));
}
