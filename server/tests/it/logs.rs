//! Finished logs move to S3, and are deleted when they are too old.

use portbot_model::Outcome;
use portbot_model::api::*;
use portbot_model::config::Interval;
use portbot_server::DataFolder;
use portbot_store::LogStore;
use portbot_store::backup::{Database, LogOwner, back_up, restore};

use crate::harness::*;
use crate::s3_server::S3Server;

on_both_engines!(an_old_log_is_deleted_but_no_result_verdict_or_growing_log);

const KEEP_LOGS: Interval = Interval::seconds(600);

/// Bytes that do not compress, so that a long log needs a multipart upload.
fn noise(length: usize) -> Vec<u8> {
    let next = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1));
    std::iter::successors(Some(1), next).flat_map(|state| ((state >> 32) as u32).to_le_bytes()).take(length).collect()
}

async fn run_job(harness: &Harness, target: &str, log: &[u8]) -> i64 {
    let lease = harness.lease(&[target]).await;
    for (index, chunk) in log.chunks(3_000_001).enumerate() {
        harness.client.append_log(lease.id, index as u64 * 3_000_001, chunk.to_vec().into()).await.unwrap();
    }
    let passed = TestResult { log: Some(LogSpan { start: 0, end: 3 }), ..result("unit/sum", Outcome::Pass) };
    harness.client.finish(lease.id, &report([passed])).await.unwrap();
    // Only a log that ended in the past is archived.
    harness.advance(SECOND).await;
    lease.job
}

async fn read(harness: &Harness, job: i64, start: usize, end: usize) -> (u16, Vec<u8>) {
    let answer = harness.get(&format!("jobs/{job}/log?start={start}&end={end}")).await;
    (answer.status().as_u16(), answer.bytes().await.unwrap().into())
}

async fn page(harness: &Harness, path: &str) -> String {
    let answer = http().get(format!("{}{path}", harness.server.url())).send().await.unwrap();
    answer.error_for_status().unwrap().text().await.unwrap()
}

