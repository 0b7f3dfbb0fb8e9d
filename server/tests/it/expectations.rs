//! Expectations that people record in Portbot, and waived regressions.

use portbot_model::Outcome::{Crash, Fail, Pass, Skip, XFail, XPass};
use portbot_model::api::*;
use portbot_model::{Outcome, Purpose, Status};
use portbot_results::lists::apply_recorded;

use crate::harness::*;
use crate::own_ci::{OWN_CI, failures_only, tap};
use crate::web::visitor::Visitor;

on_both_engines!(an_expectation_and_its_withdrawal_neither_fix_nor_blame_a_commit);

const RUNNER: &str =
    "start = \"r1\"\n[targets.x87]\n[[tests]]\nname = \"unit\"\nrun = \"run\"\n[probes]\nevery = \"1ms\"\n";

fn expectation(test: &str, outcomes: &[Outcome]) -> NewExpectation {
    let (target, reason) = ("x87".into(), "Rounds <twice>.".into());
    NewExpectation { target, test: test.into(), variants: Vec::new(), outcomes: outcomes.to_vec(), reason }
}

async fn expect(harness: &Harness, test: &str, outcomes: &[Outcome]) -> RecordedExpectation {
    harness.client.record_expectation(PROJECT, &expectation(test, outcomes)).await.unwrap()
}

async fn withdraw(harness: &Harness, test: &str) {
    let key = ExpectationKey { target: "x87".into(), test: test.into() };
    harness.client.withdraw_expectation(PROJECT, &key).await.unwrap();
}

async fn push(harness: &Harness, commits: usize) {
    (0..commits).for_each(|_| _ = harness.upstream().commit("Change", &[]));
    harness.sync().await;
}

async fn x87(harness: &Harness) -> TargetSummary {
    harness.step().await;
    harness.client.project(PROJECT).await.unwrap().targets.into_iter().find(|target| target.name == "x87").unwrap()
}

/// Runs every job as a worker whose runner heeds what it is told. Returns the leases.
async fn work(harness: &Harness, sum: impl Fn(u32) -> Outcome) -> Vec<Lease> {
    let mut leases = Vec::new();
    harness.advance(SECOND).await;
    while let Some(lease) = harness.try_lease(&["x87"]).await {
        assert!(leases.len() < 100, "the search does not end");
        let landing = harness.client.job(lease.job).await.unwrap().job.commit.landing;
        let recorded = Vec::from_iter(lease.expectations.iter().filter(|it| it.applies_to_job(&lease.only)).cloned());
        let mut tests = vec![result("unit/other", Pass), result("unit/sum", sum(landing))];
        tests.retain(|test| lease.only.is_empty() || lease.only.contains(&test.id()));
        tests.retain(|test| !recorded.iter().any(|it| it.is_skip() && it.names(&test.id())));
        tests.iter_mut().for_each(|test| apply_recorded(&recorded, test));
        harness.client.finish(lease.id, &RunReport { clean: lease.clean, ..report(tests) }).await.unwrap();
        leases.push(lease);
        harness.advance(SECOND).await;
    }
    leases
}

/// The only regression: its state, its culprit, and the commit that ended it.
async fn regression(harness: &Harness) -> (RegressionState, Option<u32>, Option<u32>) {
    let all = harness.regressions().await;
    let [only] = &all[..] else { panic!("{all:#?}") };
    (only.state, only.culprit.as_ref().map(|it| it.landing), only.ended_by.as_ref().map(|it| it.landing))
}

