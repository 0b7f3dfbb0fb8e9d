//! The demo's debts, drafts and tries.

use portbot_testkit::eventually_blocking;
use rustix::process::Signal;
use serde_json::Value;

use super::built::{Demo, text};
use crate::user::{json_lines, printed};

#[test]
fn the_ledger_has_each_debt() {
    let demo = Demo::without_workers();
    let user = &demo.user;
    let tasks = user.json(&["task", "list", "--kind", "port", "--state", "all"]);
    let debt =
        |task: &Value| format!("{} r{} {}", text(&task["port"]), task["commit"]["position"], text(&task["state"]));
    let debts: Vec<String> = tasks.iter().map(debt).collect();
    let open: Vec<&String> = debts.iter().filter(|debt| debt.ends_with("open")).collect();
    assert_eq!(open, ["x87 r34584 open", "ppc64 r34571 open"], "{debts:?}");
    assert!(debts.contains(&"x87 r34571 done".into()) && debts.contains(&"x87 r34577 moot".into()), "{debts:?}");
}

#[test]
fn a_draft_that_fixes_a_test_is_ready() {
    let demo = Demo::without_workers();
    let user = &demo.user;
    let task = user.json(&["task", "show", "r34584", "--port", "x87"]).remove(0);
    assert_eq!(task["draft"], "ready");
    let draft = user.json(&["task", "draft", &task["id"].to_string()]).remove(0);
    assert_eq!(draft["tried"]["targets"][0]["fixed"][0]["test"], "jit/shifts");
    assert_eq!(user.json(&["task", "show", "r34571", "--port", "ppc64"])[0]["draft"], "unfinished");
}

#[test]
fn the_release_branch_owes_a_port_whose_cherry_pick_passes() {
    let demo = Demo::without_workers();
    let user = &demo.user;
    let [task] = &user.json(&["task", "list", "--branch", "release-1.0"])[..] else { panic!("one task") };
    assert_eq!((text(&task["port"]), text(&task["draft"])), ("x87", "ready"));
    assert_eq!(text(&task["reason"]), "It is a backport of r34568, whose port r34569 has not been backported.");
    let real = user.json(&["task", "show", "r34568", "--port", "x87"]).remove(0);
    let line = format!("(cherry picked from commit {})", text(&real["closed_by"][0]["hash"]));
    assert!(user.run(&["task", "draft", &task["id"].to_string()]).contains(&line));
    assert!(user.run(&["status"]).contains("release-1.0  1"));
}

#[test]
fn a_try_is_judged_against_its_base() {
    let demo = Demo::with_a_worker();
    let user = &demo.user;
    let checkout = &demo.checkout;
    let try_commits = |target: &str, code| {
        let output = user.command(&["try", "--json", "--target", target]).current_dir(&checkout.path).output().unwrap();
        json_lines(&printed(&output, code)).remove(0)["targets"][0].clone()
    };
    let console = user.json(&["console"]);
    checkout.append("Add a note", "NOTES", "nothing that is built");
    let harmless = try_commits("ppc64", 0);
    assert_eq!(harmless["new_failures"], Value::Array(vec![]));
    assert!(harmless["old_failures"].as_array().unwrap().iter().any(|it| it["test"] == "jit/frame-dump"));
    checkout.append("Break the build", "src/ia32/codegen-ia32.c", "#error not today");
    assert_eq!(try_commits("ia32", 1)["verdict"], "build_error");
    let statuses =
        |rows: &[Value]| Vec::from_iter(rows[0]["cells"].as_array().unwrap().iter().map(|cell| cell["status"].clone()));
    assert_eq!(statuses(&user.json(&["console"])), statuses(&console));
}

#[test]
fn landing_the_draft_turns_x87_green() {
    let demo = Demo::with_a_worker();
    let user = &demo.user;
    let checkout = &demo.checkout;
    let task = &user.json(&["task", "show", "r34584", "--port", "x87"])[0]["id"].to_string();
    user.write("draft.patch", user.run(&["task", "draft", task]));
    checkout.git(["am", "--quiet", "../draft.patch"]);
    checkout.git(["push", "--quiet", "origin", "main"]);
    let x87 = eventually_blocking("the port is built", || {
        let status = user.json(&["status"]).remove(0);
        let x87 = status["targets"].as_array().unwrap().iter().find(|target| target["name"] == "x87").unwrap().clone();
        (x87["latest_commit"]["hash"] == checkout.head().to_string()).then_some(x87)
    });
    assert_eq!(x87["green"], true);
    let task = user.json(&["task", "show", task]).remove(0);
    assert_eq!((text(&task["state"]), text(&task["closed_by"][0]["hash"])), ("done", &*checkout.head().to_string()));
}

#[test]
fn ctrl_c_during_a_job_leaves_no_process() {
    let Demo { server, user, checkout } = Demo::with_a_worker();
    checkout.append("Hang the build", "Makefile", "$(shell sleep 86400)");
    printed(&user.command(&["try", "--detach"]).current_dir(&checkout.path).output().unwrap(), 0);
    eventually_blocking("the build hangs", || user.processes().into_iter().find(|it| it.starts_with("sleep 86400")));
    assert_eq!(server.end(Signal::INT), Some(0));
    assert_eq!(user.processes(), [""; 0]);
}
