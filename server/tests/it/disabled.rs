//! Disabled tests: their rules, the warnings about them, probes, and the tasks to enable them.

use portbot_model::api::*;
use portbot_model::{Outcome, Purpose};

use crate::harness::*;
use crate::own_ci::{OWN_CI, tap};

on_both_engines!(a_test_is_proposed_where_it_keeps_passing_and_nowhere_else);

const LIST: &str = "test/jit/jit.status";
const LISTS: &str = "[[lists]]\nfiles = [\"test/*/*.status\"]\nformat = \"v8-status\"\n";
const PROBED: &str = r#"
[targets.x87]
[targets.ia32]
[[tests]]
name = "jit"
list = "./suite --list"
run = "./suite $TEST"
[probes]
every = "1ms"
"#;

async fn start(engine: Engine, config: &str, list: &str) -> Harness {
    let setup = Setup::new(engine).await;
    setup.upstream.commit("Disable some tests", &[(LIST, list)]);
    setup.start(&format!("{config}{LISTS}")).await
}

async fn rules(harness: &Harness, target: &str) -> Vec<DisabledRule> {
    let filter = DisabledFilter { target: Some(target.into()), ..DisabledFilter::default() };
    harness.step().await;
    harness.client.disabled(PROJECT, &filter, None).await.unwrap()
}

async fn tasks(harness: &Harness) -> Vec<Task> {
    harness.step().await;
    harness.tasks().await.into_iter().filter(|task| task.kind == TaskKind::ReEnable).collect()
}

async fn task_in(harness: &Harness, state: TaskState) -> Task {
    let task = tasks(harness).await.into_iter().find(|task| task.state == state);
    task.unwrap_or_else(|| panic!("no task to enable a test is {state}"))
}

async fn warnings(harness: &Harness) -> Vec<ListWarning> {
    harness.step().await;
    harness.client.list_warnings(PROJECT).await.unwrap()
}

/// Plays the next job, which must be an ordinary one, as a worker that skips these tests.
async fn skip(harness: &Harness, target: &str, tests: &[&str]) {
    let lease = harness.lease(&[target]).await;
    assert_eq!(lease.purpose, Purpose::History);
    let skipped = tests.iter().map(|test| TestResult { listed: true, ..result(test, Outcome::Skip) });
    harness.client.finish(lease.id, &report(skipped.chain([result("jit/add", Outcome::Pass)]))).await.unwrap();
}

/// Plays the next job, which must be a probe of just these tests.
async fn probe(harness: &Harness, target: &str, outcomes: &[(&str, Outcome)]) -> i64 {
    harness.advance(SECOND).await;
    let lease = harness.lease(&[target]).await;
    assert_eq!((lease.purpose, lease.clean), (Purpose::Probe, true));
    assert_eq!(lease.only, Vec::from_iter(outcomes.iter().map(|(test, _)| *test)));
    harness.client.finish(lease.id, &report(outcomes.iter().map(|&(id, outcome)| result(id, outcome)))).await.unwrap();
    lease.job
}

/// Asserts that some rule shows a job as its latest trial.
async fn assert_counted(harness: &Harness, target: &str, job: i64) {
    assert!(rules(harness, target).await.iter().any(|rule| rule.trial.as_ref().is_some_and(|trial| trial.job == job)));
}

async fn a_test_is_proposed_where_it_keeps_passing_and_nowhere_else(engine: Engine) {
    use Outcome::{Fail, Pass};
    const BOTH: &[&str] = &["jit/fixed", "jit/fickle"];
    let list = "[\n['arch == x87 or arch == ia32', {\n  # BUG(v8:41): It hangs.\n  'fixed': [SKIP],\n  'fickle': [SKIP],\n}],\n]\n";
    let harness = start(engine, PROBED, list).await;
    skip(&harness, "ia32", BOTH).await;
    let on_ia32 = probe(&harness, "ia32", &[("jit/fickle", Fail), ("jit/fixed", Fail)]).await;
    skip(&harness, "x87", BOTH).await;
    probe(&harness, "x87", &[("jit/fickle", Pass), ("jit/fixed", Pass)]).await;
    let second = probe(&harness, "x87", &[("jit/fickle", Fail), ("jit/fixed", Pass)]).await;
    assert_counted(&harness, "x87", second).await;
    assert_eq!(tasks(&harness).await, []);

    let config = format!("{PROBED}{LISTS}");
    let harness = harness.stop().await.start(&config).await;
    let third = probe(&harness, "x87", &[("jit/fixed", Pass)]).await;
    let task = task_in(&harness, TaskState::Open).await;
    assert_eq!((task.title.as_str(), task.commit.unwrap().label().as_str()), ("Enable jit/fixed on x87", "r2"));
    assert_counted(&harness, "x87", third).await;
    assert_counted(&harness, "ia32", on_ia32).await;
    assert_eq!(harness.try_lease(&["x87", "ia32"]).await, None, "every answer is known for this commit");
    let rule = rules(&harness, "x87").await.into_iter().find(|rule| rule.test == "jit/fixed").unwrap();
    assert_eq!((rule.task, rule.bug.as_deref(), rule.line, rule.specific), (Some(task.id), Some("v8:41"), 4, true));
    assert_eq!(rule.also_on, ["ia32"]);

    let query =
        ListPatchQuery { target: "x87".into(), test: "jit/fixed".into(), change: None, reason: None, bug: None };
    let patch = harness.setup.folder.path().join("enable.patch");
    std::fs::write(&patch, harness.client.list_patch(PROJECT, &query).await.unwrap()).unwrap();
    harness.upstream().git(["am", patch.to_str().unwrap()]);
    let enabler = harness.upstream().head();
    let harness = harness.stop().await.start(&config).await;
    let done = task_in(&harness, TaskState::Done).await;
    assert_eq!((done.id, done.closed_by[0].hash), (task.id, enabler));
    assert_eq!((rules(&harness, "x87").await.len(), rules(&harness, "ia32").await.len()), (1, 2));
    assert_eq!(tasks(&harness).await.len(), 1);
    assert_eq!(refusal(harness.client.list_patch(PROJECT, &query).await).0, 409);
}

