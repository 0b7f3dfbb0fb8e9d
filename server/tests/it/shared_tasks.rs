//! One mistake that shows on several targets, and the ids of regressions.

use portbot_model::api::*;

use crate::harness::*;
use crate::own_ci::{OWN_CI, tap};

on_both_engines!(
    one_mistake_is_one_task_until_every_target_is_fixed,
    a_target_that_turns_out_to_have_another_culprit_gets_its_own_task,
    tasks_that_were_stored_for_each_target_keep_their_numbers_and_notes,
    a_regression_keeps_its_id_for_life,
);

const PASS: &str = "ok - sum";
const FAIL: &str = "not ok - sum";

async fn start(engine: Engine, config: &str) -> Harness {
    let setup = Setup::new(engine).await;
    (2..=8).for_each(|position| _ = setup.upstream.commit(&format!("Change {position}"), &[]));
    setup.start(config).await
}

/// Uploads one result for each commit, and has each analysed before the next.
async fn send(harness: &Harness, target: &str, results: &[(&str, &str)]) {
    for (commit, point) in results {
        harness.upload(commit, target, &[("unit", &tap(&[point]))]).await;
        harness.step().await;
    }
}

/// Each task's number, state and targets.
async fn tasks(harness: &Harness) -> Vec<String> {
    harness.step().await;
    let mut tasks = harness.tasks().await;
    tasks.sort_by_key(|task| task.id);
    tasks.iter().map(|task| format!("{} {} {}", task.id, task.state, task.targets.join(" "))).collect()
}

async fn give(harness: &Harness, task: i64, action: Action, text: &str, commit: Option<&str>) {
    let verdict = GiveVerdict { tasks: vec![task], action, text: text.into(), commit: commit.map(Into::into) };
    harness.client.give_verdict(PROJECT, &verdict).await.unwrap();
}

async fn one_mistake_is_one_task_until_every_target_is_fixed(engine: Engine) {
    let config = format!("{OWN_CI}port = \"x87\"\n{PORTS}");
    let harness = start(engine, &config).await;
    for target in ["x87", "ppc64", "ia32"] {
        send(&harness, target, &[("r2", PASS), ("r3", FAIL)]).await;
    }
    assert_eq!(tasks(&harness).await, ["1 open x87 ia32 ppc64"]);
    let task = harness.tasks().await.remove(0);
    assert_eq!((task.target.as_deref(), &*task.title), (Some("x87"), "unit/sum fails on x87, ia32, ppc64"));
    let by_target = |target: &str| TaskFilter { target: Some(target.into()), ..TaskFilter::default() };
    let by_port = TaskFilter { port: Some("x87".into()), ..TaskFilter::default() };
    for filter in [by_target("x87"), by_target("ia32"), by_target("ppc64"), by_port] {
        assert_eq!(harness.client.tasks(PROJECT, &filter, None).await.unwrap(), std::slice::from_ref(&task));
    }
    assert_eq!(Vec::from_iter(harness.regressions().await.iter().map(|it| it.task)), [Some(1); 3]);

    send(&harness, "x87", &[("r4", PASS)]).await;
    send(&harness, "ppc64", &[("r4", PASS)]).await;
    let harness = harness.stop().await.start(&config).await;
    assert_eq!(tasks(&harness).await, ["1 open x87 ia32 ppc64"]);
    assert!(harness.tasks().await[0].reason.ends_with("It still fails on ia32."));

    send(&harness, "ia32", &[("r4", FAIL), ("r5", PASS)]).await;
    assert_eq!(tasks(&harness).await, ["1 done x87 ia32 ppc64"]);
    assert_eq!(Vec::from_iter(harness.tasks().await[0].closed_by.iter().map(CommitInfo::label)), ["r4", "r5"]);
}

async fn a_target_that_turns_out_to_have_another_culprit_gets_its_own_task(engine: Engine) {
    let harness = start(engine, OWN_CI).await;
    send(&harness, "x87", &[("r2", PASS), ("r3", FAIL)]).await;
    send(&harness, "ia32", &[("r1", PASS), ("r6", FAIL)]).await;
    assert_eq!(tasks(&harness).await, ["1 open x87 ia32"]);
    send(&harness, "ia32", &[("r4", PASS)]).await;
    assert_eq!(tasks(&harness).await, ["1 open x87", "2 open ia32"]);
}

#[tokio::test]
async fn another_test_or_a_failure_that_had_ended_is_another_mistake() {
    let harness = start(Engine::Sqlite, OWN_CI).await;
    send(&harness, "x87", &[("r2", PASS), ("r3", FAIL), ("r4", PASS)]).await;
    send(&harness, "ppc64", &[("r2", "ok - product"), ("r3", "not ok - product")]).await;
    send(&harness, "ia32", &[("r8", FAIL)]).await;
    assert_eq!(tasks(&harness).await, ["1 done x87", "2 open ppc64", "3 open ia32"]);
}

