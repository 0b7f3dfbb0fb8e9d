//! Regressions with the real worker, through the commands that people use.

use portbot_testkit::{Repository, eventually_blocking};

use crate::user::{User, printed};

const CONFIG: &str = r#"
[project]
name = "jit"
repo = "upstream"
start = "r1"
[targets.host]
emulator = "none"
[build]
run = "make"
[[tests]]
name = "unit"
list = "echo sum"
run = "./sum"
"#;

#[test]
fn a_makefile_that_lacks_a_header_dependency_does_not_move_the_blame() {
    let user = User::new();
    let upstream = Repository::init(&user.path("upstream"));
    let program = "#include \"answer.h\"\nint main(void) { return ANSWER != 4; }\n";
    let makefile = "sum: sum.c\n\t$(CC) -o sum sum.c\n";
    upstream.commit("Begin", &[("Makefile", makefile), ("sum.c", program), ("answer.h", "#define ANSWER 4\n")]);
    user.write("portbot.toml", CONFIG);
    let _server = user.serve(&["serve", "--listen", "127.0.0.1:0", "--workers", "1"]);
    let tip_status = || {
        user.run(&["sync"]);
        eventually_blocking("the tip is built", || {
            user.json(&["console"])[0]["cells"][0]["status"].as_str().map(str::to_owned)
        })
    };
    assert_eq!(tip_status(), "pass");
    let culprit = upstream.commit("Change the header", &[("answer.h", "#define ANSWER 5\n")]);
    assert_eq!(tip_status(), "pass", "the binary is stale");
    upstream.append("Add a note", "NOTES", "nothing that is built");
    assert_eq!(tip_status(), "pass", "the binary is stale");
    let comment = upstream.append("Add a comment", "sum.c", "/* This makes it build again. */");
    assert_eq!(tip_status(), "fail");

    let found = user.await_regressions(1).remove(0);
    assert_eq!(found.culprit.unwrap().hash, culprit);
    assert_eq!(user.json(&["task", "list", "--state", "all"]).len(), 1);

    let task = found.task.unwrap().to_string();
    assert!(user.run(&["regressions", &task]).contains(&format!("It began with {}.", culprit.short())));
    printed(&user.command(&["retry", "r2", "--wait"]).output().unwrap(), 1);
    user.run(&["retry", "r1", "--test", "unit/sum", "--wait"]);
    assert_eq!(user.json(&["bisect", &task]).len(), 2);
    user.run(&["blame", &task, "r4"]);
    eventually_blocking("a person's blame overrules the search", || {
        user.run(&["regressions", &task]).contains(&format!("named {} as the culprit.", comment.short())).then_some(())
    });
    assert!(user.stderr_of(&["regressions", "99"], 2).contains("no regression `99`"));
}

#[test]
fn a_porter_finds_a_failure_in_the_morning_and_records_that_it_is_expected() {
    let user = User::new();
    let upstream = Repository::init(&user.path("upstream"));
    let runner = r#"for name in ${ONLY_TESTS:-add sum}; do
        if [ -e "broken-$name" ]; then echo "not ok - $name"; else echo "ok - $name"; fi; count=$((count + 1))
    done; echo "1..$count""#;
    upstream.commit("Begin", &[("run.sh", runner), ("vm/host.c", "")]);
    upstream.commit("Break sums", &[("broken-sum", "")]);
    let project = CONFIG.split("[build]").next().unwrap();
    let suite = "[[tests]]\nname = 'unit'\nrun = 'sh run.sh'\n[ports.host]\nfiles = ['vm/**']\nowners = ['admin']";
    user.write("portbot.toml", format!("{project}{suite}"));
    let _server = user.serve(&["serve", "--listen", "127.0.0.1:0", "--workers", "1"]);
    user.await_history();
    let task = user.await_regressions(1)[0].task.unwrap().to_string();
    let today = user.run(&["today"]);
    assert!(today.starts_with("For host.\n\nNew regressions\n") && today.contains("unit/sum fails on host"), "{today}");

    let expect = ["test", "expect", "sum", "--target", "host"];
    assert!(user.stderr_of(&expect, 2).contains("--reason"));
    let said = user.run(&[&expect[..], &["--reason", "It rounds twice."]].concat());
    assert_eq!(said, "On host, admin expects unit/sum to fail: It rounds twice.\n");
    assert!(user.run(&["test", "disabled"]).contains("by admin"));
    let await_green = |green: bool| {
        let is_so = || user.json(&["status", "--port", "host"])[0]["targets"][0]["green"] == green;
        eventually_blocking("the tip has run again", || is_so().then_some(()));
    };
    await_green(true);
    assert!(user.run(&["today"]).contains("Nothing waits for you."));
    let repro = printed(&user.command(&["repro", &task, "--yes"]).output().unwrap(), 1);
    assert!(repro.contains("not ok - sum") && !repro.contains("ok - add"), "{repro}");

    user.run(&[&expect[..], &["--withdraw"]].concat());
    await_green(false);
    user.run(&["task", "waive", &task, "--reason", "Not today."]);
    eventually_blocking("the waiver shows", || user.run(&["status"]).contains("fail, waived (1 test)").then_some(()));
    assert!(user.run(&["regressions", &task]).contains("by admin: Not today."));
}
