//! Uploads from a team's own CI, and the history and comparisons that are read from them.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use portbot_model::api::*;
use portbot_model::{Outcome, Status};

use crate::harness::*;
use crate::own_ci::{OWN_CI, tap, upload_of};

on_both_engines!(uploads_add_up_to_one_run, history_says_where_and_since_when_a_test_fails);

async fn outcomes(harness: &Harness, job: &Job) -> Vec<String> {
    let tests = harness.client.job_tests(job.id, &TestFilter::default(), None).await.unwrap();
    tests.iter().map(|test| format!("{} {}", test.id(), test.outcome)).collect()
}

async fn target(harness: &Harness, name: &str) -> TargetSummary {
    harness.client.project(PROJECT).await.unwrap().targets.into_iter().find(|target| target.name == name).unwrap()
}

async fn history(harness: &Harness, test: &str, changes: bool, paging: &Paging) -> TestHistory {
    let query = TestHistoryQuery { test: test.into(), target: None, changes: Some(changes) };
    harness.client.test_history(PROJECT, &query, paging).await.unwrap()
}

fn grow(harness: &Harness, commits: usize) {
    (0..commits).for_each(|_| _ = harness.upstream().commit("Change", &[]));
}

fn status(job: &Job) -> Status {
    job.run.as_ref().unwrap().status
}

fn grid(history: &TestHistory) -> Vec<String> {
    let row = |row: &TestHistoryRow| {
        let marks = row.marks.iter().map(|mark| mark.as_ref().map_or("-", |mark| mark.outcome.as_str()));
        format!("{} {}", row.commit.label(), Vec::from_iter(marks).join(" "))
    };
    history.items.iter().map(row).collect()
}

async fn uploads_add_up_to_one_run(engine: Engine) {
    let harness = Setup::new(engine).await.start(OWN_CI).await;
    let unseen = harness.upstream().commit("Not polled yet", &[]).to_string();
    let part = |part: &str, suite: &str| {
        let mut upload = upload_of(&unseen, "x87", &[(suite, &tap(&[&format!("ok - in {suite}")]))]);
        upload.place.part = Some(part.into());
        upload
    };
    let first = harness.client.upload(PROJECT, &part("2/3", "b")).await.unwrap();
    assert_eq!(first.run.as_ref().unwrap().reason, "of 3 parts, these have not come: 1, 3");
    assert!(status(&first) == Status::Incomplete && !target(&harness, "x87").await.green);
    assert_eq!(refusal(harness.client.upload(PROJECT, &part("1/2", "a")).await).0, 409);

    let a = part("1/3", "a");
    let c = part("3/3", "c");
    let (one, other) = tokio::join!(harness.client.upload(PROJECT, &a), harness.client.upload(PROJECT, &c));
    let whole = harness.client.upload(PROJECT, &a).await.unwrap();
    assert_eq!(whole.id, one.unwrap().id.max(other.unwrap().id), "a repeat adds nothing");
    let mut outcomes = outcomes(&harness, &whole).await;
    outcomes.sort();
    assert_eq!(outcomes, ["a/in a pass", "b/in b pass", "c/in c pass"]);
    for test in harness.client.job_tests(whole.id, &TestFilter::default(), None).await.unwrap() {
        let range = LogRange { start: test.log.map(|log| log.start), end: test.log.map(|log| log.end), lease: None };
        let output = harness.client.job_log(whole.id, &range).await.unwrap();
        assert!(String::from_utf8_lossy(&output).trim_end().ends_with(&format!("ok - {}", test.name)), "{output:?}");
    }

    let x87 = target(&harness, "x87").await;
    assert_eq!((x87.green, x87.stale), (true, None));
    assert!(!target(&harness, "ia32").await.green);
    let cells = harness.client.console(PROJECT, &ConsoleFilter::default(), Some(1)).await.unwrap().remove(0).cells;
    assert_eq!(Vec::from_iter(cells.iter().map(|cell| (cell.job, cell.unsteady))), [(whole.id, false)]);
}

