//! The demo's crashes in generated code: on the page, in `job show`, and at the porter's desk.

use std::fs::File;

use portbot_model::api::Regression;

use super::built::{Demo, REGRESSIONS};
use crate::browser_driver::Browser;
use crate::user::printed;

fn crash_on(demo: &Demo, target: &str) -> Regression {
    let all = demo.user.await_regressions(REGRESSIONS);
    all.into_iter().find(|it| it.target == target && it.title.contains("crashes")).unwrap()
}

/// What `portbot repro` prints when someone types `keys`.
fn typing(demo: &Demo, args: &[&str], keys: &str) -> String {
    demo.user.write("keys", keys);
    let mut command = demo.user.command(&[&["repro", "--yes"], args].concat());
    printed(&command.stdin(File::open(demo.user.path("keys")).unwrap()).output().unwrap(), 0)
}

#[test]
fn a_crash_in_generated_code_shows_its_instruction_and_gdb_stops_at_it() {
    let demo = Demo::without_workers();
    let browser = Browser::start(&demo.server.url);
    for (target, signal, instruction, change) in
        [("x87", "SIGILL", "cvttsd2si", "cvttsd2si eax"), ("ppc64", "SIGSEGV", "lwax", "DIVW = 341")]
    {
        let regression = crash_on(&demo, target);
        let task = regression.task.unwrap().to_string();
        let job = regression.causes[0].job.to_string();
        for page in [format!("/jobs/{job}"), format!("/tasks/{task}"), format!("/p/demo/regressions/{}", regression.id)]
        {
            browser.open(&page);
            browser.see("mark", instruction);
        }
        browser.see(".command", &format!("portbot repro {task}"));
        browser.see("#culprit", change);
        browser.see(".listings", "uncaught target signal");

        let is_at_fault = |line: &str| line.contains("=> 0x") && line.contains(instruction);
        let shown = demo.user.run(&["job", "show", &job]);
        assert!(shown.lines().any(is_at_fault) && shown.contains("Registers") && shown.contains("#1 "), "{shown}");
        let session = typing(&demo, &[&task, "--gdb"], "print 6 * 7\n");
        assert!(session.contains(&format!("received signal {signal}")), "{session}");
        assert!(session.lines().any(is_at_fault) && session.contains("$1 = 42"), "{session}");
    }
    browser.finish();
}

#[test]
fn a_porter_reproduces_a_crash_and_mends_it_in_a_checkout() {
    let demo = Demo::without_workers();
    let user = &demo.user;
    let task = crash_on(&demo, "ppc64").task.unwrap().to_string();
    let asked = user.stderr_of(&["repro", &task], 2);
    assert!(asked.contains("$ make -j") && asked.contains("--yes"), "{asked}");
    assert!(!user.path(".cache/portbot/repro").exists());

    let failed = printed(&user.command(&["repro", &task, "--yes"]).output().unwrap(), 1);
    assert!(failed.ends_with("jit/division [compiled]: crash  SIGSEGV in generated code (lwax)\n"), "{failed}");
    assert!(!failed.contains("jit/constants") && !failed.contains("interpreter:"), "{failed}");
    user.run(&["repro", &task, "--variant", "interpreter"]);
    let session =
        typing(&demo, &["--test", "division", "--target", "ppc64", "--shell"], "echo \"<$TEST $FLAGS>\" out/*/jit-*\n");
    assert!(session.contains("<division --tier=compiled> out/ppc64/jit-test"), "{session}");

    let file = demo.checkout.path.join("src/ppc64/codegen-ppc64.c");
    let source = std::fs::read_to_string(&file).unwrap();
    let retry_with = |opcode: &str, code| {
        std::fs::write(&file, source.replace("DIVW = 341", opcode)).unwrap();
        printed(&user.command(&["repro", &task, "--here"]).current_dir(&demo.checkout.path).output().unwrap(), code)
    };
    assert!(retry_with("DIVW = ", 1).contains("build_error"));
    let mended = retry_with("DIVW = 491", 0);
    assert_eq!(mended.matches(" -c -o ").count(), 1, "only the edited file is compiled: {mended}");
    let status = user.program("git").args(["status", "--porcelain"]).current_dir(&demo.checkout.path).output();
    assert_eq!(printed(&status.unwrap(), 0), " M src/ppc64/codegen-ppc64.c\n");
}

#[test]
fn a_fetched_core_opens_in_gdb_and_replaces_no_file() {
    let demo = Demo::without_workers();
    let user = &demo.user;
    let job = crash_on(&demo, "ppc64").causes[0].job.to_string();
    let fetch = ["job", "fetch", &job, "--to", "got"];
    assert_eq!(user.run(&fetch), user.run(&fetch));
    let gdb = ["-batch", "-ex", "x/i $pc", "got/crashes/1/jit-test", "got/crashes/1/core"];
    assert!(printed(&user.program("gdb-multiarch").args(gdb).output().unwrap(), 0).contains("lwax"));
    user.write("got/crashes/1/core", "mine");
    assert!(user.stderr_of(&fetch, 2).contains("another file has that name"));
}
