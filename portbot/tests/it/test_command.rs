//! `portbot test` and `portbot results upload`.

use portbot_testkit::{Repository, eventually_blocking};

use crate::user::{User, printed};

/// For the demo's test to call, once every commit is built.
pub fn the_demo_shows_a_wrong_dump_and_a_test_to_enable(user: &User) {
    let shown = printed(&user.command(&["test", "compare", "frame-dump"]).output().unwrap(), 1);
    let headings = ["--- jit/frame-dump on ia32", "+++ jit/frame-dump on ppc64"];
    assert!(shown.lines().zip(headings).all(|(line, heading)| line.starts_with(heading)), "{shown}");
    let wrong: Vec<&str> = shown.lines().skip(2).filter(|line| line.starts_with('+')).collect();
    assert!(wrong.len() <= 4 && wrong.iter().any(|line| line.contains("parameter 0 at <address>")), "{shown}");
    let history = user.run(&["test", "history", "frame-dump"]);
    assert!(history.contains("fails only on ppc64 [compiled] since r34582"), "{history}");

    let open = || Some(user.json(&["task", "list", "--kind", "re-enable"])).filter(|tasks| !tasks.is_empty());
    let tasks = eventually_blocking("the inlining test is proposed", open);
    assert_eq!(Vec::from_iter(tasks.iter().map(|task| &task["title"])), ["Enable jit/inlining on x87"]);
    assert_eq!(tasks[0]["commit"]["position"], 34567);
    assert!(user.run(&["test", "patch", "jit/inlining", "--target", "x87"]).contains("\n-  'inlining': [SKIP],"));
}

#[test]
fn a_ci_uploads_from_its_checkout() {
    let user = User::new();
    let checkout = Repository::init(&user.path("jit"));
    checkout.commit("Begin", &[("unit.tap", "1..1\nok - add\n"), ("cut.tap", "1..2\nok - fold\n")]);
    user.write("portbot.toml", "[project]\nname = \"jit\"\nrepo = \"jit\"\n[targets.x87]\n");
    let _server = user.serve(&["serve", "--listen", "127.0.0.1:0"]);
    let upload = |report: &str, code| {
        let mut command = user.command(&["results", "upload", "--target", "x87", report]);
        printed(&command.current_dir(&checkout.path).output().unwrap(), code)
    };
    assert_eq!(upload("unit=unit.tap", 0), "r1 on x87 is job 1: pass; 1 pass\n");
    assert!(upload("cut.tap", 1).contains("incomplete; 2 pass; cut.tap: "));
    let tests = user.json(&["test", "list"]);
    assert_eq!(Vec::from_iter(tests.iter().map(|test| &test["test"])), ["tests/fold", "unit/add"]);
}