#[tokio::test]
async fn a_blame_holds_for_every_target_and_a_skip_on_one_is_no_fix() {
    let harness = start(Engine::Sqlite, OWN_CI).await;
    for target in ["x87", "ia32"] {
        send(&harness, target, &[("r2", PASS), ("r3", FAIL)]).await;
    }
    give(&harness, 1, Action::Blame, "", Some("r2")).await;
    let culprits = harness.regressions().await.into_iter().map(|it| it.culprit.unwrap().label());
    assert_eq!(Vec::from_iter(culprits), ["r2", "r2"]);
    send(&harness, "x87", &[("r4", PASS)]).await;
    send(&harness, "ia32", &[("r4", "ok - sum # SKIP")]).await;
    assert_eq!(tasks(&harness).await, ["1 moot x87 ia32"]);
}

#[tokio::test]
async fn a_shared_task_outlasts_a_force_push_and_the_loss_of_its_first_target() {
    let harness = start(Engine::Sqlite, OWN_CI).await;
    for target in ["x87", "ia32"] {
        send(&harness, target, &[("r7", PASS), ("r8", FAIL)]).await;
    }
    give(&harness, 1, Action::Claim, "", None).await;
    let harness = harness.stop().await.start("[targets.ia32]\n").await;
    assert_eq!(tasks(&harness).await, ["1 claimed ia32"]);

    let harness = harness.stop().await.start(OWN_CI).await;
    harness.upstream().git(["reset", "--quiet", "--hard", "HEAD~1"]);
    let again = harness.upstream().commit("The same mistake", &[]).to_string();
    harness.sync().await;
    send(&harness, "ia32", &[(&again, FAIL)]).await;
    assert_eq!(tasks(&harness).await, ["1 claimed ia32"]);
    send(&harness, "x87", &[(&again, FAIL)]).await;
    assert_eq!(tasks(&harness).await, ["1 claimed x87 ia32"]);
}

async fn tasks_that_were_stored_for_each_target_keep_their_numbers_and_notes(engine: Engine) {
    let harness = start(engine, OWN_CI).await;
    send(&harness, "x87", &[("r7", PASS), ("r8", FAIL)]).await;
    // An import stores the second task as release a49f8b2 did.
    let record = VerdictRecord {
        uid: "note".into(),
        branch: None,
        kind: TaskKind::Regression,
        scope: "ia32".into(),
        key: format!("unit/sum at {}", harness.upstream().head()),
        identity: None,
        action: Action::Note,
        actor: "porter".into(),
        at: 1,
        text: "Seen on ia32".into(),
        commit: None,
        identities: Vec::new(),
    };
    harness.client.import_verdicts(PROJECT, &[record]).await.unwrap();
    send(&harness, "ia32", &[("r7", PASS), ("r8", FAIL)]).await;
    assert_eq!(tasks(&harness).await, ["1 open x87", "2 open ia32"]);
    assert_eq!(harness.client.task(2).await.unwrap().timeline[0].text, "Seen on ia32");
}

async fn a_regression_keeps_its_id_for_life(engine: Engine) {
    let harness = start(engine, OWN_CI).await;
    let ids = async |harness: &Harness| Vec::from_iter(harness.regressions().await.into_iter().map(|it| it.id));
    send(&harness, "x87", &[("r1", PASS), ("r6", FAIL)]).await;
    let first = ids(&harness).await;
    // A later failure, an earlier one, and an upload that replaces the job of the first.
    for (commit, point) in [("r7", FAIL), ("r3", FAIL), ("r6", "ok - product")] {
        send(&harness, "x87", &[(commit, point)]).await;
        assert_eq!(ids(&harness).await, first);
    }
    let harness = harness.stop().await.start(OWN_CI).await;
    assert_eq!(ids(&harness).await, first);

    harness.upstream().git(["reset", "--quiet", "--hard", "HEAD~6"]);
    let commits = ["Break", "Fix", "Break again"].map(|title| harness.upstream().commit(title, &[]).to_string());
    harness.sync().await;
    send(&harness, "x87", &[(&commits[0], FAIL), (&commits[1], PASS), (&commits[2], FAIL)]).await;
    let [open, fixed] = &ids(&harness).await[..] else { panic!("expected two regressions") };
    assert!(*fixed == first[0] && open != fixed);
    assert_eq!(harness.client.regression(PROJECT, fixed).await.unwrap().state, RegressionState::Fixed);
}