async fn an_expectation_and_its_withdrawal_neither_fix_nor_blame_a_commit(engine: Engine) {
    let truth = |landing| if (3..13).contains(&landing) { Fail } else { Pass };
    for outcome in [Fail, Skip] {
        let harness = Setup::new(engine).await.start(RUNNER).await;
        push(&harness, 5).await;
        let search = work(&harness, truth).await;
        let steps = Vec::from_iter(search.iter().filter(|lease| lease.purpose == Purpose::Bisect));
        assert!(!steps.is_empty() && steps.iter().all(|lease| lease.only == ["unit/sum"]));
        assert_eq!(regression(&harness).await, (RegressionState::Broken, Some(3), None));

        assert_eq!(expect(&harness, "sum", &[outcome]).await.warnings, [""; 0]);
        work(&harness, truth).await;
        let target = x87(&harness).await;
        assert!(target.green && target.latest.as_ref().is_some_and(|cell| !cell.unsteady), "{outcome}: {target:?}");
        push(&harness, 2).await;
        work(&harness, truth).await;
        let harness = harness.stop().await.start(RUNNER).await;
        assert_eq!(regression(&harness).await, (RegressionState::Skipped, Some(3), None));
        assert!(harness.regressions().await[0].reason.contains("Not fixed: admin "));
        assert_eq!(harness.tasks().await[0].state, TaskState::Moot);

        withdraw(&harness, "sum").await;
        push(&harness, 2).await;
        work(&harness, truth).await;
        assert_eq!(regression(&harness).await, (RegressionState::Broken, Some(3), None));
        assert_eq!(Vec::from_iter(harness.tasks().await.iter().map(|task| task.state)), [TaskState::Open]);

        expect(&harness, "unit/sum", &[outcome]).await;
        push(&harness, 6).await;
        let probes = work(&harness, truth).await.into_iter().filter(|lease| lease.purpose == Purpose::Probe);
        assert!(Vec::from_iter(probes).iter().all(|lease| lease.only == ["unit/sum"]));
        let enable = async || harness.tasks().await.into_iter().find(|task| task.kind == TaskKind::ReEnable).unwrap();
        assert_eq!(enable().await.state, TaskState::Open);
        withdraw(&harness, "unit/sum").await;
        work(&harness, truth).await;
        assert_eq!(enable().await.reason, "admin withdrew its expectation.");
        assert_eq!(regression(&harness).await, (RegressionState::Fixed, Some(3), Some(13)));
    }
}

#[tokio::test]
async fn an_expectation_applies_to_uploads_of_its_own_target() {
    let harness = Harness::start(OWN_CI).await;
    push(&harness, 4).await;
    let upload = async |commit, target, failed: &[&str]| {
        let run = harness.upload(commit, target, &[("unit", &failures_only(failed, 9))]).await.run.unwrap();
        (run.status, run.counts.of(XFail))
    };
    upload("r1", "x87", &[]).await;
    upload("r2", "x87", &["sum"]).await;
    assert_eq!(expect(&harness, "unit/sum", &[Crash]).await.warnings.len(), 1);
    assert_eq!(upload("r3", "x87", &["sum"]).await, (Status::Fail, 0));
    assert_eq!(regression(&harness).await, (RegressionState::Broken, Some(2), None));
    expect(&harness, "unit/sum", &[]).await;
    assert_eq!(upload("r4", "x87", &["sum"]).await, (Status::Pass, 1));
    assert_eq!(regression(&harness).await, (RegressionState::Skipped, Some(2), None));
    withdraw(&harness, "sum").await;
    upload("r5", "x87", &["sum"]).await;
    assert_eq!(regression(&harness).await, (RegressionState::Broken, Some(2), None));

    expect(&harness, "unit/s*", &[]).await;
    assert_eq!(upload("r5", "ia32", &["sum"]).await, (Status::Fail, 0));
    let passed = harness.upload("r5", "x87", &[("unit", &tap(&["ok - sub"]))]).await;
    assert_eq!(passed.run.unwrap().counts.of(XPass), 1);
}

#[tokio::test]
async fn an_expectation_is_signed_listed_and_withdrawn_from_the_page() {
    let harness = Harness::start(RUNNER).await;
    let ana = harness.client_with("ana", &[Role::Triage]).await;
    let request = expectation("unit/sum", &[Crash, Fail]);
    let first = ana.record_expectation(PROJECT, &request).await.unwrap();
    assert!(first.warnings[0].contains("check the name"));
    harness.advance(SECOND).await;
    assert_eq!(ana.record_expectation(PROJECT, &request).await.unwrap(), first);
    let rules = async || ana.disabled(PROJECT, &DisabledFilter::default(), None).await.unwrap();
    assert_eq!(Vec::from_iter(rules().await.into_iter().map(|rule| rule.recorded)), [Some(first.expectation)]);

    for (request, words) in [
        (NewExpectation { reason: " \n".into(), ..request.clone() }, "`reason` is empty"),
        (NewExpectation { target: "x78".into(), ..request.clone() }, "has no target"),
        (NewExpectation { variants: vec!["gc".into()], ..request.clone() }, "no variant `gc`"),
        (expectation("unit/sum", &[Skip, Fail]), "`skip` alone"),
        (expectation("unit/sum", &[Pass]), "`skip` alone"),
        (expectation("uint/sum", &[]), "has never run"),
        (expectation("*", &[]), "a wildcard begins"),
    ] {
        let (_, message) = refusal(ana.record_expectation(PROJECT, &request).await);
        assert!(message.contains(words), "{message}");
    }

    let visitor = Visitor::new(&harness, ana.token());
    let page = visitor.get("/p/jit/disabled").await;
    let row = page.text("#rules tbody");
    assert!(["unit/sum", "Rounds <twice>.", "fail or crash", "by ana"].iter().all(|text| row.contains(text)), "{row}");
    assert_eq!(Visitor::new(&harness, None).get("/p/jit/disabled").await.forms().count(), 0);
    assert_eq!(visitor.press(&page, "Withdraw", &[]).await.status, 303);
    assert_eq!(rules().await, []);
    assert_eq!(visitor.press(&page, "Withdraw", &[]).await.status, 404);
}

