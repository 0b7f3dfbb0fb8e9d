//! The demo from end to end: real cross compilers, QEMU and the sandbox. It is built once, and every story is checked on it.

use portbot_testkit::{Repository, eventually_blocking};
use rustix::process::Signal;
use serde_json::Value;

use crate::user::{User, json_lines, printed};

const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/demo");

#[test]
fn the_demo_tells_its_stories_unaided() {
    let user = User::new();
    printed(&user.program("sh").args([&format!("{DEMO}/make-upstream"), "demo"]).output().unwrap(), 0);
    let checkout = Repository::init(&user.path("checkout"));
    checkout.git(["remote", "add", "origin", "../demo/upstream"]);
    checkout.git(["pull", "--quiet", "origin", "main"]);
    // The tip, an ia32 change, is held back so that it can be pushed to the running service.
    checkout.git(["push", "--quiet", "--force", "origin", "main^:main"]);
    let demo = user.serve(&["demo", "--dir", "demo", "--listen", "127.0.0.1:0"]);
    user.await_history();
    checkout.git(["push", "--quiet", "origin", "main"]);

    assert_eq!(matrix(&user), std::fs::read_to_string(format!("{DEMO}/expected.tsv")).unwrap());
    crate::regressions::each_demo_break_is_explained(&user);
    the_ledger_has_each_debt(&user);
    crate::test_command::the_demo_shows_a_wrong_dump_and_a_test_to_enable(&user);
    let task = a_passing_draft_waits(&user);
    a_try_is_judged_against_its_base(&user, &checkout);
    crate::browser::a_porters_morning(&demo.url, std::fs::read_to_string(user.path("demo/data/token")).unwrap().trim());
    landing_the_draft_turns_x87_green(&user, &checkout, &task);

    user.run(&["try", "--detach", "--base", "r34584", "draft.patch"]);
    eventually_blocking("a job runs", || user.json(&["job", "list", "--state", "running"]).pop());
    assert_eq!(demo.end(Signal::INT), Some(0));
    assert_eq!(user.processes(), [""; 0]);
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The console, laid out like `expected.tsv`.
fn matrix(user: &User) -> String {
    let cells = eventually_blocking("every commit is built", || {
        let rows = user.json(&["console"]);
        let cells: Vec<Value> = rows.iter().flat_map(|row| row["cells"].as_array().unwrap().clone()).collect();
        (cells.len() == 60 && cells.iter().all(|cell| cell["state"] == "done")).then_some(cells)
    });
    let row = |cell: &Value| {
        let job = user.json(&["job", "show", &cell["job"].to_string()]).remove(0);
        let result =
            |test: &Value| format!("jit/{}:{}={}", text(&test["name"]), text(&test["variant"]), text(&test["outcome"]));
        let mut tests: Vec<String> = job["tests"].as_array().unwrap().iter().map(result).collect();
        tests.sort();
        format!(
            "r{}\t{}\t{}\t{}\n",
            job["commit"]["position"],
            text(&job["target"]),
            text(&job["run"]["status"]),
            tests.join(" ")
        )
    };
    let mut rows: Vec<String> = cells.iter().map(row).collect();
    rows.sort();
    format!("position\ttarget\tstatus\ttests\n{}", rows.concat())
}

fn the_ledger_has_each_debt(user: &User) {
    let tasks = user.json(&["task", "list", "--kind", "port", "--state", "all"]);
    let debt =
        |task: &Value| format!("{} r{} {}", text(&task["port"]), task["commit"]["position"], text(&task["state"]));
    let debts: Vec<String> = tasks.iter().map(debt).collect();
    let open: Vec<&String> = debts.iter().filter(|debt| debt.ends_with("open")).collect();
    assert_eq!(open, ["x87 r34584 open", "ppc64 r34571 open"], "{debts:?}");
    assert!(debts.contains(&"x87 r34571 done".into()) && debts.contains(&"x87 r34577 moot".into()), "{debts:?}");
}

/// Gives the number of the task.
fn a_passing_draft_waits(user: &User) -> String {
    let task = eventually_blocking("the draft is tried", || {
        user.json(&["task", "show", "r34584", "--port", "x87"])
            .pop()
            .filter(|task| task["draft"].is_string() && task["draft"] != "trying")
    });
    assert_eq!(task["draft"], "ready");
    let draft = user.json(&["task", "draft", &task["id"].to_string()]).remove(0);
    assert_eq!(draft["tried"]["targets"][0]["fixed"][0]["test"], "jit/shifts");
    assert_eq!(user.json(&["task", "show", "r34571", "--port", "ppc64"])[0]["draft"], "unfinished");
    task["id"].to_string()
}

fn a_try_is_judged_against_its_base(user: &User, checkout: &Repository) {
    let try_commits = |target: &str, code| {
        let output = user.command(&["try", "--json", "--target", target]).current_dir(&checkout.path).output().unwrap();
        json_lines(&printed(&output, code)).remove(0)["targets"][0].clone()
    };
    let console = user.json(&["console"]);
    checkout.append("Add a note", "NOTES", "nothing that is built");
    let harmless = try_commits("ppc64", 0);
    assert_eq!(
        (&harmless["new_failures"], &harmless["old_failures"][0]["test"]),
        (&Value::Array(vec![]), &"jit/frame-dump".into())
    );
    checkout.append("Break the build", "src/ia32/codegen-ia32.c", "#error not today");
    assert_eq!(try_commits("ia32", 1)["verdict"], "build_error");
    checkout.git(["reset", "--quiet", "--hard", "HEAD~2"]);
    let statuses =
        |rows: &[Value]| Vec::from_iter(rows[0]["cells"].as_array().unwrap().iter().map(|cell| cell["status"].clone()));
    assert_eq!(statuses(&user.json(&["console"])), statuses(&console));
}

fn landing_the_draft_turns_x87_green(user: &User, checkout: &Repository, task: &str) {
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