async fn an_old_log_is_deleted_but_no_result_verdict_or_growing_log(engine: Engine) {
    let mut setup = Setup::new(engine).await;
    setup.settings.keep_logs = Some(KEEP_LOGS);
    setup.upstream.append("Mark frames", "src/ia32/codegen-ia32.c", "int marker = 1;");
    let harness = setup.start(&format!("{TARGETS}{PORTS}[drafts]\nenabled = false\n")).await;
    let tasks = vec![harness.tasks().await[0].id];
    let waive = GiveVerdict { tasks, action: Action::Waive, text: "not for x87".into(), commit: None };
    harness.client.give_verdict(PROJECT, &waive).await.unwrap();
    let growing = harness.lease(&["ia32"]).await;
    harness.client.append_log(growing.id, 0, "still building".into()).await.unwrap();
    let job = run_job(&harness, "x87", b"ok 1 sum").await;
    let kept = async || {
        let results = harness.get(&format!("jobs/{job}/tests")).await.text().await.unwrap();
        (harness.client.job(job).await.unwrap(), results, harness.tasks().await)
    };
    let before = kept().await;

    harness.advance(KEEP_LOGS.0 / 2).await;
    assert_eq!(read(&harness, job, 0, 8).await.0, 200);
    harness.advance(KEEP_LOGS.0).await;
    assert_eq!(read(&harness, job, 0, 8).await.0, 410);
    assert_eq!(kept().await, before);
    assert_eq!(read(&harness, growing.job, 0, 99).await, (200, b"still building".to_vec()));
    let page = page(&harness, &format!("/jobs/{job}")).await;
    assert!(page.contains("has been deleted for its age") && page.contains("unit/sum"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn logs_on_s3_read_back_outlast_an_outage_and_expire() {
    let s3 = S3Server::start().await;
    let log = noise(12_000_000);
    let on = async |engine: Engine, folder: &str| {
        let mut setup = Setup::new(engine).await;
        setup.settings.log_store = s3.log_store(folder, "a wrong secret");
        let harness = setup.start(TARGETS).await;
        let job = run_job(&harness, "x87", &log).await;
        let metrics = page(&harness, "/metrics").await;
        let failures = metrics.lines().find_map(|line| line.strip_prefix("portbot_log_store_failures_total "));
        assert_ne!(failures.unwrap(), "0");
        assert_eq!(read(&harness, job, 5, 50).await, (200, log[5..50].to_vec()));

        let mut setup = harness.stop().await;
        setup.settings.log_store = s3.log_store(folder, "secret");
        let harness = setup.start(TARGETS).await;
        run_job(&harness, "ia32", b"the second").await;
        let objects = s3.objects(folder).await;
        assert_eq!(objects.len(), 2);
        assert!(objects.iter().any(|object| zstd::decode_all(&object[..]).unwrap() == log));
        for (start, end) in [(0, 1), (1_048_570, 1_048_580), (2_999_999, 9_000_000), (11_999_990, 13_000_000)] {
            assert!(read(&harness, job, start, end).await == (200, log[start..end.min(log.len())].to_vec()));
        }

        let mut setup = harness.stop().await;
        setup.settings.log_store = None;
        let harness = setup.start(TARGETS).await;
        assert_eq!(read(&harness, job, 0, 1).await.0, 503);
        assert!(page(&harness, &format!("/jobs/{job}")).await.contains("log store cannot be read"));

        let mut setup = harness.stop().await;
        setup.settings.log_store = s3.log_store(folder, "secret");
        setup.settings.keep_logs = Some(KEEP_LOGS);
        let harness = setup.start(TARGETS).await;
        harness.advance(KEEP_LOGS.0).await;
        assert!(s3.objects(folder).await.is_empty());
        assert_eq!(read(&harness, job, 0, 1).await.0, 410);
    };
    tokio::join!(on(Engine::Sqlite, "one"), on(Engine::Postgres, "fleet/logs"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn logs_on_s3_are_deleted_by_a_restored_copy_only_if_it_has_taken_them_over() {
    let s3 = S3Server::start().await;
    let mut setup = Setup::new(Engine::Sqlite).await;
    setup.settings.log_store = s3.log_store("logs", "secret");
    let harness = setup.start(TARGETS).await;
    let moved = run_job(&harness, "x87", b"in the bucket at the backup").await;
    let objects = async || s3.objects("logs").await.len();
    assert_eq!(objects().await, 1);
    let mut setup = harness.stop().await;
    setup.settings.log_store = None;
    let harness = setup.start(TARGETS).await;
    let waiting = run_job(&harness, "ia32", b"in the database at the backup").await;
    let mut setup = harness.stop().await;
    let mut backup = Vec::new();
    back_up(&Database::Sqlite(DataFolder::database_in(&setup.settings.data)), &mut backup).await.unwrap();
    setup.settings.log_store = s3.log_store("logs", "secret");
    let live = setup.start(TARGETS).await;
    live.step().await;
    assert_eq!(objects().await, 2);

    for (owner, with_own, left) in [(LogOwner::Original, 3, 2), (LogOwner::Restored, 2, 0)] {
        let mut copy = Setup::new(Engine::Sqlite).await;
        let database = Database::Sqlite(DataFolder::open(&copy.settings.data).unwrap().database());
        restore(&database, &*backup, owner).await.unwrap();
        copy.settings.log_store = s3.log_store("logs", "secret");
        let copy = copy.start(TARGETS).await;
        copy.advance(MINUTE).await;
        assert_eq!(objects().await, with_own);
        let mut copy = copy.stop().await;
        copy.settings.keep_logs = Some(KEEP_LOGS);
        let copy = copy.start(TARGETS).await;
        copy.advance(KEEP_LOGS.0).await;
        for job in [moved, waiting] {
            assert_eq!(read(&copy, job, 0, 2).await.0, 410);
        }
        assert_eq!(objects().await, left);
        assert_eq!(read(&live, waiting, 0, 2).await.0, if left == 0 { 410 } else { 200 });
    }
}

#[tokio::test]
async fn logs_are_deleted_from_a_store_that_has_no_bulk_delete() {
    let (deletions, mut deleted) = tokio::sync::mpsc::unbounded_channel();
    let store = axum::routing::put(async |_: bytes::Bytes| [("etag", "1")])
        .delete(async move |uri: axum::http::Uri| deletions.send(uri).unwrap());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(store)).into_future());
    let settings = [("endpoint", &*endpoint), ("aws_allow_http", "true"), ("aws_skip_signature", "true")];
    let mut setup = Setup::new(Engine::Sqlite).await;
    setup.settings.keep_logs = Some(KEEP_LOGS);
    setup.settings.log_store = Some(LogStore::open_with("s3://bucket", settings).unwrap());
    let harness = setup.start(TARGETS).await;
    run_job(&harness, "x87", b"ok 1 sum").await;
    harness.advance(KEEP_LOGS.0).await;
    let uri = deleted.try_recv().unwrap();
    assert!(uri.path().ends_with(".log.zst"), "{uri}");
}
