//! One result counts, whatever happens to workers and to the server.

use std::time::Duration;

use portbot_model::api::*;
use portbot_model::{Outcome, Status};
use portbot_testkit::eventually;
use sqlx::{Connection, PgConnection};

use crate::harness::*;

on_both_engines!(
    a_quiet_workers_late_reports_do_not_count,
    a_lease_outlasts_a_restart_of_the_server,
    a_worker_has_a_whole_term_once_a_stalled_database_is_back,
    a_lost_reply_is_given_again,
);

async fn with_ttl(engine: Engine, ttl: &str) -> Harness {
    let mut setup = Setup::new(engine).await;
    setup.settings.lease_ttl = ttl.parse().unwrap();
    setup.start(TARGETS).await
}

async fn a_quiet_workers_late_reports_do_not_count(engine: Engine) {
    let harness = with_ttl(engine, "200ms").await;
    let quiet = harness.lease(&["x87"]).await;
    eventually("the lease expires", async || harness.client.job(quiet.job).await.unwrap().attempts[0].ending).await;
    let mut setup = harness.stop().await;
    setup.settings.lease_ttl = "1h".parse().unwrap();
    let harness = setup.start(TARGETS).await;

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
    let harness = with_ttl(engine, "1h").await;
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

async fn a_worker_has_a_whole_term_once_a_stalled_database_is_back(engine: Engine) {
    let harness = with_ttl(engine, "2s").await;
    let (lease, settings) = (harness.lease(&["x87"]).await, &harness.setup.settings);
    // No heartbeat could be recorded meanwhile.
    let outage = async || {
        tokio::time::sleep(Duration::from_secs(6)).await;
        jiff::Timestamp::now().as_millisecond()
    };
    let back_at = if let Some(url) = &settings.database {
        let mut blocker = PgConnection::connect(url).await.unwrap();
        sqlx::raw_sql("BEGIN; LOCK TABLE leases").execute(&mut blocker).await.unwrap();
        outage().await
    } else {
        let mut blocker = harness.connect_to_sqlite().await;
        sqlx::raw_sql("BEGIN IMMEDIATE").execute(&mut blocker).await.unwrap();
        outage().await
    };
    let ended_at = async || harness.client.job(lease.job).await.unwrap().attempts[0].ended_at;
    let grace = eventually("the lease expires", ended_at).await - back_at;
    assert!(grace >= 2000, "the lease ended {grace} ms after the database was back");
}

async fn a_lost_reply_is_given_again(engine: Engine) {
    let harness = with_ttl(engine, "1h").await;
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
    let harness = with_ttl(Engine::Sqlite, "100ms").await;
    let mut job = 0;
    for _ in 0..portbot_server::store::MAX_ATTEMPTS {
        job = harness.lease(&["x87"]).await.job;
    }
    let run = eventually("the job ends", async || harness.client.job(job).await.unwrap().job.run).await;
    assert_eq!(run.status, Status::Infra);
    assert!(run.reason.contains("gave up after 4 attempts"), "{}", run.reason);
    assert_eq!(harness.try_lease(&["x87"]).await, None);
}

#[tokio::test]
async fn trouble_with_the_machinery_sends_the_job_elsewhere() {
    let harness = Harness::start(TARGETS).await;
    let broken = harness.lease(&["x87"]).await;
    harness
        .client
        .finish(broken.id, &RunReport { status: Status::Infra, reason: "disk full".into(), ..report([]) })
        .await
        .unwrap();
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
        let (client, request) =
            (harness.client.clone(), LeaseRequest { wait_ms: 45_000, ..lease_request(name, &["x87"]) });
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
async fn a_result_that_awaits_its_analysis_keeps_only_four_workers_from_backfill() {
    let setup = Setup::new(Engine::Sqlite).await;
    (0..5).for_each(|number| _ = setup.upstream.append("Change", "README", &number.to_string()));
    let harness = setup.start(TARGETS).await;
    harness.lease(&["x87"]).await;
    let lasting_hold = "CREATE TRIGGER lasting BEFORE DELETE ON holds BEGIN SELECT RAISE(IGNORE); END;
        INSERT INTO holds (job, project, at) VALUES (1, 'jit', 1 << 60)";
    sqlx::raw_sql(lasting_hold).execute(&mut harness.connect_to_sqlite().await).await.unwrap();
    assert_eq!(harness.try_lease(&["x87"]).await, None);

    let mut asking = tokio::task::JoinSet::new();
    for number in 0..6 {
        let request = LeaseRequest { wait_ms: 45_000, ..lease_request(&format!("worker-{number}"), &["x87"]) };
        let client = harness.client.clone();
        asking.spawn(async move { client.lease(&request).await.unwrap().unwrap() });
    }
    for _ in 0..2 {
        asking.join_next().await.unwrap().unwrap();
    }
    assert!(tokio::time::timeout(Duration::from_secs(1), asking.join_next()).await.is_err());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_lease_that_a_lost_server_has_locked_keeps_no_other_heartbeat_waiting() {
    let harness = with_ttl(Engine::Postgres, "5m").await;
    let (locked, free) = (harness.lease(&["x87"]).await.id, harness.lease(&["ia32"]).await.id);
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