#[tokio::test]
async fn a_waived_regression_marks_its_target_until_something_else_fails() {
    let harness = Harness::start(OWN_CI).await;
    push(&harness, 1).await;
    harness.upload("r1", "x87", &[("unit", &tap(&["ok - sum", "ok - other"]))]).await;
    harness.upload("r2", "x87", &[("unit", &tap(&["not ok - sum", "ok - other"]))]).await;
    let tasks = Vec::from_iter(harness.regressions().await[0].task);
    let give = async |action| {
        let verdict = GiveVerdict { tasks: tasks.clone(), action, text: "A fault of QEMU.".into(), commit: None };
        harness.client.give_verdict(PROJECT, &verdict).await.unwrap();
    };
    give(Action::Waive).await;
    let waived = harness.regressions().await.remove(0);
    assert_eq!((waived.state, &*waived.waiver.unwrap().reason), (RegressionState::Waived, "A fault of QEMU."));
    let target = x87(&harness).await;
    assert!(target.latest.unwrap().waived && !target.green);
    assert_eq!(harness.client.broken_targets(PROJECT).await.unwrap(), []);
    assert!(harness.get("projects/jit/targets/x87/badge.svg").await.text().await.unwrap().contains("waived"));
    let visitor = Visitor::admin(&harness);
    for page in ["", "/console", "/regressions", &format!("/regressions/{}", waived.id)] {
        assert!(visitor.get(&format!("/p/jit{page}")).await.text("main .badge").contains("waived"), "{page}");
    }

    push(&harness, 1).await;
    harness.upload("r3", "x87", &[("unit", &tap(&["not ok - sum", "not ok - other"]))]).await;
    assert!(!x87(&harness).await.latest.unwrap().waived);
    assert_eq!(harness.client.broken_targets(PROJECT).await.unwrap()[0].since.landing, 3);
    give(Action::Reopen).await;
    assert!(harness.regressions().await.iter().all(|it| it.state == RegressionState::Broken && it.waiver.is_none()));
}

#[tokio::test]
async fn a_crash_of_a_test_that_is_expected_to_fail_is_open_until_it_only_fails_again() {
    let harness = Harness::start(RUNNER).await;
    let truth = |landing| if (4..7).contains(&landing) { Crash } else { Fail };
    expect(&harness, "unit/sum", &[Fail]).await;
    for tip in 2..=8 {
        push(&harness, 1).await;
        work(&harness, truth).await;
        let open = harness.regressions().await.into_iter().filter(|it| it.state.is_open());
        let open = Vec::from_iter(open.map(|it| (it.causes[0].outcome, it.first_bad.landing)));
        assert_eq!(open, Vec::from_iter((truth(tip) == Crash).then_some((Crash, 4))), "r{tip}");
    }
    assert!(harness.regressions().await.iter().all(|it| it.state == RegressionState::Skipped));
}

#[tokio::test]
async fn no_commit_gets_the_credit_when_a_skip_lets_the_rest_of_the_suite_pass() {
    let harness = Harness::start(RUNNER).await;
    let work_on = async |commits| {
        push(&harness, commits).await;
        harness.advance(SECOND).await;
        while let Some(lease) = harness.try_lease(&["x87"]).await {
            let landing = harness.client.job(lease.job).await.unwrap().job.commit.landing;
            let is_spoilt = landing >= 3 && lease.expectations.is_empty();
            let tests = vec![result("unit/other", if is_spoilt { Crash } else { Pass })];
            harness.client.finish(lease.id, &RunReport { clean: lease.clean, ..report(tests) }).await.unwrap();
            harness.advance(SECOND).await;
        }
    };
    work_on(3).await;
    assert_eq!(regression(&harness).await, (RegressionState::Broken, Some(3), None));
    expect(&harness, "unit/sum", &[Skip]).await;
    work_on(1).await;
    assert_eq!(regression(&harness).await, (RegressionState::Fixed, Some(3), None));
}
