//! The builds of a tip that nobody asks for.

use portbot_model::api::*;
use portbot_model::{DAY_MS, Status};
use portbot_testkit::eventually;

use crate::harness::*;

const CONFIG: &str = "[targets.x87]\n[build]\nrun = \"make\"\n";

async fn x87(harness: &Harness) -> TargetSummary {
    harness.client.project(PROJECT).await.unwrap().targets.remove(0)
}

/// Pushes commits, and has each pass on the tree that the last build left.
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
    harness.lose(&harness.lease(&["x87"]).await, "prepare: the download failed").await;
    let TargetSummary { stale, queued, .. } = x87(&harness).await;
    let stale = stale.unwrap();
    assert!(stale.starts_with("r1 has no result") && stale.ends_with("the download failed"), "{stale}");
    assert_eq!(queued, 0);

    let harness = harness.after(30_000, CONFIG).await;
    harness.client.finish(harness.lease(&["x87"]).await.id, &report([])).await.unwrap();
    assert!(x87(&harness).await.green);
}

#[tokio::test]
async fn the_tip_is_built_clean_after_ten_landings_and_after_all_other_work() {
    let harness = Harness::start(CONFIG).await;
    harness.client.finish(harness.lease(&["x87"]).await.id, &report([])).await.unwrap();
    build_incrementally(&harness, 9).await;
    build_incrementally(&harness, 1).await;
    eventually("it is queued", async || (x87(&harness).await.queued == 1).then_some(())).await;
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
    let harness = harness.after(DAY_MS, CONFIG).await;
    let lease = harness.lease(&["x87"]).await;
    assert_eq!((lease.clean, lease.commit), (true, harness.upstream().head()));
}
