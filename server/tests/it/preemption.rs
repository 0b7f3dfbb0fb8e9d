//! Which jobs give way to which.

use portbot_model::Purpose;
use portbot_model::api::*;
use portbot_store::MAX_ATTEMPTS;

use crate::harness::*;

on_both_engines!(the_tip_takes_one_worker_from_backfill_and_costs_it_no_attempt, drafts_get_a_quarter_of_the_slots);

/// A server with a few commits to backfill, whose tip took an hour on x87.
async fn with_backfill(engine: Engine) -> Harness {
    let setup = Setup::new(engine).await;
    (0..3).for_each(|_| _ = setup.upstream.commit("Change", &[]));
    let harness = setup.start(TARGETS).await;
    harness.client.finish(harness.lease(&["x87"]).await.id, &timed(&[("build", 60)])).await.unwrap();
    harness
}

async fn begin(harness: &Harness, worker: &str, target: &str, minutes_ago: u32) -> Lease {
    let lease = harness.client.lease(&lease_request(worker, &[target])).await.unwrap().unwrap();
    let progress = ProgressReport { elapsed_ms: minutes_ago * 60_000, ..in_step("build") };
    harness.client.record_progress(lease.id, &progress).await.unwrap();
    lease
}

async fn push(harness: &Harness) {
    harness.upstream().commit("Change", &[]);
    harness.sync().await;
    harness.step().await;
}

async fn is_live(harness: &Harness, lease: &Lease) -> bool {
    harness.client.heartbeat(lease.id).await.is_ok()
}

async fn the_tip_takes_one_worker_from_backfill_and_costs_it_no_attempt(engine: Engine) {
    let harness = with_backfill(engine).await;
    let older = begin(&harness, "first", "x87", 0).await;
    let mut jobs = Vec::new();
    for _ in 0..=MAX_ATTEMPTS {
        harness.advance(SECOND).await;
        let newer = begin(&harness, "second", "x87", 0).await;
        jobs.push(newer.job);
        push(&harness).await;
        harness.advance(4 * SECOND).await;
        assert!(!is_live(&harness, &newer).await && is_live(&harness, &older).await);
        let tip = harness.lease(&["x87"]).await;
        assert_eq!(tip.commit, harness.upstream().head());
        harness.client.finish(tip.id, &report([])).await.unwrap();
    }
    jobs.dedup();
    let JobDetail { job, attempts, .. } = harness.client.job(jobs[0]).await.unwrap();
    assert_eq!((jobs.len(), job.state, attempts[0].ending), (1, JobState::Queued, Some(Ending::Preempted)));
}

#[tokio::test]
async fn no_job_is_stopped_if_a_worker_is_idle_or_it_is_nearly_done_or_is_urgent_itself() {
    let harness = with_backfill(Engine::Sqlite).await;
    let backfill = begin(&harness, "first", "x87", 0).await;
    harness.upstream().commit("Change", &[]);
    let idle = LeaseRequest { wait_ms: 45_000, ..lease_request("second", &["x87"]) };
    while harness.try_lease(&["x87"]).await.is_some() {}
    let (tip, ()) = tokio::join!(harness.client.lease(&idle), harness.sync());
    let tip = tip.unwrap().unwrap();
    harness.client.record_progress(tip.id, &in_step("build")).await.unwrap();
    harness.step().await;
    // ia32's tip is waiting, and neither worker serves that.
    harness.advance(MINUTE).await;
    assert!(is_live(&harness, &backfill).await);

    let nearly_done = ProgressReport { elapsed_ms: 60 * 60_000, ..in_step("build") };
    harness.client.record_progress(backfill.id, &nearly_done).await.unwrap();
    push(&harness).await;
    harness.advance(MINUTE).await;
    assert!(is_live(&harness, &backfill).await && is_live(&harness, &tip).await);
    harness.advance(10 * MINUTE).await;
    assert!(!is_live(&harness, &backfill).await && is_live(&harness, &tip).await);
}

async fn drafts_get_a_quarter_of_the_slots(engine: Engine) {
    let setup = Setup::new(engine).await;
    (0..4).for_each(|_| _ = setup.upstream.commit("Change", &[]));
    setup.upstream.append("Mark frames", "src/ia32/frames-ia32.c", "int marker = 1;");
    setup.upstream.append("Count calls", CODEGEN, "int calls = 0;");
    let harness = setup.start(&format!("{TARGETS}{PORTS}")).await;
    let mut tries = Vec::new();
    for slot in 1..=9 {
        tries.extend((harness.lease(&["x87"]).await.purpose == Purpose::Try).then_some(slot));
    }
    assert_eq!(tries, [2, 8]);
}

#[tokio::test]
async fn the_draft_of_an_old_debt_is_tried_only_once_it_is_claimed() {
    let setup = Setup::new(Engine::Sqlite).await;
    let origin = setup.upstream.append("Mark frames", CODEGEN, "int marker = 1;");
    let commit = "commit refs/heads/main\ncommitter A <a@example.org> 2000000000 +0000\ndata 0\n";
    let stream = setup.folder.path().join("stream");
    std::fs::write(&stream, format!("{commit}from {origin}\n{}", commit.repeat(1000))).unwrap();
    let mut import = std::process::Command::new("git");
    import.current_dir(&setup.upstream.path).args(["fast-import", "--quiet"]);
    assert!(import.stdin(std::fs::File::open(stream).unwrap()).status().unwrap().success());
    let harness = setup.start(&format!("{}{PORTS}", TARGETS.replace("start = \"r1\"", ""))).await;
    harness.step().await;
    let task = harness.tasks().await.remove(0);
    assert_eq!(task.draft, Some(DraftState::Untested));
    assert!(harness.jobs().await.iter().all(|job| job.purpose != Purpose::Try));

    let claim = GiveVerdict { tasks: vec![task.id], action: Action::Claim, text: String::new(), commit: None };
    harness.client.give_verdict(PROJECT, &claim).await.unwrap();
    harness.step().await;
    assert_eq!(harness.tasks().await[0].draft, Some(DraftState::Trying));
}
