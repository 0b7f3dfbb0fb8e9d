//! Several branches in one project.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use portbot_client::Client;
use portbot_model::Sha;
use portbot_model::api::*;
use portbot_server::{Server, Settings};
use portbot_testkit::{Repository, eventually};

use crate::harness::*;
use crate::own_ci::{OWN_CI, tap, upload_of};

on_both_engines!(
    a_backport_owes_its_port_until_the_cherry_pick_lands,
    branches_come_and_go_and_keep_their_tasks,
    branches_take_turns_and_build_only_their_own_commits,
    a_webhook_hears_of_every_branch_and_events_name_theirs,
);

pub const RELEASE: &str = "release/1";
pub const RELEASES: &str = "[[branches]]\nname = 'release/*'\n";
const X87: &str = "src/x87/codegen-x87.c";

/// Runs `work` on a branch of upstream, and goes back to `main`.
pub fn on<T>(upstream: &Repository, branch: &str, work: impl FnOnce() -> T) -> T {
    upstream.git(["switch", "--quiet", branch]);
    let done = work();
    upstream.git(["switch", "--quiet", "main"]);
    done
}

pub fn backport(upstream: &Repository, commit: Sha) -> Sha {
    on(upstream, RELEASE, || {
        upstream.git(["cherry-pick", "-x", &commit.to_string()]);
        upstream.head()
    })
}

/// Cuts the release branch, and gives it an origin that lands on `main` later. Returns that origin and its backport.
pub fn with_a_backport(upstream: &Repository) -> (Sha, Sha) {
    upstream.git(["branch", RELEASE]);
    let origin = upstream.append("Mark frames", CODEGEN, "int marker = 1;");
    (origin, backport(upstream, origin))
}

pub fn port(upstream: &Repository, origin: Sha) -> Sha {
    upstream.append(&format!("X87: Mark frames\n\nPort {origin}"), X87, "short tag = 7;")
}

async fn tasks(client: &Client) -> Vec<Task> {
    let filter = TaskFilter { state: Some(StateFilter::All), ..TaskFilter::default() };
    client.tasks(PROJECT, &filter, None).await.unwrap()
}

async fn branches(harness: &Harness) -> Vec<(String, bool)> {
    harness.client.project(PROJECT).await.unwrap().branches.into_iter().map(|it| (it.name, it.deleted)).collect()
}

fn note(task: i64) -> GiveVerdict {
    GiveVerdict { tasks: vec![task], action: Action::Note, text: "for the next update".into(), commit: None }
}

async fn a_backport_owes_its_port_until_the_cherry_pick_lands(engine: Engine) {
    let setup = Setup::new(engine).await;
    setup.upstream.append("An old debt", "src/ia32/frames-ia32.c", "int old = 1;");
    let (origin, backported) = with_a_backport(&setup.upstream);
    let harness = setup.start(&format!("{PORTS}{RELEASES}")).await;
    let (upstream, release) = (harness.upstream(), harness.client.on_branch(Some(RELEASE)));
    let [task] = &tasks(&release).await[..] else { panic!("the old debt is the default branch's alone") };
    assert_eq!((&*task.project, &*task.branch, task.commit.as_ref().unwrap().hash), (PROJECT, RELEASE, backported));
    assert_eq!(Vec::from_iter(harness.tasks().await.iter().map(|task| &*task.branch)), ["main"; 2]);
    harness.step().await;
    assert!(release.draft(task.id).await.unwrap().content.patch.contains("+int marker = 1;"));

    // Only the default branch moves, and only it is asked to sync.
    let real = port(upstream, origin);
    harness.client.sync(PROJECT).await.unwrap();
    harness.step().await;
    let draft = release.draft(task.id).await.unwrap().content;
    assert!(draft.patch.contains("+short tag = 7;") && draft.message.contains(&format!("picked from commit {real}")));
    assert!(release.task(task.id).await.unwrap().task.reason.contains("has not been backported"));

    let patch = harness.setup.folder.path().join("draft.patch");
    std::fs::write(&patch, draft.patch).unwrap();
    let landed = on(upstream, RELEASE, || {
        upstream.git(["am", patch.to_str().unwrap()]);
        upstream.head()
    });
    release.sync(PROJECT).await.unwrap();
    let done = release.task(task.id).await.unwrap().task;
    assert_eq!((done.state, done.closed_by[0].hash), (TaskState::Done, landed));

    for (client, commit) in [(&harness.client, origin), (&release, backported)] {
        let places = client.commit(PROJECT, &commit.to_string()).await.unwrap().branches;
        let place =
            |it: CommitOnBranch| (it.branch, it.commit.unwrap().hash, it.evidence, it.ports[0].ported_by[0].hash);
        let expected = [
            ("main".into(), origin, None, real),
            (RELEASE.into(), backported, Some(BackportEvidence::CherryPickLine), landed),
        ];
        assert_eq!(Vec::from_iter(places.into_iter().map(place)), expected);
    }
}

