//! What a running job shows.

use portbot_model::api::*;

use crate::harness::*;

#[tokio::test]
async fn the_time_left_comes_from_an_earlier_run_that_is_alike_or_else_from_the_timeout() {
    let harness = Harness::start(TARGETS).await;
    let left = async |lease: &Lease, report: ProgressReport| {
        harness.client.record_progress(lease.id, &report).await.unwrap();
        let left = harness.client.job(lease.job).await.unwrap().progress.unwrap().time_left.unwrap();
        ((left.ms + 30_000) / 60_000, left.basis, left.job)
    };
    let first = harness.lease(&["x87"]).await;
    assert_eq!(left(&first, in_step("build")).await, (60, TimeBasis::StepTimeout, None));
    let steps = [("checkout", 1), ("build", 20), ("unit", 10), ("unit, shard 2", 9)];
    harness.client.finish(first.id, &timed(&steps)).await.unwrap();
    assert_eq!(harness.client.job(first.job).await.unwrap().progress, None);

    harness.upstream().commit("Change", &[]);
    harness.sync().await;
    let second = harness.lease(&["x87"]).await;
    let after = |minutes: u32| ProgressReport { elapsed_ms: minutes * 60_000, ..in_step("build") };
    assert_eq!(left(&second, after(5)).await, (25, TimeBasis::EarlierRun, Some(first.job)));
    assert_eq!(left(&second, after(30)).await.1, TimeBasis::StepTimeout);
    assert_eq!(left(&second, ProgressReport { clean: false, ..after(5) }).await.1, TimeBasis::StepTimeout);

    let tests = TestProgress { running: vec!["unit/<b>\x1b".into()], total: Some(3), ..TestProgress::default() };
    assert_eq!(left(&second, ProgressReport { tests, ..in_step("new") }).await.1, TimeBasis::TestTimeout);
    let page = http().get(format!("{}/jobs/{}", harness.server.url(), second.job)).send().await.unwrap();
    let page = page.text().await.unwrap();
    assert!(page.contains("0 of 3 done") && page.contains("unit/&#60;b&#62;\u{fffd}"), "{page}");
}
