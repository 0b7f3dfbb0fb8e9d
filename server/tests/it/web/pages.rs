//! What the dashboard's links and forms do. `snapshots.rs` has what its pages say.

use portbot_model::api::*;
use portbot_model::{Outcome, Status};
use portbot_server::Server;
use portbot_testkit::stall_blame;

use super::snapshots::{assert_page, numbered};
use super::visitor::Visitor;
use crate::harness::*;

/// x87 owes r2 and r3.
async fn with_two_debts(config: &str) -> Harness {
    let setup = Setup::new(Engine::Sqlite).await;
    setup.upstream.git(["commit", "--amend", "--message", &numbered("Begin", 1)]);
    setup.upstream.append(&numbered("Mark frames", 2), "src/ia32/frames-ia32.c", "int marker;");
    setup.upstream.append(&numbered("Fold shifts", 3), CODEGEN, "int shift;");
    // A draft's try would race the history's jobs for the scripted worker.
    setup.start(&format!("{config}[drafts]\nenabled = false\n")).await
}

async fn finish_with_log(harness: &Harness, log: &[u8], report: &RunReport) -> i64 {
    let lease = harness.lease(&["x87"]).await;
    for (index, chunk) in log.chunks(MAX_LOG_CHUNK_BYTES).enumerate() {
        harness.client.append_log(lease.id, (index * MAX_LOG_CHUNK_BYTES) as u64, chunk.to_vec().into()).await.unwrap();
    }
    harness.client.finish(lease.id, report).await.unwrap();
    lease.job
}

#[tokio::test]
async fn the_overview_shows_a_target_without_a_worker_as_stale() {
    let harness = with_two_debts(&format!("{TARGETS}{PORTS}")).await;
    finish_with_log(&harness, b"", &report([result("unit/add", Outcome::Pass)])).await;
    assert_page(&Visitor::new(&harness, None), "overview_with_a_stale_target", "/").await;
}

#[tokio::test]
async fn the_console_pages_both_ways_and_jumps_to_a_commit() {
    let harness = with_two_debts(PORTS).await;
    let visitor = Visitor::new(&harness, None);
    let newest = visitor.get("/p/jit/console?limit=1").await;
    assert_eq!(newest.text("tbody .rev, tbody .badge"), "r3 | owed");
    let oldest = visitor.get(&visitor.get(&newest.link("Older")).await.link("Older")).await;
    assert_eq!((oldest.text("tbody .rev"), oldest.text(".pager a")), ("r1".into(), "Newest | Newer".into()));
    assert_eq!(visitor.get(&oldest.link("Newer")).await.text("tbody .rev"), "r2");
    assert_eq!(visitor.get("/p/jit/console?from=r2&port=").await.text("tbody .rev"), "r2 | r1");
}

#[tokio::test]
async fn a_bulk_waiver_needs_a_reason_and_then_closes_every_ticked_task() {
    let harness = with_two_debts(PORTS).await;
    let visitor = Visitor::admin(&harness);
    let queue = visitor.get("/p/jit/ports/x87").await;
    assert_eq!(queue.text("#tasks .lead"), "Mark frames | Fold shifts");
    let ids = queue.attributes("[name=task]", "value");
    let waive = |reason| [("task", ids[0].as_str()), ("task", ids[1].as_str()), ("action", "waive"), ("text", reason)];

    let refused = visitor.press(&queue, "Apply", &waive("")).await;
    assert_eq!((refused.status, refused.link("Go back")), (400, "/p/jit/ports/x87".into()));
    assert_eq!(visitor.press(&queue, "Apply", &waive("x87 has no frames")).await.location(), Some("/p/jit/ports/x87"));
    let emptied = visitor.get("/p/jit/ports/x87").await;
    assert_eq!(emptied.text(".empty h2"), "Nothing is open");
    assert_eq!(visitor.get(&emptied.link("See what was closed")).await.text("#tasks .badge"), "waived | waived");
}