#[tokio::test]
async fn a_skipped_test_is_judged_by_its_parts_and_withdrawn_when_it_fails_again() {
    let harness = start(Engine::Sqlite, PROBED, "[['arch == x87', {'math': [SKIP]}]]").await;
    let probe = async |outcome| {
        harness.advance(SECOND).await;
        let lease = harness.lease(&["x87"]).await;
        assert_eq!(lease.only, ["jit/math"]);
        let parts = [result("jit/math/sin", Outcome::Pass), result("jit/math/cos", outcome)];
        harness.client.finish(lease.id, &report(parts)).await.unwrap();
    };
    skip(&harness, "x87", &["jit/math"]).await;
    for _ in 0..3 {
        probe(Outcome::Pass).await;
    }
    task_in(&harness, TaskState::Open).await;
    harness.upstream().commit("Break it again", &[]);
    harness.sync().await;
    skip(&harness, "x87", &["jit/math"]).await;
    probe(Outcome::Crash).await;
    assert!(task_in(&harness, TaskState::Moot).await.reason.contains("crash"));
}

#[tokio::test]
async fn ordinary_passes_count_from_the_rule_on() {
    let harness = start(Engine::Sqlite, OWN_CI, "[['arch == x87', {'a': [FAIL], 'b': [PASS, FAIL]}]]").await;
    let passing = tap(&["ok - a # TODO", "ok - b"]);
    let mut last = 0;
    for commit in ["r1", "r2", &harness.upstream().commit("Change", &[]).to_string()] {
        last = harness.upload(commit, "x87", &[("jit", &passing)]).await.id;
    }
    assert_counted(&harness, "x87", last).await;
    assert_eq!(tasks(&harness).await, []);
    harness.upload(&harness.upstream().commit("Change", &[]).to_string(), "x87", &[("jit", &passing)]).await;
    assert_eq!(task_in(&harness, TaskState::Open).await.title, "Enable jit/a on x87");
    assert_eq!(tasks(&harness).await.len(), 1, "a flaky test is expected to pass a few times");
    assert!(harness.jobs().await.iter().all(|job| job.purpose == Purpose::History));
}

#[tokio::test]
async fn a_misspelt_platform_and_a_deleted_test_get_a_warning_with_file_and_line() {
    let list =
        "[\n['arch == x78', {\n  'add': [SKIP],\n}],\n[ALWAYS, {\n  'deleted': [SKIP],\n  'kept': [SKIP],\n}],\n]\n";
    let harness = start(Engine::Sqlite, PROBED, list).await;
    assert_eq!(Vec::from_iter(rules(&harness, "x87").await.iter().map(|rule| &rule.test)), ["jit/deleted", "jit/kept"]);
    skip(&harness, "x87", &["jit/kept"]).await;
    let warnings = warnings(&harness).await;
    assert_eq!(Vec::from_iter(warnings.iter().map(|it| (it.file.as_str(), it.line))), [(LIST, 2), (LIST, 6)]);
    assert!(warnings[0].message.contains("x78") && warnings[1].message.contains("jit/deleted"), "{warnings:?}");
}

#[tokio::test]
async fn a_list_that_cannot_be_read_enables_nothing() {
    let harness = start(Engine::Sqlite, OWN_CI, "[[ALWAYS, {'a': [SKIP]}]]").await;
    harness.upstream().commit("Slip", &[(LIST, "[\n[ALWAYS, {'a' [SKIP]}]]")]);
    harness.sync().await;
    let warning = warnings(&harness).await.pop().unwrap();
    assert_eq!((warning.file.as_str(), warning.line), (LIST, 2));
    assert_eq!(rules(&harness, "x87").await[0].since.as_ref().unwrap().label(), "r2");
    let summary = harness.client.disabled_summaries(PROJECT).await.unwrap().remove(0);
    assert_eq!((summary.rules, summary.specific, summary.trend.last().unwrap().rules), (1, 0, 1));
}

