//! Regressions with the real worker, through the commands that people use.

use portbot_model::api::{Regression, RegressionKind, RegressionState};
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

/// Every regression, once there are `count` and no search is under way.
fn settled(user: &User, count: usize) -> Vec<Regression> {
    let is_settled = |it: &Regression| match it.state {
        RegressionState::Confirming | RegressionState::Bisecting => false,
        state => it.culprit.is_some() && (state.is_open() || it.ended_by.is_some()),
    };
    eventually_blocking("every search has ended", || {
        let all: Vec<Regression> = serde_json::from_value(user.json(&["regressions", "--all"]).into()).unwrap();
        (all.len() == count && all.iter().all(is_settled)).then_some(all)
    })
}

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
    upstream.append("Add a comment", "sum.c", "/* This makes it build again. */");
    assert_eq!(tip_status(), "fail");

    let found = settled(&user, 1).remove(0);
    assert_eq!(found.culprit.unwrap().hash, culprit);
    assert_eq!(user.json(&["task", "list", "--state", "all"]).len(), 1);

    let task = found.task.unwrap().to_string();
    assert!(user.run(&["regressions", &task]).contains("It began with r2."));
    printed(&user.command(&["retry", "r2", "--wait"]).output().unwrap(), 1);
    user.run(&["retry", "r1", "--test", "unit/sum", "--wait"]);
    assert_eq!(user.json(&["bisect", &task]).len(), 2);
    user.run(&["blame", &task, "r4"]);
    eventually_blocking("a person's word wins", || {
        user.run(&["regressions", &task]).contains("blamed r4.").then_some(())
    });
    assert!(user.complaint(&["regressions", "99"], 2).contains("no regression `99`"));
}

/// For the demo's test to call once every commit is built.
pub fn each_demo_break_is_explained(user: &User) {
    let all = settled(user, 9);
    let story = |it: &Regression| {
        let end = it.ended_by.as_ref().map(|commit| format!(" by {}", commit.label())).unwrap_or_default();
        let task = if it.port_task.is_some() { "port task" } else { "own task" };
        assert_ne!(it.task.is_some(), it.port_task.is_some(), "{it:?}");
        format!("{} {} {}, {}{end}, {task}", it.culprit.as_ref().unwrap().label(), it.target, it.kind, it.state)
    };
    let mut stories: Vec<String> = all.iter().map(story).collect();
    stories.sort();
    let expected = [
        "r34566 x87 new_test, skipped by r34567, own task",
        "r34571 x87 build, fixed by r34574, port task",
        "r34575 ia32 test, fixed by r34576, own task",
        "r34575 ppc64 test, fixed by r34576, own task",
        "r34575 x87 test, fixed by r34576, own task",
        "r34577 ia32 test, fixed by r34578, own task",
        "r34579 x87 test, fixed by r34581, own task",
        "r34582 ppc64 test, broken, own task",
        "r34584 x87 test, broken, port task",
    ];
    assert_eq!(stories, expected);
    assert_eq!(user.json(&["task", "list", "--kind", "regression", "--state", "all"]).len(), 7);

    let port_task = |origin| user.json(&["task", "show", origin, "--port", "x87"]).remove(0);
    let build = all.iter().find(|it| it.kind == RegressionKind::Build).unwrap();
    assert_eq!(build.port_task, port_task("r34571")["id"].as_i64());
    assert_eq!(port_task("r34584")["breaks"][0], "x87");
    let folding = all.iter().find(|it| it.causes[0].tests.iter().any(|test| test.test == "jit/expressions")).unwrap();
    assert!(folding.title.contains("(compiled only)") && folding.passing_variants == ["interpreter"], "{folding:?}");
    assert!(
        all.iter().any(|it| it.title.starts_with("jit/division crashes on x87 only") && it.title.contains("SIGILL"))
    );
}