async fn branches_come_and_go_and_keep_their_tasks(engine: Engine) {
    let config = format!("{PORTS}{RELEASES}");
    let harness = Setup::new(engine).await.start(&config).await;
    assert_eq!(branches(&harness).await, []);
    let (_, backported) = with_a_backport(harness.upstream());
    harness.upstream().git(["branch", "feature"]);
    harness.advance(61 * MINUTE).await;
    assert_eq!(branches(&harness).await, [("main".into(), false), (RELEASE.into(), false)]);
    let unknown = refusal(harness.client.on_branch(Some("feature")).project(PROJECT).await);
    assert_eq!(unknown, (404, "jit has no branch `feature`; use one of: main, release/1".into()));
    harness.sync().await;
    let task = tasks(&harness.client.on_branch(Some(RELEASE))).await[0].id;
    assert_eq!(harness.client.give_verdict(PROJECT, &note(task)).await.unwrap()[0].branch, RELEASE);

    harness.upstream().git(["branch", "-D", RELEASE]);
    harness.sync().await;
    harness.upstream().git(["reflog", "expire", "--expire=now", "--all"]);
    harness.upstream().git(["gc", "--quiet", "--prune=now"]);
    let harness = harness.stop().await.start(&config).await;
    assert_eq!(branches(&harness).await[1], (RELEASE.into(), true));
    let kept = harness.client.task(task).await.unwrap();
    assert_eq!(
        (kept.task.commit.unwrap().hash, &*kept.timeline.last().unwrap().text),
        (backported, "for the next update")
    );

    harness.upstream().git(["branch", RELEASE, "main"]);
    harness.sync().await;
    assert_eq!(branches(&harness).await[1], (RELEASE.into(), false));
    assert_eq!(tasks(&harness.client.on_branch(Some(RELEASE))).await[0].id, task);
}