#[tokio::test]
async fn a_task_is_claimed_reviewed_closed_and_reopened_from_its_page() {
    let harness = with_two_debts(PORTS).await;
    let visitor = Visitor::admin(&harness);
    let address = visitor.get("/p/jit/ports/x87").await.link("Next task");
    for (button, fields, state) in [
        ("Claim", &[][..], "claimed"),
        ("Release", &[], "open"),
        ("Send for review", &[("text", "https://review.example.org/1")], "in review"),
        ("Close with a commit", &[("commit", "r3")], "done"),
        ("Reopen", &[], "open"),
        ("Add a note", &[("text", "Not that one.")], "open"),
        ("Waive", &[("text", "Not needed.")], "waived"),
    ] {
        let answer = visitor.press(&visitor.get(&address).await, button, fields).await;
        assert_eq!(answer.location(), Some(address.as_str()), "{button}: {}", answer.text("main"));
        assert_eq!(visitor.get(&address).await.text("#task .badge"), state, "{button}");
    }
    let written = visitor.get(&address).await.text(".timeline .written");
    assert_eq!(written, "https://review.example.org/1 | Not that one. | Not needed.");
}

#[tokio::test]
async fn one_click_confirms_a_suggested_commit() {
    let setup = Setup::new(Engine::Sqlite).await;
    setup.upstream.append("Mark each frame with a single word", "src/ia32/frames-ia32.c", "int marker;");
    let title = "Mark each frame with a single word on x87 too";
    let port_commit = setup.upstream.append(title, "src/x87/frames-x87.c", "long other_way(void);");
    let harness = setup.start(PORTS).await;
    let visitor = Visitor::admin(&harness);
    let address = visitor.get("/p/jit/ports/x87").await.link("Next task");
    visitor.press(&visitor.get(&address).await, "Confirm", &[]).await;
    assert_eq!(
        visitor.get(&address).await.text("#task .badge, #evidence .rev"),
        format!("done | {}", port_commit.short())
    );
}

#[tokio::test]
async fn a_file_is_shown_before_its_blame_is_ready() {
    let harness = with_two_debts(PORTS).await;
    let pipe = stall_blame(&harness.server.data_folder().join("mirrors/jit.git"));

    let (visitor, address) = (Visitor::new(&harness, None), "/p/jit/ports/x87/file?path=src/x87/codegen-x87.c");
    let early = visitor.glance(address).await;
    assert!(early.text("[data-live] [data-waiting]").starts_with("Still loading the commit behind each line"));
    assert_eq!((early.link("Reload"), early.text(".annotated .rev")), (address.into(), String::new()));
    tokio::fs::write(&pipe, "").await.unwrap();
    let whole = visitor.get(address).await;
    assert_eq!((whole.text(".annotated .rev"), whole.select("[data-live]").count()), ("r1".into(), 0));
    assert!(whole.text(".annotated .lines").contains("return 0;"));
    assert_eq!(early.text(".annotated .lines"), whole.text(".annotated .lines"));
}

#[tokio::test]
async fn a_refused_form_gives_back_what_was_typed() {
    let harness = with_two_debts(PORTS).await;
    let address = format!("/tasks/{}", harness.tasks().await[0].id);
    let page = Visitor::admin(&harness).get(&address).await;
    let refused = Visitor::new(&harness, None).press(&page, "Add a note", &[("text", "A long thought.")]).await;
    assert_eq!((refused.status, refused.text("textarea")), (401, "A long thought.".into()));
    assert_eq!(refused.link("Sign in"), format!("/signin?next={}", address.replace('/', "%2F")));
}

#[tokio::test]
async fn a_task_is_filed_from_a_commit() {
    let harness = with_two_debts(PORTS).await;
    let visitor = Visitor::admin(&harness);
    let filed = visitor.press(&visitor.get("/p/jit/commits/r1").await, "File it", &[("port", "x87")]).await;
    let task = visitor.get(filed.location().unwrap()).await;
    assert_eq!((task.text("h1"), task.text("#task .badge")), ("Begin".into(), "open".into()));
}

#[tokio::test]
async fn a_log_opens_at_its_first_failure_and_each_test_links_to_its_own_lines() {
    let harness = with_two_debts(&format!("{TARGETS}{PORTS}")).await;
    let spanning = |id, outcome, start, end| TestResult { log: Some(LogSpan { start, end }), ..result(id, outcome) };
    let tests = [spanning("unit/add", Outcome::Pass, 6, 13), spanning("unit/div", Outcome::Fail, 13, 36)];
    let job = finish_with_log(&harness, b"build\nok add\n\x1b[31mnot ok\x1b[0m div\nwhy\nend\n", &report(tests)).await;
    let visitor = Visitor::new(&harness, None);
    let page = visitor.get(&format!("/jobs/{job}")).await;
    assert_eq!((page.text(".marked > span"), page.text(".lines [autofocus]")), ("not ok div | why".into(), "3".into()));
    assert_eq!(page.text(".lines .red"), "not ok");
    assert_eq!(visitor.get(&page.link("unit/add")).await.text(".marked > span"), "ok add");
    assert_eq!(visitor.get(&page.link("5")).await.text(".marked > span"), "end");
}