#[tokio::test]
async fn suites_stay_apart_and_a_pass_never_hides_a_failure() {
    let harness = Harness::start(OWN_CI).await;
    let twice = tap(&["not ok - add", "ok - add"]);
    let passing = tap(&["ok - add"]);
    harness.upload("r1", "x87", &[("unit", &twice), ("jit", &passing)]).await;
    let job = harness.upload("r1", "x87", &[("unit", &passing)]).await;
    assert_eq!(status(&job), Status::Fail);
    assert_eq!(outcomes(&harness, &job).await, ["unit/add fail", "jit/add pass"]);

    let mut again = upload_of("r1", "x87", &[("unit", &passing)]);
    again.place.attempt = Some("2".into());
    assert_eq!(status(&harness.client.upload(PROJECT, &again).await.unwrap()), Status::Pass);
    assert_eq!(grid(&history(&harness, "unit/add", false, &Paging::default()).await), ["r1 flaky"]);
}

#[tokio::test]
async fn a_target_is_not_green_while_the_report_of_its_failing_suite_is_missing() {
    let harness = Harness::start(OWN_CI).await;
    grow(&harness, 2);
    let passing = tap(&["ok - a"]);
    harness.upload("r1", "x87", &[("unit", &passing), ("jit", &passing)]).await;
    harness.upload("r2", "x87", &[("unit", &passing), ("jit", &tap(&["not ok - a"]))]).await;
    harness.step().await;
    harness.upload("r3", "x87", &[("unit", &passing)]).await;
    assert!(!target(&harness, "x87").await.green);
    harness.upload("r3", "x87", &[("jit", &passing)]).await;
    assert!(target(&harness, "x87").await.green);
}

#[tokio::test]
async fn a_broken_report_is_never_green_and_fixes_nothing() {
    let harness = Harness::start(OWN_CI).await;
    grow(&harness, 4);
    harness.upload("r1", "x87", &[("unit", &tap(&["ok - a", "not ok - b"]))]).await;
    let broken = ["1..2\nok - a\n", "", "<testsuite><testcase name=\"a\"/><testcase na", "Segmentation fault\n"];
    for (commit, text) in ["r2", "r3", "r4", "r5"].into_iter().zip(broken) {
        assert_eq!(status(&harness.upload(commit, "x87", &[("unit", text)]).await), Status::Incomplete, "{text}");
    }
    let later = harness.upload("r5", "x87", &[("other", &tap(&["ok - c"]))]).await;
    assert!(status(&later) == Status::Incomplete && !target(&harness, "x87").await.green);
    let history = history(&harness, "unit/b", false, &Paging::default()).await;
    assert_eq!(grid(&history), ["r5 -", "r4 -", "r3 -", "r2 -", "r1 fail"]);
    assert_eq!(history.columns[0].latest, Some(Outcome::Fail));
}

#[tokio::test]
async fn bad_uploads_are_refused_and_leave_nothing() {
    let harness = Harness::start(OWN_CI).await;
    let good = upload_of("r1", "x87", &[("unit", &tap(&["ok - a"]))]);
    let assert_refused = async |change: &dyn Fn(&mut Upload), status: u16, words: &str| {
        let mut upload = good.clone();
        change(&mut upload);
        let (found, message) = refusal(harness.client.upload(PROJECT, &upload).await);
        assert!(found == status && message.contains(words), "{found} {message}");
    };
    assert_refused(&|upload| upload.place.target = "pcp64".into(), 404, "did you mean `ppc64`").await;
    assert_refused(&|upload| upload.place.commit = "r9".into(), 404, "`r9` names no commit").await;
    assert_refused(&|upload| upload.place.part = Some("0/2".into()), 400, "write 2/5").await;
    assert_refused(&|upload| upload.reports.clear(), 400, "no report").await;
    assert_refused(&|upload| upload.reports[0].content = "ok 1".into(), 400, "reports[0].content").await;
    let many = vec![UploadedReport::default(); MAX_UPLOAD_REPORTS + 1];
    assert_refused(&|upload| upload.reports = many.clone(), 413, "in parts").await;
    let deep = BASE64_STANDARD.encode("<testsuite>".repeat(100));
    assert_refused(&|upload| upload.reports[0].content = deep.clone(), 413, "nests deeper").await;
    let reader = harness.client_with("reader", &[Role::Read]).await;
    assert_eq!(refusal(reader.upload(PROJECT, &good).await).0, 403);
    assert_eq!(harness.jobs().await, []);
}

#[tokio::test]
async fn one_report_can_be_posted_as_it_is() {
    let harness = Harness::start(OWN_CI).await;
    let url =
        format!("{}/api/v1/projects/{PROJECT}/uploads/file?commit=r1&target=x87&variant=c2", harness.server.url());
    let sent = http().post(url).bearer_auth(harness.server.token()).body(tap(&["not ok - a"])).send();
    let job: Job = sent.await.unwrap().json().await.unwrap();
    let test = harness.client.job_tests(job.id, &TestFilter::default(), None).await.unwrap().remove(0);
    assert_eq!((test.id().as_str(), test.variant.as_str(), test.outcome), ("tests/a", "c2", Outcome::Fail));
}