async fn branches_take_turns_and_build_only_their_own_commits(engine: Engine) {
    let setup = Setup::new(engine).await;
    let upstream = &setup.upstream;
    let point = (0..3).map(|round| upstream.commit(&format!("Shared {round}"), &[])).last().unwrap();
    upstream.git(["branch", RELEASE]);
    (0..6).for_each(|round| _ = upstream.commit(&format!("Main {round}"), &[]));
    let fixes = on(upstream, RELEASE, || ["One", "Two"].map(|title| upstream.commit(title, &[])));
    let harness = setup.start(&format!("{TARGETS}{RELEASES}targets = ['x87']\n")).await;
    let release = harness.client.on_branch(Some(RELEASE));
    let jobs = release.jobs(PROJECT, &JobFilter::default(), None).await.unwrap();
    let jobs = Vec::from_iter(jobs.iter().map(|job| (&*job.branch, &*job.target, job.commit.hash)));
    assert_eq!(jobs, [fixes[1], fixes[0], point].map(|commit| (RELEASE, "x87", commit)));
    assert_eq!(harness.client.wanted_targets().await.unwrap().len(), 2);
    let depth = async |branch: Option<&str>| {
        let filter = QueueFilter { project: Some(PROJECT.into()), branch: branch.map(Into::into), target: None };
        harness.client.queue(&filter).await.unwrap().queued
    };
    assert_eq!((depth(None).await, depth(Some(RELEASE)).await), (23, 3));

    let mut turns = Vec::new();
    for _ in 0..6 {
        let lease = harness.lease(&["x87"]).await;
        harness.client.finish(lease.id, &report([])).await.unwrap();
        turns.push((lease.project, lease.branch.is_some()));
    }
    assert_eq!(turns, [false, true, false, true, false, true].map(|is_release| (PROJECT.to_owned(), is_release)));

    let badge = harness.get("projects/jit/targets/x87/badge.svg?branch=release/1").await.text().await.unwrap();
    assert!(badge.contains("x87 on release/1: passing"), "{badge}");
    let metrics = http().get(format!("{}/metrics", harness.server.url())).send().await.unwrap().text().await.unwrap();
    assert!(metrics.contains(r#"portbot_target_green{project="jit",branch="release/1",target="x87"} 1"#), "{metrics}");
    let patch = BASE64_STANDARD.encode("diff --git a/a b/a\n");
    let request = NewTry { patch, base: None, targets: Vec::new(), title: String::new(), allow_network: false };
    let tried = release.create_try(PROJECT, &request).await.unwrap();
    assert_eq!((&*tried.branch, tried.base.hash, tried.targets.len()), (RELEASE, fixes[1], 1));
}

async fn a_webhook_hears_of_every_branch_and_events_name_theirs(engine: Engine) {
    let deliveries = Arc::new(Mutex::new(Vec::new()));
    let received = deliveries.clone();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let hook = format!("[[webhooks]]\nurl = 'http://{}'\nevents = ['task.opened']\n", listener.local_addr().unwrap());
    let receive =
        async move |body: String| received.lock().unwrap().push(serde_json::from_str::<Event>(&body).unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
    let setup = Setup::new(engine).await;
    with_a_backport(&setup.upstream);
    let harness = setup.start(&format!("{PORTS}{RELEASES}{hook}")).await;
    harness.step().await;

    let heard = deliveries.lock().unwrap().clone();
    assert_eq!(
        Vec::from_iter(heard.iter().map(|it| (&*it.project, &*it.branch))),
        [(PROJECT, "main"), (PROJECT, RELEASE)]
    );
    assert!(heard[1].text.starts_with("On release/1: x87 port task 2"), "{heard:?}");
    for (query, expected) in [("project=jit", &heard[0]), ("project=jit&branch=release/1", &heard[1])] {
        let listed: Page<Event> = harness.get(&format!("events?{query}")).await.json().await.unwrap();
        assert_eq!(Vec::from_iter(listed.items.iter().filter(|it| it.kind == EventKind::TaskOpened)), [expected]);
    }
}

#[tokio::test]
async fn an_upload_finds_a_new_branch_and_its_regression_stays_there() {
    let harness = Harness::start(&format!("{OWN_CI}{RELEASES}")).await;
    let (upstream, release) = (harness.upstream(), harness.client.on_branch(Some(RELEASE)));
    let point = upstream.head();
    upstream.git(["branch", RELEASE]);
    let culprit = on(upstream, RELEASE, || upstream.commit("Break sums", &[]));
    for (commit, result) in [(point, "ok 1 - sum"), (culprit, "not ok 1 - sum")] {
        let upload = upload_of(&commit.to_string(), "x87", &[("unit", &tap(&[result]))]);
        assert_eq!(release.upload(PROJECT, &upload).await.unwrap().branch, RELEASE);
    }
    assert_eq!(harness.regressions().await, []);
    let regression = release.regressions(PROJECT, &RegressionFilter::default(), None).await.unwrap().remove(0);
    assert_eq!((&*regression.project, &*regression.branch, regression.first_bad.hash), (PROJECT, RELEASE, culprit));
    assert_eq!(harness.client.project(PROJECT).await.unwrap().branches[1].failing, ["x87"]);
}

#[tokio::test]
async fn a_reload_adds_a_release_in_its_own_repository_and_its_actions_can_be_exported() {
    let mut setup = Setup::new(Engine::Sqlite).await;
    let update = Repository::init(&setup.folder.path().join("update"));
    update.git(["pull", "--quiet", &setup.repo, "main"]);
    let origin = setup.upstream.append("Mark frames", CODEGEN, "int marker = 1;");
    port(&setup.upstream, origin);
    update.append(&format!("Mark frames\n\nBackport-of: {origin}"), CODEGEN, "int marker = 2;");
    let table = |branch| {
        format!("{PORTS}[[branches]]\nname = '17u'\nrepo = 'file://{}'\nbranch = '{branch}'\n", update.path.display())
    };
    let file = Arc::new(Mutex::new(setup.config(PORTS)));
    let read = file.clone();
    setup.settings.read_configs = Some(Arc::new(move || Ok(vec![read.lock().unwrap().clone()])));
    let harness = setup.start(PORTS).await;
    let reload = async |text: &str| {
        *file.lock().unwrap() = harness.setup.config(text);
        harness.client.reload().await
    };
    assert!(refusal(reload(&table("master")).await).1.contains("jit@17u: cannot fetch `master`"));
    assert_eq!(reload(&table("main")).await.unwrap().added, ["jit@17u"]);
    let release = harness.client.on_branch(Some("17u"));
    release.sync(PROJECT).await.unwrap();
    let task = tasks(&release).await[0].id;
    assert!(release.draft(task).await.unwrap().content.patch.contains("+short tag = 7;"));
    assert_eq!(std::fs::read_dir(harness.server.data_folder().join("mirrors")).unwrap().count(), 1);

    release.give_verdict(PROJECT, &note(task)).await.unwrap();
    let records = release.export_verdicts(PROJECT).await.unwrap();
    assert_eq!((records.len(), harness.client.export_verdicts(PROJECT).await.unwrap().len()), (1, 0));
    assert!(refusal(harness.client.import_verdicts(PROJECT, &records).await).1.contains("from the branch `17u`"));
    let copy = VerdictRecord { uid: "copy".into(), ..records[0].clone() };
    let imported = release.import_verdicts(PROJECT, &[records[0].clone(), copy]).await.unwrap();
    assert_eq!(imported, Imported { added: 1, known: 1 });

    assert_eq!(reload(PORTS).await.unwrap().removed, ["jit@17u"]);
    assert_eq!(refusal(release.task(task).await), (404, "jit has no branch `17u`; use one of: main".into()));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_second_server_learns_of_a_branch_that_the_first_has_found() {
    let config = format!("{PORTS}{RELEASES}");
    let first = Setup::new(Engine::Postgres).await.start(&config).await;
    let settings = Settings { data: first.setup.folder.path().join("second"), ..first.setup.settings.clone() };
    let second = Server::start(settings, vec![first.setup.config(&config)]).await.unwrap();
    second.sync(PROJECT).await.unwrap();
    second.step_until_idle().await.unwrap();
    let client = Client::new(second.url(), Some(first.server.token().to_owned())).unwrap();
    with_a_backport(first.upstream());
    first.sync().await;
    let task = tasks(&first.client.on_branch(Some(RELEASE))).await.remove(0);
    let seen = eventually("the second server has the branch", async || client.task(task.id).await.ok()).await;
    assert_eq!((seen.task.branch, seen.task.state), (task.branch, TaskState::Open));
}