#[tokio::test]
async fn tests_that_go_unrun_without_a_rule_are_gaps() {
    let harness = start(Engine::Sqlite, OWN_CI, "[['arch == x87', {'ruled': [SKIP]}]]").await;
    harness.upload("r1", "ia32", &[("jit", &tap(&["ok - simd", "ok - wasm", "ok - ruled"]))]).await;
    harness.upload("r2", "ia32", &[("jit", &tap(&["ok - simd", "ok - wasm", "ok - ruled", "ok - newer"]))]).await;
    harness.upload("r1", "x87", &[("jit", &tap(&["ok - simd # SKIP no SSE"]))]).await;
    harness.step().await;
    let gaps = harness.client.test_gaps(PROJECT, &GapFilter::default(), None).await.unwrap();
    let gaps = gaps.iter().map(|gap| format!("{} {} {} {:?}", gap.target, gap.test, gap.kind, gap.runs_on));
    assert_eq!(Vec::from_iter(gaps), [r#"x87 jit/simd skipped ["ia32"]"#, r#"x87 jit/wasm absent ["ia32"]"#]);
}

#[tokio::test]
async fn rules_are_those_of_a_stock_build_and_of_each_results_own_variant() {
    let list = "[['not has_webassembly', {'wasm': [SKIP]}], ['variant != future', {'new': [SKIP]}], [ALWAYS, {'bad': [FAIL]}]]";
    let harness = start(Engine::Sqlite, OWN_CI, list).await;
    let lines = "jit/new future: PASS\njit/bad future: PASS\n=== All tests succeeded\n";
    assert_counted(&harness, "x87", harness.upload("r2", "x87", &[("v8", lines)]).await.id).await;
    let trials = rules(&harness, "x87").await.into_iter().map(|rule| (rule.test, rule.trial.map(|it| it.outcome)));
    assert_eq!(Vec::from_iter(trials), [("jit/bad".into(), Some(Outcome::XFail)), ("jit/new".into(), None)]);
}

#[tokio::test]
async fn every_rule_is_probed_in_a_project_of_one_target_and_no_ports() {
    let config = PROBED.replace("[targets.ia32]", "");
    let harness = start(Engine::Sqlite, &config, "[[ALWAYS, {'everywhere': [SKIP]}]]").await;
    skip(&harness, "x87", &["jit/everywhere"]).await;
    probe(&harness, "x87", &[("jit/everywhere", Outcome::Fail)]).await;
}

#[tokio::test]
async fn a_probe_asks_a_runner_for_what_it_skips_on_this_target_alone() {
    let list = "[[ALWAYS, {'everywhere': [SKIP]}], ['arch == x87', {'here': [SKIP]}]]";
    let runner = "[targets.x87]\n[[tests]]\nname = \"all\"\nrun = \"./run-tests\"\n[probes]\nevery = \"1ms\"\n";
    let harness = start(Engine::Sqlite, &format!("{PORTS}{runner}"), list).await;
    let lease = harness.lease(&["x87"]).await;
    harness.client.finish(lease.id, &report([result("all/jit/add", Outcome::Pass)])).await.unwrap();
    for _ in 0..3 {
        probe(&harness, "x87", &[("all/jit/here", Outcome::Pass)]).await;
    }
    assert_eq!(task_in(&harness, TaskState::Open).await.title, "Enable jit/here on x87");

    let harness = start(Engine::Sqlite, PROBED, list).await;
    skip(&harness, "x87", &["jit/everywhere", "jit/here"]).await;
    probe(&harness, "x87", &[("jit/here", Outcome::Fail)]).await;
}

#[tokio::test]
async fn a_rule_is_not_stale_because_a_run_left_its_test_out() {
    let stale = async |harness: &Harness| Vec::from_iter(warnings(harness).await.iter().map(|it| it.line));
    let list = "[[ALWAYS, {\n'es6/map': [FAIL],\n'test-api/Lock': [FAIL],\n'test-api/Gone': [FAIL],\n'a*': [FAIL],\n\
                'ad*': [FAIL],\n'add': [FAIL]}]]";
    let harness = start(Engine::Sqlite, PROBED, list).await;
    harness.upstream().commit("Add tests", &[("test/jit/es6/map.js", ""), ("test/jit/test-api.cc", "TEST(Lock) {}")]);
    harness.sync().await;
    skip(&harness, "x87", &[]).await;
    assert_eq!(stale(&harness).await, [4]);

    let harness = start(Engine::Sqlite, PROBED, "[[ALWAYS, {'x': [FAIL], 'y': [FAIL], 'z': [FAIL]}]]").await;
    skip(&harness, "x87", &[]).await;
    assert_eq!(stale(&harness).await, [0; 0], "most rules match nothing");

    let harness = start(Engine::Sqlite, OWN_CI, "[[ALWAYS, {\n'shard': [FAIL],\n'typo': [FAIL]}]]").await;
    harness.upload("r1", "x87", &[("jit", &tap(&["ok - add", "ok - shard"]))]).await;
    harness.upload("r2", "x87", &[("jit", &tap(&["ok - add"]))]).await;
    assert_eq!(stale(&harness).await, [3]);
}
