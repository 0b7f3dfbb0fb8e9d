//! The files that are kept of jobs, and what a debugger found in them.

use std::time::Duration;

use portbot_model::Outcome;
use portbot_model::api::*;
use portbot_model::config::Size;

use crate::harness::*;
use crate::s3_server::S3Server;

const DAY: Duration = Duration::from_secs(24 * 3600);

async fn send(harness: &Harness, lease: &Lease, name: &str, bytes: &[u8]) -> portbot_client::Result<()> {
    for offset in (0..bytes.len().max(1)).step_by(ARTIFACT_CHUNK_BYTES) {
        let chunk =
            ArtifactChunk { name: name.into(), size: bytes.len() as u64, executable: false, offset: offset as u64 };
        let part = &bytes[offset..bytes.len().min(offset + ARTIFACT_CHUNK_BYTES)];
        harness.client.append_artifact(lease.id, &chunk, part.to_vec().into()).await?;
    }
    Ok(())
}

async fn names(harness: &Harness, job: i64) -> Vec<String> {
    harness.client.job(job).await.unwrap().artifacts.into_iter().map(|artifact| artifact.name).collect()
}

/// Bytes that do not compress.
fn noise(count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    getrandom::fill(&mut bytes).unwrap();
    bytes
}

/// `objects` counts what the store holds.
async fn keep_serve_and_delete(setup: Setup, objects: impl AsyncFn() -> usize) {
    let harness = setup.start(TARGETS).await;
    let lease = harness.lease(&["x87"]).await;
    let page = [b"<script>alert(1)</script>", &noise(ARTIFACT_CHUNK_BYTES)[..]].concat();
    for (name, bytes) in [("out/\"é.html", &page[..]), ("out/\"é.html", &page), ("empty", &[])] {
        send(&harness, &lease, name, bytes).await.unwrap();
    }
    harness.client.finish(lease.id, &report([])).await.unwrap();
    assert!(send(&harness, &lease, "late", b"1").await.unwrap_err().is_lease_lost());
    harness.advance(13 * DAY).await;

    let artifacts = harness.client.job(lease.job).await.unwrap().artifacts;
    assert_eq!(Vec::from_iter(artifacts.iter().map(|it| it.size)), [page.len() as u64, 0]);
    let address = format!("jobs/{}/artifacts/{}", lease.job, artifacts[0].id);
    let answer = harness.get(&address).await;
    let headers = ["content-type", "content-disposition", "content-security-policy", "x-content-type-options"];
    assert_eq!(
        headers.map(|name| answer.headers()[name].to_str().unwrap()),
        ["application/octet-stream", "attachment; filename=\"__.html\"", "sandbox; default-src 'none'", "nosniff"]
    );
    assert!(answer.bytes().await.unwrap() == page);
    assert_eq!(objects().await, 2);

    harness.advance(2 * DAY).await;
    assert_eq!((harness.get(&address).await.status().as_u16(), objects().await), (404, 0));
}

