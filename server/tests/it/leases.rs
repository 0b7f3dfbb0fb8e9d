//! A job gets exactly one run, whatever happens to workers and to the server.

use portbot_model::api::*;
use portbot_model::{Outcome, Purpose, Status};
use portbot_server::Settings;
use portbot_testkit::eventually;
use sqlx::{Connection, PgConnection};

use crate::harness::*;

on_both_engines!(
    reports_on_an_expired_lease_do_not_count,
    a_lease_outlasts_a_restart_of_the_server,
    a_repeated_request_gets_the_same_answer,
);

/// How the first attempt at a lease's job ended.
async fn first_ending(harness: &Harness, lease: &Lease) -> Option<Ending> {
    harness.client.job(lease.job).await.unwrap().attempts[0].ending
}

async fn reports_on_an_expired_lease_do_not_count(engine: Engine) {
    let harness = Setup::new(engine).await.start(TARGETS).await;
    let quiet = harness.lease(&["x87"]).await;
    harness.advance(LEASE_TTL + SECOND).await;
    assert_eq!(first_ending(&harness, &quiet).await, Some(Ending::Expired));

    harness.skip_retry_delay().await;
    let second = harness.lease(&["x87"]).await;
    assert_eq!(second.job, quiet.job);
    harness.client.finish(second.id, &report([result("unit/add", Outcome::Pass)])).await.unwrap();
    for _ in 0..2 {
        let late = harness.client.finish(quiet.id, &report([result("unit/add", Outcome::Fail)])).await;
        assert!(late.unwrap_err().is_lease_lost());
    }
    assert!(harness.client.heartbeat(quiet.id).await.unwrap_err().is_lease_lost());
    let job = harness.client.job(quiet.job).await.unwrap();
    assert_eq!(job.job.run.unwrap().status, Status::Pass);
    assert_eq!(
        Vec::from_iter(job.attempts.iter().map(|attempt| attempt.ending)),
        [Some(Ending::Expired), Some(Ending::Finished)]
    );
}

async fn a_lease_outlasts_a_restart_of_the_server(engine: Engine) {
    let harness = Setup::new(engine).await.start(TARGETS).await;
    let lease = harness.lease(&["x87"]).await;
    harness.client.append_log(lease.id, 0, "before ".into()).await.unwrap();
    let harness = harness.stop().await.start(TARGETS).await;

    assert_eq!(harness.try_lease(&["x87"]).await, None);
    harness.client.heartbeat(lease.id).await.unwrap();
    harness.client.append_log(lease.id, 7, "after".into()).await.unwrap();
    harness.client.finish(lease.id, &report([])).await.unwrap();
    assert_eq!(harness.client.job_log(lease.job, &LogRange::default()).await.unwrap(), "before after");
    assert_eq!(harness.jobs().await.len(), 2);
}