#[tokio::test]
async fn a_long_log_opens_at_the_build_error_and_its_windows_leave_no_line_out() {
    let harness = with_two_debts(&format!("{TARGETS}{PORTS}")).await;
    let line = |number: usize| match number {
        3000 => "a.c:1: error: no".to_owned(),
        _ => format!("line {number} {}", "x".repeat(number % 190 + 1)),
    };
    let log: String = (1..=6000).map(|number| line(number) + "\n").collect();
    let build = StepResult {
        tests_counted: None,
        name: "build".into(),
        ok: false,
        duration_ms: 1,
        log: LogSpan { start: 0, end: log.len() as u64 },
    };
    let failed = RunReport { status: Status::BuildError, steps: vec![build], ..report([]) };
    let address = format!("/jobs/{}", finish_with_log(&harness, log.as_bytes(), &failed).await);
    let visitor = Visitor::new(&harness, None);

    let opening = visitor.get(&address).await;
    assert_eq!(opening.text(".marked > a, .marked > span"), "3000 | a.c:1: error: no");
    let mut lines = opening.texts(".lines > div");
    assert!(lines.len() < 3000);
    for direction in ["prev", "next"] {
        let mut further = opening.attributes(&format!(".pane [rel={direction}]"), "href").pop();
        while let Some(address) = further {
            let page = visitor.get(&address).await;
            let end = if direction == "prev" { 0 } else { lines.len() };
            lines.splice(end..end, page.texts(".lines > div"));
            further = page.attributes(&format!(".pane [rel={direction}]"), "href").pop();
        }
    }
    assert!(lines.into_iter().eq((1..=6000).map(|number| format!("{number}{}", line(number)))));
}

#[tokio::test]
async fn a_log_of_one_huge_line_comes_in_windows_too() {
    let harness = with_two_debts(&format!("{TARGETS}{PORTS}")).await;
    let job = finish_with_log(&harness, &vec![b'x'; 9 << 20], &report([result("unit/add", Outcome::Pass)])).await;
    for place in ["from=0", "at=9000000", "until=18446744073709551615", "at=18446744073709551615"] {
        let page = Visitor::new(&harness, None).get(&format!("/jobs/{job}?{place}")).await;
        assert!((100_000..300_000).contains(&page.source.len()), "{place}: {}", page.source.len());
    }
}

#[tokio::test]
async fn error_pages_say_where_to_go() {
    let harness = with_two_debts(PORTS).await;
    let visitor = Visitor::new(&harness, None);
    for (address, status, message) in [
        ("/p/jit/ports/x78", 404, "use one of: ia32, x87"),
        ("/p/jit/tasks?state=opne", 400, "did you mean open?"),
        ("/tasks/999", 404, "There is no task 999"),
        ("/jobs/first", 400, "first"),
        ("/nowhere", 404, "There is no page at this address."),
        ("/p/jit/verdicts", 405, "start from a page"),
    ] {
        let page = visitor.get(address).await;
        assert!(
            page.status == status && page.text("[role=alert]").contains(message),
            "{address}: {}",
            page.text("main")
        );
        assert_eq!(visitor.get(&page.attributes("main a", "href").pop().unwrap()).await.status, 200);
    }
}

#[tokio::test]
async fn pages_wait_for_a_history_that_has_not_been_read() {
    let mut setup = Setup::new(Engine::Sqlite).await;
    setup.settings.follow = false;
    let config = |name| format!("[project]\nname = \"{name}\"\nrepo = {:?}\nbranch = \"main\"\n{PORTS}", setup.repo);
    let configs =
        ["jit", "other"].map(|name| portbot_model::config::Config::parse(config(name).as_bytes(), "").unwrap());
    let server = Server::start(setup.settings.clone(), configs.into()).await.unwrap();
    let harness = Harness { client: portbot_client::Client::new(server.url(), None).unwrap(), server, setup };
    let visitor = Visitor::new(&harness, None);

    assert_eq!(visitor.get("/").await.text("main h2"), "jit | other");
    assert_eq!(visitor.get("/p/jit").await.text(".empty h2"), "Reading the history");
    let console = visitor.get("/p/jit/console").await;
    assert!(console.status == 503 && console.headers.contains_key("refresh"));
    harness.sync().await;
    assert_eq!(visitor.get("/p/jit/console").await.text("tbody .lead"), "Begin");
}