async fn history_says_where_and_since_when_a_test_fails(engine: Engine) {
    let harness = Setup::new(engine).await.start(OWN_CI).await;
    grow(&harness, 3);
    let good = tap(&["ok - dump", "not ok - fold"]);
    let bad = tap(&["not ok - dump", "not ok - fold"]);
    for (commit, on_ppc64) in [("r4", &bad), ("r1", &good), ("r3", &bad), ("r2", &good)] {
        harness.upload(commit, "ia32", &[("jit", &good)]).await;
        harness.upload(commit, "ppc64", &[("jit", on_ppc64)]).await;
    }
    let first = history(&harness, "dump", false, &Paging::first(3)).await;
    assert_eq!(grid(&first), ["r4 pass fail", "r3 pass fail", "r2 pass pass"]);
    let [ia32, ppc64] = &first.columns[..] else { panic!("{:?}", first.columns) };
    assert!(ppc64.only_here && ppc64.failing_since.as_ref().unwrap().label() == "r3" && !ia32.only_here);
    let rest = history(&harness, "dump", false, &Paging { cursor: first.next, limit: None }).await;
    assert_eq!((grid(&rest), rest.next), (vec!["r1 pass pass".to_owned()], None));
    assert_eq!(grid(&history(&harness, "dump", true, &Paging::default()).await), ["r3 pass fail", "r1 pass pass"]);

    for (show, expected) in
        [(TestChoice::Failing, &["jit/dump", "jit/fold"][..]), (TestChoice::OnlyHere, &["jit/dump"])]
    {
        let search = TestSearch { show: Some(show), ..TestSearch::default() };
        let tests = harness.client.tests(PROJECT, &search, None).await.unwrap();
        assert_eq!(Vec::from_iter(tests.iter().map(|test| &test.test)), expected);
    }
    let vague = TestHistoryQuery { test: "jit".into(), ..TestHistoryQuery::default() };
    let (_, message) = refusal(harness.client.test_history(PROJECT, &vague, &Paging::default()).await);
    assert!(message.contains("jit/dump, jit/fold"), "{message}");
}

#[tokio::test]
async fn a_failure_is_compared_with_the_followed_port_or_else_its_own_last_pass() {
    let harness = Harness::start(&format!("{OWN_CI}[targets.arm]\n{PORTS}")).await;
    grow(&harness, 2);
    let dump = |verdict: &str, address: &str, value: u32| {
        tap(&[&format!("# fp: {address}\n# slot at {address}: {value}\n{verdict} - dump")])
    };
    let sides = async |query: ComparisonQuery| {
        let found =
            harness.client.compare_test(PROJECT, &ComparisonQuery { test: "dump".into(), ..query }).await.unwrap();
        let side = |side: &ComparedOutput| format!("{} {}", side.target, side.commit.label());
        (format!("{} against {}", side(&found.this), side(&found.other)), found)
    };
    for (commit, target) in [("r1", "x87"), ("r2", "arm"), ("r2", "ia32")] {
        harness.upload(commit, target, &[("jit", &dump("ok", "0x40800d5c", 7))]).await;
    }
    harness.upload("r2", "x87", &[("jit", &dump("not ok", "0x4000800d30", 0))]).await;
    let (chosen, comparison) = sides(ComparisonQuery::default()).await;
    assert_eq!(chosen, "x87 r2 against ia32 r2");
    let differing = comparison.rows.iter().filter(|row| row.differs).map(|row| &row.this.as_ref().unwrap().masked);
    assert_eq!(Vec::from_iter(differing), ["# slot at <address>: 0", "not ok - dump"]);
    let earlier = ComparisonQuery { other_commit: Some("r1".into()), ..ComparisonQuery::default() };
    assert_eq!(sides(earlier).await.0, "x87 r2 against x87 r1");

    for target in ["arm", "ia32", "x87"] {
        harness.upload("r3", target, &[("jit", &dump("not ok", "0x40800d5c", 0))]).await;
    }
    let on_arm = ComparisonQuery { target: Some("arm".into()), ..ComparisonQuery::default() };
    assert_eq!(sides(on_arm).await.0, "arm r3 against arm r2");
}
