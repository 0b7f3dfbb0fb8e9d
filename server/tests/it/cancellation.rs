//! A job that a person has cancelled is no failure, and stays cancelled.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use portbot_model::api::*;
use portbot_model::{Outcome, Purpose, Status};

use crate::harness::*;

const SUITE: &str = "[[tests]]\nname = \"unit\"\nrun = \"run\"\n";

on_both_engines!(a_cancelled_job_loses_its_lease_and_runs_again_only_on_request);

async fn a_cancelled_job_loses_its_lease_and_runs_again_only_on_request(engine: Engine) {
    let harness = Setup::new(engine).await.start(TARGETS).await;
    let lease = harness.lease(&["x87"]).await;
    let ada = harness.client_with("ada", &[Role::Triage]).await;
    for _ in 0..2 {
        let job = ada.cancel_job(lease.job).await.unwrap();
        assert_eq!((job.state, job.run, job.cancelled_by.as_deref()), (JobState::Cancelled, None, Some("ada")));
    }
    assert!(harness.client.heartbeat(lease.id).await.unwrap_err().is_lease_lost());
    assert!(harness.client.finish(lease.id, &report([])).await.unwrap_err().is_lease_lost());

    let harness = harness.stop().await.start(TARGETS).await;
    harness.advance(48 * 60 * MINUTE).await;
    assert_eq!(harness.try_lease(&["x87"]).await, None);
    let tip = harness.upstream().commit("Change", &[]);
    harness.sync().await;
    assert_eq!(harness.lease(&["x87"]).await.commit, tip);
    assert_eq!(harness.try_lease(&["x87"]).await, None);

    assert_eq!(harness.client.retry_job(lease.job).await.unwrap().cancelled_by, None);
    let again = harness.lease(&["x87"]).await;
    assert_eq!(again.job, lease.job);
    harness.client.finish(again.id, &report([])).await.unwrap();
    assert_eq!(refusal(harness.client.cancel_job(lease.job).await).0, 409);
    let repeat = harness.client.retry_job(lease.job).await.unwrap();
    assert_eq!((repeat.purpose, repeat.commit.hash), (Purpose::Confirm, lease.commit));
}

#[tokio::test]
async fn a_search_says_that_its_job_was_cancelled_and_goes_on_hours_later() {
    let harness = Harness::start(&format!("{TARGETS}{SUITE}")).await;
    let finish = async |lease: Lease, outcome| {
        harness.client.finish(lease.id, &report([result("unit/add", outcome)])).await.unwrap();
    };
    let good = harness.lease(&["x87"]).await;
    finish(good.clone(), Outcome::Pass).await;
    let bad = harness.upstream().commit("Break it", &[]);
    harness.sync().await;
    finish(harness.lease(&["x87"]).await, Outcome::Fail).await;
    let mut cancelled = Vec::new();
    while let Some(lease) = harness.try_lease(&["x87"]).await {
        assert!(!cancelled.contains(&lease.job) && cancelled.len() < 3, "{cancelled:?}");
        cancelled.push(harness.client.cancel_job(lease.job).await.unwrap().id);
    }
    let found =
        async || harness.client.regressions(PROJECT, &RegressionFilter::default(), None).await.unwrap().remove(0);
    let Regression { reason, culprit, .. } = found().await;
    assert!(reason.contains("admin cancelled job") && culprit.is_none(), "{reason}");

    harness.advance(7 * 60 * MINUTE).await;
    while let Some(lease) = harness.try_lease(&["x87"]).await {
        let outcome = if lease.commit == bad { Outcome::Fail } else { Outcome::Pass };
        finish(lease, outcome).await;
    }
    let Regression { reason, culprit, .. } = found().await;
    assert!(!reason.contains("cancelled") && culprit.unwrap().hash == bad, "{reason}");
}

