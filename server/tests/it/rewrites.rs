//! What stays readable when upstream drops a commit.

use portbot_model::Sha;
use portbot_model::api::*;
use portbot_server::DataFolder;
use portbot_store::backup::{Database, LogOwner, back_up, restore};

use crate::harness::*;

/// A server with one task, which has saved the content of that task's origin.
async fn with_a_debt() -> (Harness, Sha) {
    let setup = Setup::new(Engine::Sqlite).await;
    let origin = setup.upstream.append("Mark frames\n\nThe walker needs it.", CODEGEN, "int marker = 1;");
    let harness = setup.start(PORTS).await;
    harness.step().await;
    (harness, origin)
}

fn collect_garbage(setup: &Setup) {
    setup.upstream.git(["reflog", "expire", "--expire=now", "--all"]);
    setup.upstream.git(["gc", "--quiet", "--prune=now"]);
}

async fn assert_readable(harness: &Harness, origin: Sha) {
    let CommitDetail { commit, message, files, .. } = harness.client.commit(PROJECT, &origin.short()).await.unwrap();
    assert!(commit.dropped && message.contains("The walker needs it.") && files == [CODEGEN], "{message}");
    let bench: Workbench = harness.get("tasks/1/workbench").await.json().await.unwrap();
    assert!(bench.origin[0].hunks.ends_with("+int marker = 1;\n"));
}

#[tokio::test]
async fn an_origin_that_is_dropped_and_collected_while_the_server_is_down_stays_readable() {
    let (harness, origin) = with_a_debt().await;
    let setup = harness.stop().await;
    setup.upstream.git(["reset", "--hard", "HEAD^"]);
    collect_garbage(&setup);
    assert_readable(&setup.start(PORTS).await, origin).await;
}

#[tokio::test]
async fn an_origin_that_is_dropped_after_a_backup_is_readable_in_its_restore() {
    let (harness, origin) = with_a_debt().await;
    let mut backup = Vec::new();
    let mut setup = harness.stop().await;
    back_up(&Database::Sqlite(DataFolder::database_in(&setup.settings.data)), &mut backup).await.unwrap();
    setup.upstream.git(["reset", "--hard", "HEAD^"]);
    setup.repo = format!("file://{}", setup.repo);
    setup.settings.data = setup.folder.path().join("restored");
    let database = Database::Sqlite(DataFolder::open(&setup.settings.data).unwrap().database());
    restore(&database, &*backup, LogOwner::Original).await.unwrap();
    assert_readable(&setup.start(PORTS).await, origin).await;
}

#[tokio::test]
async fn the_mirror_keeps_its_own_copy_of_what_a_local_repository_drops() {
    let harness = Harness::start(TARGETS).await;
    let dropped = harness.upstream().append("Explain frames", "README", "text");
    harness.sync().await;
    harness.upstream().git(["reset", "--hard", "HEAD^"]);
    harness.sync().await;
    collect_garbage(&harness.setup);
    let mirror = harness.server.data_folder().join("mirrors/jit.git");
    let show = ["--git-dir", mirror.to_str().unwrap(), "show", &format!("{dropped}:README")];
    assert_eq!(harness.upstream().git(show), "text");
}
