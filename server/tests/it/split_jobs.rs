//! A job whose suites are split has one run, and never waits for a shard that no worker has.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use portbot_model::api::*;
use portbot_model::{Outcome, Purpose};

use crate::harness::*;

const SUITE: &str = "[[tests]]\nname = \"unit\"\nlist = \"ls\"\nrun = \"run\"\nshards = 3\n";

on_both_engines!(a_shard_gives_its_report_and_its_files_to_its_parent, shards_end_with_their_parents_lease);

async fn send(harness: &Harness, lease: &Lease, name: &str, bytes: &'static str) {
    let chunk = ArtifactChunk { name: name.into(), size: bytes.len() as u64, executable: false, offset: 0 };
    harness.client.append_artifact(lease.id, &chunk, bytes.into()).await.unwrap();
}

/// Takes the next job, and offers its shards.
async fn build(harness: &Harness, tree: &'static str) -> Lease {
    let lease = harness.lease(&["x87"]).await;
    send(harness, &lease, BUILD_ARTIFACT, tree).await;
    let build = SharedBuild { fingerprint: "gcc 12".into(), folder: "/tree".into() };
    for _ in 0..2 {
        harness.client.offer_shards(lease.id, &build).await.unwrap();
    }
    lease
}

async fn build_for(harness: &Harness, lease: &Lease) -> portbot_client::Result<String> {
    let bytes = harness.client.shared_build(lease.id).await?.chunk().await?.unwrap();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

async fn a_shard_gives_its_report_and_its_files_to_its_parent(engine: Engine) {
    let harness = Setup::new(engine).await.start(&format!("{TARGETS}{SUITE}")).await;
    let parent = build(&harness, "tree").await;
    let shard = harness.lease(&["x87"]).await;
    assert_eq!(build_for(&harness, &shard).await.unwrap(), "tree");
    assert_eq!(harness.client.job(parent.job).await.unwrap().artifacts, []);
    assert_eq!(harness.client.collect_shard(parent.id, 2).await.unwrap(), ShardState::Running);
    assert_eq!(harness.client.collect_shard(parent.id, 3).await.unwrap(), ShardState::Withdrawn);
    assert_eq!(harness.try_lease(&["x87"]).await, None);

    send(&harness, &shard, "crashes/1/core", "core").await;
    let failed = report([TestResult { duration_ms: Some(40), ..result("unit/b", Outcome::Crash) }]);
    harness.client.finish(shard.id, &failed).await.unwrap();
    let done = ShardState::Done { job: shard.job, worker: "scripted".into(), report: failed.clone().into() };
    assert_eq!(harness.client.collect_shard(parent.id, 2).await.unwrap(), done);
    assert!(harness.jobs().await.iter().all(|job| job.run.is_none()));

    harness.client.finish(parent.id, &failed).await.unwrap();
    assert_eq!(harness.client.job(parent.job).await.unwrap().artifacts[0].name, "crashes/shard-2/1/core");
    assert_eq!(std::fs::read_dir(harness.setup.settings.data.join("artifacts")).unwrap().count(), 1);
    harness.upstream().commit("Change", &[]);
    harness.sync().await;
    assert_eq!(harness.lease(&["x87"]).await.sharding.unwrap().durations, [("unit/b".to_owned(), 40)].into());
}

async fn shards_end_with_their_parents_lease(engine: Engine) {
    let harness = Setup::new(engine).await.start(&format!("{TARGETS}{SUITE}")).await;
    let parent = build(&harness, "tree").await;
    let shard = harness.lease(&["x87"]).await;
    assert_eq!(refusal(harness.client.cancel_job(shard.job).await).0, 409);
    harness.client.release(parent.id).await.unwrap();
    assert!(harness.client.finish(shard.id, &report([])).await.unwrap_err().is_lease_lost());
    assert_eq!(harness.lease(&["x87"]).await.job, parent.job);
    assert_eq!(harness.try_lease(&["x87"]).await, None);
    assert_eq!(std::fs::read_dir(harness.setup.settings.data.join("artifacts")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_shard_that_fails_on_every_worker_goes_back_to_its_parent() {
    let harness = Harness::start(&format!("{TARGETS}{}", SUITE.replace('3', "2"))).await;
    let parent = build(&harness, "tree").await;
    harness.fail_every_attempt("x87", "another toolchain").await;
    assert_eq!(harness.client.collect_shard(parent.id, 2).await.unwrap(), ShardState::Withdrawn);
    assert!(harness.jobs().await.iter().all(|job| job.run.is_none()));
}

#[tokio::test]
async fn a_trys_build_goes_only_to_its_own_shards_which_are_tries_too() {
    let harness = Harness::start(&format!("{TARGETS}{}", SUITE.replace('3', "2"))).await;
    let trusted = build(&harness, "trusted").await;
    let patch = BASE64_STANDARD.encode("diff --git a/a b/a\n");
    let request = NewTry { patch, base: None, targets: vec!["x87".into()], title: "Fix".into(), allow_network: false };
    harness.client.create_try(PROJECT, &request).await.unwrap();
    let tried = build(&harness, "patched").await;
    for (purpose, patch, tree) in [(Purpose::Try, tried.patch, "patched"), (Purpose::History, None, "trusted")] {
        let shard = harness.lease(&["x87"]).await;
        assert_eq!(
            (shard.purpose, &shard.patch, &*build_for(&harness, &shard).await.unwrap()),
            (purpose, &patch, tree)
        );
    }
    assert_eq!(refusal(build_for(&harness, &trusted).await).0, 409);
}