#[tokio::test]
async fn a_persons_try_is_theirs_to_cancel() {
    let harness = Harness::start(TARGETS).await;
    let history = harness.lease(&["x87"]).await;
    let guest = harness.client_with("guest", &[Role::Try]).await;
    let patch = BASE64_STANDARD.encode("diff --git a/a b/a\n");
    let request = NewTry { patch, base: None, targets: vec!["x87".into()], title: "Fix".into(), allow_network: false };
    let id = guest.create_try(PROJECT, &request).await.unwrap().id;
    let lease = harness.lease(&["x87"]).await;

    assert_eq!(refusal(guest.cancel_job(history.job).await).0, 403);
    assert_eq!(refusal(harness.client_with("ada", &[Role::Triage]).await.cancel_job(lease.job).await).0, 403);
    guest.cancel_job(lease.job).await.unwrap();
    let tried = guest.get_try(id).await.unwrap();
    assert_eq!((tried.verdict, &*tried.targets[0].reason), (Some(Status::Incomplete), "It was cancelled."));

    guest.retry_job(lease.job).await.unwrap();
    let lease = harness.lease(&["x87"]).await;
    guest.cancel_try(id).await.unwrap();
    assert!(harness.client.heartbeat(lease.id).await.unwrap_err().is_lease_lost());
}

#[tokio::test]
async fn a_base_that_two_peoples_tries_share_is_neithers_to_cancel() {
    let harness = Harness::start(TARGETS).await;
    let patch = BASE64_STANDARD.encode("diff --git a/a b/a\n");
    let request = NewTry { patch, base: None, targets: vec!["x87".into()], title: "Fix".into(), allow_network: false };
    let guest = harness.client_with("guest", &[Role::Try]).await;
    let base = guest.create_try(PROJECT, &request).await.unwrap().targets[0].base_job;
    assert_eq!(harness.client.create_try(PROJECT, &request).await.unwrap().targets[0].base_job, base);
    assert_eq!(refusal(guest.cancel_job(base).await).0, 403);
}

#[tokio::test]
async fn a_draft_whose_try_was_cancelled_is_untested_until_that_is_retried() {
    let setup = Setup::new(Engine::Sqlite).await;
    setup.upstream.append("Mark frames", CODEGEN, "int marker = 1;");
    let harness = setup.start(&format!("{TARGETS}{PORTS}")).await;
    let run_all = async || {
        while let Some(lease) = harness.try_lease(&["x87"]).await {
            harness.client.finish(lease.id, &report([])).await.unwrap();
        }
        harness.tasks().await[0].draft
    };
    harness.step().await;
    let job = harness.client.draft(harness.tasks().await[0].id).await.unwrap().tried.unwrap().targets[0].job;
    harness.client_with("ada", &[Role::Triage]).await.cancel_job(job).await.unwrap();
    harness.upstream().append("Explain frames", "README", "text");
    harness.sync().await;
    assert_eq!(run_all().await, Some(DraftState::Untested));
    harness.client.retry_job(job).await.unwrap();
    assert_eq!(run_all().await, Some(DraftState::Ready));
}

#[tokio::test]
async fn a_cancelled_probe_is_followed_by_no_other_until_its_turn() {
    let setup = Setup::new(Engine::Sqlite).await;
    setup.upstream.commit("Skip", &[("test/unit/unit.status", "[['arch == x87', {'hangs': [SKIP]}]]")]);
    let lists = "[[lists]]\nfiles = [\"test/*/*.status\"]\nformat = \"v8-status\"\n";
    let harness = setup.start(&format!("{}{SUITE}{lists}", TARGETS.replace("r1", "r2"))).await;
    let skipped = TestResult { listed: true, ..result("unit/hangs", Outcome::Skip) };
    harness.client.finish(harness.lease(&["x87"]).await.id, &report([skipped])).await.unwrap();
    let probe = harness.lease(&["x87"]).await;
    assert_eq!(harness.client.cancel_job(probe.job).await.unwrap().purpose, Purpose::Probe);
    assert_eq!(harness.try_lease(&["x87"]).await, None);
    harness.advance(7 * 60 * MINUTE).await;
    assert_eq!(harness.lease(&["x87"]).await.purpose, Purpose::Probe);
}
