//! Automatic rebuilds of the tip: after an infra failure, and as periodic clean builds.

use portbot_model::Status;
use portbot_model::api::*;

use crate::harness::*;

const CONFIG: &str = "[targets.x87]\n[build]\nrun = \"make\"\n";

async fn x87(harness: &Harness) -> TargetSummary {
    harness.client.project(PROJECT).await.unwrap().targets.remove(0)
}

/// Pushes commits, and reports a passing incremental build of each.
async fn build_incrementally(harness: &Harness, commits: usize) {
    (0..commits).for_each(|_| _ = harness.upstream().commit("Change", &[]));
    harness.sync().await;
    for _ in 0..commits {
        let lease = harness.lease(&["x87"]).await;
        assert!(!lease.clean);
        harness.client.finish(lease.id, &RunReport { clean: false, ..report([]) }).await.unwrap();
    }
}

#[tokio::test]
async fn a_tip_that_ended_as_infra_says_why_and_is_built_again_later() {
    let harness = Harness::start(CONFIG).await;
    harness.fail_every_attempt("x87", "prepare: the download failed").await;
    let TargetSummary { stale, queued, .. } = x87(&harness).await;
    let stale = stale.unwrap();
    assert!(stale.starts_with("The tip has no result") && stale.ends_with("the download failed"), "{stale}");
    assert_eq!(queued, 0);

    harness.advance(30 * SECOND).await;
    harness.client.finish(harness.lease(&["x87"]).await.id, &report([])).await.unwrap();
    assert!(x87(&harness).await.green);
}

#[tokio::test]
async fn the_tip_is_built_clean_after_ten_landings_and_after_all_other_work() {
    let harness = Harness::start(CONFIG).await;
    harness.client.finish(harness.lease(&["x87"]).await.id, &report([])).await.unwrap();
    build_incrementally(&harness, 9).await;
    assert_eq!(harness.try_lease(&["x87"]).await, None);
    build_incrementally(&harness, 1).await;
    harness.step().await;
    assert_eq!(x87(&harness).await.queued, 1);
    build_incrementally(&harness, 3).await;

    let lease = harness.lease(&["x87"]).await;
    assert_eq!((lease.clean, lease.commit), (true, harness.upstream().head()));
    harness.client.finish(lease.id, &RunReport { status: Status::BuildError, ..report([]) }).await.unwrap();
    assert_eq!(x87(&harness).await.latest.unwrap().status, Some(Status::BuildError));
}

#[tokio::test]
async fn the_tip_is_built_clean_after_a_day_with_any_landing() {
    let harness = Harness::start(CONFIG).await;
    harness.client.finish(harness.lease(&["x87"]).await.id, &report([])).await.unwrap();
    build_incrementally(&harness, 1).await;
    assert_eq!(harness.try_lease(&["x87"]).await, None);
    harness.advance(24 * 60 * MINUTE).await;
    let lease = harness.lease(&["x87"]).await;
    assert_eq!((lease.clean, lease.commit), (true, harness.upstream().head()));
}