#[tokio::test]
async fn no_lease_expires_until_one_ttl_after_a_database_outage() {
    let harness = Harness::start(TARGETS).await;
    let lease = harness.lease(&["x87"]).await;
    let mut database = harness.connect_to_sqlite().await;
    let outage = "CREATE TRIGGER outage BEFORE UPDATE ON leases BEGIN SELECT RAISE(FAIL, 'disk error'); END";
    sqlx::raw_sql(outage).execute(&mut database).await.unwrap();
    harness.advance(3 * LEASE_TTL).await;
    sqlx::raw_sql("DROP TRIGGER outage").execute(&mut database).await.unwrap();
    harness.step().await;

    harness.advance(LEASE_TTL / 2).await;
    assert_eq!(first_ending(&harness, &lease).await, None);
    harness.advance(LEASE_TTL).await;
    assert_eq!(first_ending(&harness, &lease).await, Some(Ending::Expired));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_stalled_database_counts_as_an_outage() {
    let harness = Setup::new(Engine::Postgres).await.start(TARGETS).await;
    let lease = harness.lease(&["x87"]).await;
    // A query counts as stalled after half a TTL of real time. The lease keeps its own long TTL.
    let mut setup = harness.stop().await;
    setup.settings.lease_ttl = "2s".parse().unwrap();
    let harness = setup.start(TARGETS).await;
    let Settings { clock, database, .. } = &harness.setup.settings;
    let connect = async || PgConnection::connect(database.as_ref().unwrap()).await.unwrap();

    let mut blocker = connect().await;
    sqlx::raw_sql("BEGIN; LOCK TABLE leases").execute(&mut blocker).await.unwrap();
    clock.advance(3 * LEASE_TTL);
    let mut observer = connect().await;
    let probe = "SELECT 1 FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%expires_at + 1%'";
    let is_probing = async || sqlx::query(probe).fetch_optional(&mut observer).await.unwrap();
    eventually("the server is testing whether the database is back", is_probing).await;
    let back_at = clock.now();
    blocker.close().await.unwrap();

    let ended_at = async || {
        harness.advance(SECOND / 4).await;
        harness.client.job(lease.job).await.unwrap().attempts[0].ended_at
    };
    let grace = eventually("the lease expires", ended_at).await - back_at;
    assert!(grace >= 2000, "the lease ended {grace} ms after the database was back");
}

async fn a_repeated_request_gets_the_same_answer(engine: Engine) {
    let harness = Setup::new(engine).await.start(TARGETS).await;
    let request = lease_request("worker", &["x87", "ia32"]);
    let lease = harness.client.lease(&request).await.unwrap().unwrap();
    assert_eq!(harness.client.lease(&request).await.unwrap().as_ref(), Some(&lease));
    for _ in 0..2 {
        harness.client.finish(lease.id, &report([result("unit/add", Outcome::Pass)])).await.unwrap();
    }
    assert_eq!(harness.client.job(lease.job).await.unwrap().job.run.unwrap().counts.of(Outcome::Pass), 1);
}

#[tokio::test]
async fn a_job_that_kills_every_worker_stops_as_infra() {
    let harness = Harness::start(TARGETS).await;
    let mut job = 0;
    for _ in 0..portbot_store::MAX_ATTEMPTS {
        harness.skip_retry_delay().await;
        job = harness.lease(&["x87"]).await.job;
        harness.advance(LEASE_TTL + SECOND).await;
    }
    let run = harness.client.job(job).await.unwrap().job.run.unwrap();
    assert_eq!(run.status, Status::Infra);
    assert!(run.reason.contains("gave up after 4 attempts"), "{}", run.reason);
    assert_eq!(harness.try_lease(&["x87"]).await, None);
}

#[tokio::test]
async fn an_infra_failure_or_a_release_queues_the_job_again() {
    let harness = Harness::start(TARGETS).await;
    let broken = harness.lease(&["x87"]).await;
    harness.client.finish(broken.id, &RunReport::infra("disk full".into())).await.unwrap();
    harness.skip_retry_delay().await;
    let stopped = harness.lease(&["x87"]).await;
    harness.client.release(stopped.id).await.unwrap();
    assert_eq!(harness.lease(&["x87"]).await.job, broken.job);
    let job = harness.client.job(broken.job).await.unwrap();
    assert_eq!((job.job.run, &*job.attempts[0].reason), (None, "disk full"));
}

#[tokio::test]
async fn a_worker_gets_only_what_it_can_serve() {
    let harness = Harness::start(TARGETS).await;
    let mut request = lease_request("worker", &["x87", "ppc64"]);
    request.offers[0].problem = Some("install qemu-user".into());
    assert_eq!(harness.client.lease(&request).await.unwrap(), None);
    let (status, message) = refusal(harness.client.lease(&LeaseRequest { protocol: 0, ..request }).await);
    assert_eq!((status, message.ends_with("upgrade the worker")), (409, true));
}

#[tokio::test]
async fn a_target_with_no_worker_or_a_slow_one_is_stale_and_never_green() {
    let harness = Harness::start(TARGETS).await;
    let target = async |name: &str| {
        harness.client.project(PROJECT).await.unwrap().targets.into_iter().find(|t| t.name == name).unwrap()
    };
    harness.client.finish(harness.lease(&["x87"]).await.id, &report([])).await.unwrap();
    assert!(target("x87").await.green);
    let unserved = target("ia32").await;
    assert!(!unserved.green && unserved.stale.unwrap().contains("No worker"));

    let tip = (0..12).map(|n| harness.upstream().append("Change", "README", &n.to_string())).last().unwrap();
    harness.sync().await;
    let slow = target("x87").await;
    assert_eq!((slow.green, slow.lag_commits, slow.queued), (false, Some(12), 12));
    assert!(slow.stale.unwrap().contains("12 commits behind"));
    assert_eq!(harness.lease(&["x87"]).await.commit, tip);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_worker_that_keeps_asking_does_not_starve_those_that_wait() {
    let harness = Harness::start(TARGETS).await;
    harness.lease(&["x87"]).await;
    let ask = |name: &str| {
        let client = harness.client.clone();
        let request = LeaseRequest { wait_ms: 45_000, ..lease_request(name, &["x87"]) };
        tokio::spawn(async move { client.lease(&request).await.unwrap().unwrap() })
    };
    let patient = ask("patient");
    eventually("it waits", async || {
        harness.client.workers().await.unwrap().iter().any(|it| it.name == "patient").then_some(())
    })
    .await;
    harness.sync().await;
    let eager: Vec<_> = (0..8).map(|_| ask("eager")).collect();
    let tip = harness.upstream().commit("Change", &[]);
    harness.sync().await;
    assert_eq!(patient.await.unwrap().commit, tip);
    eager.iter().for_each(tokio::task::JoinHandle::abort);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_unanalysed_run_keeps_exactly_four_workers_from_backfill() {
    let setup = Setup::new(Engine::Sqlite).await;
    (0..11).for_each(|_| _ = setup.upstream.commit("Change", &[]));
    let harness = setup.start(TARGETS).await;
    let tip = harness.lease(&["x87"]).await;
    // The run stays marked as unanalysed, and the mark never times out.
    let mut database = harness.connect_to_sqlite().await;
    let keep_marks = "CREATE TRIGGER keep_marks BEFORE DELETE ON holds BEGIN SELECT RAISE(IGNORE); END";
    sqlx::raw_sql(keep_marks).execute(&mut database).await.unwrap();
    harness.client.finish(tip.id, &RunReport { status: Status::BuildError, ..report([]) }).await.unwrap();
    let marked = sqlx::raw_sql("UPDATE holds SET at = 1 << 60").execute(&mut database).await.unwrap();
    assert_eq!(marked.rows_affected(), 1);
    while let Some(lease) = harness.try_lease(&["x87"]).await {
        assert_ne!(lease.purpose, Purpose::History);
    }

    let mut waiting = tokio::task::JoinSet::new();
    for number in 0..6 {
        let request = LeaseRequest { wait_ms: 45_000, ..lease_request(&format!("worker-{number}"), &["x87"]) };
        let client = harness.client.clone();
        waiting.spawn(async move { client.lease(&request).await.unwrap().unwrap() });
    }
    for _ in 0..2 {
        waiting.join_next().await.unwrap().unwrap();
    }
    // Four workers are still there to take urgent jobs.
    for commit in ["r1", "r2", "r3", "r4"] {
        let retry = Retry { commit: Some(commit.into()), targets: vec!["x87".into()], ..Retry::default() };
        let urgent = harness.client.retry(PROJECT, &retry).await.unwrap().remove(0);
        assert_eq!(waiting.join_next().await.unwrap().unwrap().job, urgent.id);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_lease_locked_by_a_dead_server_delays_no_other_heartbeat() {
    let harness = Setup::new(Engine::Postgres).await.start(TARGETS).await;
    let locked = harness.lease(&["x87"]).await.id;
    let free = harness.lease(&["ia32"]).await.id;
    let mut lost = PgConnection::connect(harness.setup.settings.database.as_ref().unwrap()).await.unwrap();
    sqlx::raw_sql("BEGIN; UPDATE workers SET seen_at = 0").execute(&mut lost).await.unwrap();
    sqlx::query("UPDATE leases SET reason = '' WHERE id = $1").bind(locked).execute(&mut lost).await.unwrap();
    let others = async {
        for _ in 0..20 {
            harness.client.heartbeat(free).await.unwrap();
        }
        lost.close().await.unwrap();
    };
    tokio::join!(harness.client.heartbeat(locked), others).0.unwrap();
}