#[tokio::test]
async fn a_file_in_the_folder_is_only_a_download_and_is_deleted_for_its_age() {
    for engine in [Engine::Sqlite, Engine::Postgres] {
        let setup = Setup::new(engine).await;
        let folder = setup.settings.data.join("artifacts");
        let objects =
            async || folder.read_dir().unwrap().map(|it| it.unwrap().path().read_dir().unwrap().count()).sum();
        keep_serve_and_delete(setup, objects).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_file_on_s3_is_only_a_download_and_is_deleted_for_its_age() {
    let s3 = S3Server::start().await;
    let mut setup = Setup::new(Engine::Sqlite).await;
    setup.settings.log_store = s3.log_store("kept", "secret");
    keep_serve_and_delete(setup, async || s3.objects("kept").await.len()).await;
}

#[tokio::test]
async fn no_name_leaves_its_folder_and_no_size_fills_the_server() {
    let mut setup = Setup::new(Engine::Sqlite).await;
    setup.settings.artifacts.space = Size(3 << 20);
    let harness = setup.start(&format!("{TARGETS}[artifacts]\nmax_size = '2 MiB'\n")).await;
    let first = harness.lease(&["x87"]).await;
    let refusal = async |lease, name, size| send(&harness, lease, name, &noise(size)).await.unwrap_err().to_string();
    for name in ["../a", "/a", "a//b", "a/..", "a\\..\\b", ".git/config", "a\nb", ""] {
        assert!(refusal(&first, name, 1).await.contains("relative path"), "{name}");
    }
    let lie = ArtifactChunk { name: "lie".into(), size: 1, executable: false, offset: 0 };
    assert!(harness.client.append_artifact(first.id, &lie, noise(1000).into()).await.is_err());
    send(&harness, &first, "old", &noise(2 << 20)).await.unwrap();
    assert!(refusal(&first, "more", 1).await.contains("`max_size`"));

    // Only the files of a job that has ended make way.
    let second = harness.lease(&["ia32"]).await;
    assert!(refusal(&second, "new", 2 << 20).await.contains("--artifact-space"));
    harness.client.finish(first.id, &report([])).await.unwrap();
    send(&harness, &second, "new", &noise(2 << 20)).await.unwrap();
    assert!(names(&harness, first.job).await.is_empty());
    assert_eq!(names(&harness, second.job).await, ["new"]);
}

#[tokio::test]
async fn a_core_is_only_for_those_who_may_reproduce() {
    let harness = Harness::start(TARGETS).await;
    let lease = harness.lease(&["x87"]).await;
    for name in ["crashes/1/core", "crashes/1/d8"] {
        send(&harness, &lease, name, b"1").await.unwrap();
    }
    let files = harness.client.job(lease.job).await.unwrap().artifacts;
    let (core, program) = (files[0].id, files[1].id);
    assert_eq!(harness.get(&format!("jobs/{}/artifacts/{core}", lease.job)).await.status(), 401);
    let reader = harness.client_with("reader", &[Role::Read]).await;
    assert_eq!(refusal(reader.artifact(lease.job, core).await).0, 403);
    reader.artifact(lease.job, program).await.unwrap();
    harness.client_with("porter", &[Role::Try]).await.artifact(lease.job, core).await.unwrap();
}

#[tokio::test]
async fn only_folders_that_portbot_named_are_deleted_as_orphans() {
    let harness = Harness::start(TARGETS).await;
    let folder = harness.setup.settings.data.join("artifacts");
    let own = ["artifact-0123456789abcdef", "copy-01234567-artifact-0123456789abcdef"];
    let others =
        ["my-artifact-notes", "artifact-2024", "artifact-0123456789abcdef.bak", "copy-of-artifact-0123456789abcdef"];
    own.iter().chain(&others).for_each(|name| std::fs::create_dir_all(folder.join(name)).unwrap());
    harness.advance(DAY).await;
    assert_eq!(own.map(|name| folder.join(name).exists()), [false; 2]);
    assert_eq!(others.map(|name| folder.join(name).exists()), [true; 4]);
}

#[tokio::test]
async fn a_file_whose_start_is_in_another_folder_is_refused_and_not_listed() {
    let harness = Harness::start(TARGETS).await;
    let lease = harness.lease(&["x87"]).await;
    let size = ARTIFACT_CHUNK_BYTES as u64 + 1;
    let at = |offset| ArtifactChunk { name: "big".into(), size, executable: false, offset };
    harness.client.append_artifact(lease.id, &at(0), vec![0; ARTIFACT_CHUNK_BYTES].into()).await.unwrap();
    std::fs::rename(harness.setup.settings.data.join("artifacts"), harness.setup.folder.path().join("other")).unwrap();
    let (status, message) = refusal(harness.client.append_artifact(lease.id, &at(size - 1), vec![0].into()).await);
    assert!(status == 409 && message.contains("--log-store"), "{status}: {message}");
    assert!(names(&harness, lease.job).await.is_empty());
}

#[tokio::test]
async fn a_regression_groups_its_crashes_by_assertion_and_place_and_shows_one_of_each() {
    let setup = Setup::new(Engine::Sqlite).await;
    let culprit = setup.upstream.append("Break it", "src/shared.c", "int broken;");
    let harness = setup.start(&format!("{TARGETS}[[tests]]\nname = 'unit'\nrun = 'run'\n")).await;
    let details = ["SIGILL in fold", "SIGILL in emit", "SIGILL in emit", "SIGILL", "SIGILL in emit: Check failed: x."];
    let tests = |outcome| {
        let test = move |(index, detail): (usize, &str)| TestResult {
            detail: detail.into(),
            ..result(&format!("unit/{index}"), outcome)
        };
        details.into_iter().enumerate().map(test)
    };
    let explained = |test: TestResult| Crash {
        backtrace: format!("#0 of {}", test.id()),
        ..Crash::new(test.id(), test.variant, test.outcome, test.detail)
    };
    let crashes = tests(Outcome::Crash).filter(|test| test.detail != "SIGILL").map(explained).collect();
    let broken = RunReport { crashes, ..report(tests(Outcome::Crash)) };
    while let Some(lease) = harness.try_lease(&["x87"]).await {
        let answer = if lease.commit == culprit { broken.clone() } else { report(tests(Outcome::Pass)) };
        harness.client.finish(lease.id, &answer).await.unwrap();
    }
    let found = harness.regressions().await.remove(0);
    let causes = harness.client.regression(PROJECT, &found.id).await.unwrap().causes;
    let shown = causes.iter().map(|it| (&*it.detail, it.test_count, it.crash.as_ref().map_or("", |it| &*it.backtrace)));
    let expected = [
        (details[1], 2, "#0 of unit/1"),
        (details[0], 1, "#0 of unit/0"),
        (details[3], 1, ""),
        (details[4], 1, "#0 of unit/4"),
    ];
    assert_eq!(Vec::from_iter(shown), expected);
}
