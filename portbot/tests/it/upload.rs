//! `portbot results upload`.

use portbot_testkit::Repository;

use crate::user::{User, printed};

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
    assert_eq!(upload("unit=unit.tap", 0), format!("{} (r1) on x87 is job 1: pass; 1 pass\n", checkout.head().short()));
    assert!(upload("cut.tap", 1).contains("incomplete; 2 pass; cut.tap: "));
    let tests = user.json(&["test", "list"]);
    assert_eq!(Vec::from_iter(tests.iter().map(|test| &test["test"])), ["tests/fold", "unit/add"]);
}
