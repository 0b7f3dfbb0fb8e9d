//! Following upstream, whatever it does.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering;

use portbot_model::Sha;
use portbot_model::api::*;
use portbot_testkit::Repository;

use crate::harness::*;

on_both_engines!(
    the_tip_is_built_first_and_then_every_gap,
    a_force_push_cancels_jobs_and_flags_tasks,
    odd_bytes_stop_nothing
);

fn both() -> String {
    format!("{TARGETS}[drafts]\nenabled = false\n{PORTS}")
}

/// Through a URL, so that the mirror really fetches.
async fn fetching(engine: Engine) -> Harness {
    let mut setup = Setup::new(engine).await;
    setup.repo = format!("file://{}", setup.repo);
    setup.start(&both()).await
}

async fn build_all(harness: &Harness) -> Vec<Sha> {
    let mut built = Vec::new();
    while harness.jobs().await.iter().any(|job| job.target == "x87" && job.state == JobState::Queued) {
        let lease = harness.lease(&["x87"]).await;
        harness.client.finish(lease.id, &report([])).await.unwrap();
        built.push(lease.commit);
    }
    built
}

/// Fetches one commit from the server, as a worker does.
fn fetch_source(harness: &Harness, commit: Sha) -> String {
    let copy = Repository::init(&harness.setup.folder.path().join(format!("copy-{commit}")));
    let header = format!("http.extraHeader=Authorization: Bearer {}", harness.server.token());
    let url = harness.client.source_url(PROJECT);
    let hash = commit.to_string();
    tokio::task::block_in_place(|| {
        copy.git(["-c", &header, "-c", "http.proxy=", "fetch", "--quiet", "--depth=1", &url, &hash])
    });
    copy.git(["log", "-1", "--format=%s", &hash])
}

async fn the_tip_is_built_first_and_then_every_gap(engine: Engine) {
    let harness = fetching(engine).await;
    let first = harness.upstream().head();
    let [second, third] = ["b", "c"].map(|line| harness.upstream().append("Change", "README", line));
    harness.sync().await;
    assert_eq!(build_all(&harness).await, [third, second, first]);
    let harness = harness.stop().await.start(&both()).await;
    assert_eq!(build_all(&harness).await, []);
    let harness = harness.stop().await.start(&both().replace("make", "make all")).await;
    assert_eq!(build_all(&harness).await, [third]);
    let harness = harness.stop().await.start(&both()).await;
    assert_eq!(build_all(&harness).await, [third]);
}

#[tokio::test]
async fn without_a_start_building_begins_at_the_tip_first_seen() {
    let setup = Setup::new(Engine::Sqlite).await;
    let seen = setup.upstream.append("Change", "README", "b");
    let config = TARGETS.replace("start = \"r1\"", "");
    let setup = setup.start(&config).await.stop().await;
    let [missed, tip] = ["c", "d"].map(|line| setup.upstream.append("Change", "README", line));
    assert_eq!(build_all(&setup.start(&config).await).await, [tip, missed, seen]);
}

async fn a_force_push_cancels_jobs_and_flags_tasks(engine: Engine) {
    let harness = fetching(engine).await;
    let base = harness.upstream().head();
    let dropped = harness.upstream().append("Mark frames", CODEGEN, "int marker = 1;");
    harness.sync().await;
    harness.upstream().git(["reset", "--hard", "HEAD^"]);
    let tip = harness.upstream().append("Something else", "README", "text");
    harness.sync().await;

    let states = harness
        .jobs()
        .await
        .into_iter()
        .filter(|job| job.commit.hash == dropped)
        .map(|job| (job.state, job.commit.dropped));
    assert_eq!(Vec::from_iter(states), [(JobState::Cancelled, true); 2]);
    let task = harness.tasks().await.remove(0);
    assert_eq!((task.state, task.commit.unwrap().dropped, &*task.title), (TaskState::Moot, true, "Mark frames"));
    assert_eq!(harness.client.commit(PROJECT, &dropped.short()).await.unwrap().files, [CODEGEN]);
    assert_eq!(fetch_source(&harness, dropped), "Mark frames");
    assert_eq!(build_all(&harness).await, [tip, base]);

    harness.upstream().git(["reset", "--hard", &dropped.to_string()]);
    harness.sync().await;
    assert_eq!(build_all(&harness).await, [dropped]);
    assert_eq!(harness.tasks().await[0].state, TaskState::Open);
}

#[tokio::test]
async fn a_rewound_or_lost_branch_recovers_unaided() {
    let harness = fetching(Engine::Sqlite).await;
    let base = harness.upstream().head();
    let later = harness.upstream().append("Change", "README", "b");
    harness.sync().await;
    harness.upstream().git(["reset", "--hard", "HEAD^"]);
    let project = harness.client.sync(PROJECT).await.unwrap();
    assert_eq!(project.tip.unwrap().hash, base);

    harness.upstream().git(["branch", "--move", "elsewhere"]);
    let project = harness.client.sync(PROJECT).await.unwrap();
    assert_eq!(project.tip.unwrap().hash, base);
    assert!(project.warnings[0].contains("no branch or revision `main`"), "{:?}", project.warnings);

    harness.upstream().git(["branch", "main", &later.to_string()]);
    let project = harness.client.sync(PROJECT).await.unwrap();
    assert_eq!((project.tip.unwrap().hash, project.warnings), (later, vec![]));
}

#[tokio::test]
async fn a_branch_is_followed_though_a_tag_has_its_name_and_a_start_is_the_tag() {
    for scheme in ["", "file://"] {
        let mut setup = Setup::new(Engine::Sqlite).await;
        setup.repo.insert_str(0, scheme);
        let tagged = setup.upstream.commit("Release", &[]);
        setup.upstream.git(["tag", "main"]);
        let tip = setup.upstream.commit("Go on", &[]);
        let harness = setup.start(&TARGETS.replace("r1", "main")).await;
        assert_eq!(build_all(&harness).await, [tip, tagged]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deleted_or_damaged_mirror_is_fetched_again() {
    let harness = fetching(Engine::Sqlite).await;
    let mirror = harness.server.data_folder().join("mirrors/jit.git");
    std::fs::remove_dir_all(&mirror).unwrap();
    assert_eq!(fetch_source(&harness, harness.upstream().head()), "Begin");

    std::fs::remove_dir_all(mirror.join("objects")).unwrap();
    let tip = harness.upstream().append("Change", "README", "b");
    assert_eq!(harness.client.sync(PROJECT).await.unwrap().tip.unwrap().hash, tip);
    assert_eq!(fetch_source(&harness, tip), "Change");
}

#[tokio::test]
async fn a_merge_of_old_commits_is_one_landing_and_one_debt() {
    let harness = Harness::start(&both()).await;
    let upstream = harness.upstream();
    upstream.append("Newer work", "README", "text");
    upstream.git(["switch", "--create", "side", "HEAD^"]);
    upstream.clock.fetch_sub(90 * 86_400, Ordering::Relaxed);
    let origin = upstream.append("Mark frames", CODEGEN, "int marker = 1;");
    upstream.clock.fetch_add(91 * 86_400, Ordering::Relaxed);
    upstream.git(["switch", "main"]);
    upstream.git(["merge", "--no-edit", "side"]);
    harness.sync().await;

    let rows = harness.client.console(PROJECT, &ConsoleFilter::default(), None).await.unwrap();
    assert_eq!(
        (rows.len(), rows[0].commit.hash, rows[0].brought_count, rows[0].ports.len()),
        (3, upstream.head(), 1, 1)
    );
    assert!(harness.jobs().await.iter().all(|job| job.commit.hash != origin));
    let owed: Vec<_> =
        harness.tasks().await.into_iter().map(|task| task.commit.unwrap()).map(|c| (c.hash, c.landing)).collect();
    assert_eq!(owed, [(origin, 3)]);
    assert_eq!(harness.client.commit(PROJECT, "r3").await.unwrap().brought[0].hash, origin);
    assert_eq!(harness.client.commit(PROJECT, &origin.short()).await.unwrap().landed_by.unwrap().hash, upstream.head());
}

async fn odd_bytes_stop_nothing(engine: Engine) {
    let harness = fetching(engine).await;
    let upstream = harness.upstream();
    std::fs::write(upstream.path.join(OsStr::from_bytes(b"src/ia32/caf\xe9\x1b.c")), "int x;\n").unwrap();
    upstream.append("Soon replaced", CODEGEN, "int marker = 1;");
    let mut object = upstream.git(["cat-file", "commit", "HEAD"]).replace("Soon replaced", "").into_bytes();
    object.extend(b"Caf\xe9 \x1b[2J <b>\n\nbody \0 after\n");
    let file = harness.setup.folder.path().join("commit");
    std::fs::write(&file, object).unwrap();
    let odd = upstream.git(["hash-object", "-t", "commit", "-w", "--literally", file.to_str().unwrap()]);
    upstream.git(["update-ref", "HEAD", &odd]);
    let tip = upstream.append("Later work", "README", "text");
    harness.sync().await;

    let commit = harness.client.commit(PROJECT, &odd).await.unwrap();
    assert!(commit.commit.title.starts_with("Caf") && commit.files.len() == 2, "{commit:?}");
    let lease = harness.lease(&["x87"]).await;
    assert_eq!(lease.commit, tip);
    let log: &[u8] = b"\0\x1b[31m\xe9";
    harness.client.append_log(lease.id, 0, log.into()).await.unwrap();
    let test = TestResult { detail: "a\0b".into(), ..result("unit/a\0\x1b", portbot_model::Outcome::Fail) };
    harness.client.finish(lease.id, &report([test])).await.unwrap();
    assert_eq!(harness.client.job_log(lease.job, &LogRange::default()).await.unwrap(), log);
    assert_eq!(
        harness.client.job_tests(lease.job, &TestFilter::default(), None).await.unwrap()[0].name,
        "a\u{fffd}\u{fffd}"
    );
}

#[tokio::test]
async fn a_fork_is_built_on_its_own_branch_and_keeps_its_debts_through_a_merge() {
    let setup = Setup::new(Engine::Sqlite).await;
    let fork = Repository::init(&setup.folder.path().join("fork"));
    fork.git(["pull", "--quiet", &setup.repo, "main"]);
    let own = fork.commit("Add the ppc64 port", &[("src/ppc64/codegen-ppc64.c", "int emit(void) {\n  return 0;\n}\n")]);
    let origin = setup.upstream.append("Mark frames", CODEGEN, "int marker = 1;");
    let port = format!(
        "[ports.ppc64]\nfiles = [\"src/ppc64/**\"]\nfollows = [\"ia32\"]\nrepo = {:?}\nbranch = \"main\"\n",
        fork.path
    );
    let harness = setup.start(&format!("{}{port}[targets.ppc64]", both())).await;
    let owed = async || {
        harness
            .client
            .next_task(PROJECT, "ppc64", &NextFilter::default())
            .await
            .unwrap()
            .map(|task| (task.id, task.commit.unwrap().hash))
    };

    assert_eq!(harness.lease(&["ppc64"]).await.commit, own);
    let before = owed().await;
    assert_eq!(before.unwrap().1, origin);
    fork.git(["pull", "--quiet", "--no-rebase", "--no-edit", &harness.setup.repo, "main"]);
    harness.sync().await;
    assert_eq!((harness.lease(&["ppc64"]).await.commit, owed().await), (fork.head(), before));
}

#[tokio::test]
async fn a_mercurial_upstream_is_followed_by_its_revision_numbers() {
    let mut setup = Setup::new(Engine::Sqlite).await;
    let folder = setup.folder.path().join("hg");
    let hg = |args: &[&str]| {
        let status = std::process::Command::new("hg").arg("--cwd").arg(&folder).args(args).env("HGRCPATH", "").status();
        assert!(status.expect("Mercurial is installed").success());
    };
    let commit = |message: &str, paths: &[&str], code: &str| {
        for path in paths.iter().map(|path| folder.join(path)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, code).unwrap();
        }
        hg(&["commit", "--quiet", "--addremove", "--user", "developer <developer@example.org>", "--message", message]);
    };
    std::fs::create_dir(&folder).unwrap();
    hg(&["init"]);
    commit("Begin", &[CODEGEN, "src/x87/codegen-x87.c"], "int size;\n");
    commit("Mark frames", &[CODEGEN], "int size;\nint marker = 1;\n");
    setup.repo = format!("hg::{}", folder.display());
    setup.branch = "HEAD";
    let harness = setup.start(PORTS).await;
    assert_eq!(harness.tasks().await[0].commit.as_ref().unwrap().label(), "r1");

    commit("X87: Mark frames\n\nport r1", &["src/x87/codegen-x87.c"], "int size;\nint marked = 2;\n");
    harness.sync().await;
    assert_eq!(harness.tasks().await[0].closed_by[0].label(), "r2");
}

/// git compresses its request once that lists many commits.
#[tokio::test]
async fn a_gzipped_fetch_request_is_served() {
    let harness = Harness::start(PORTS).await;
    let mut request = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let want = format!("0012command=fetch\n00010032want {}\n0009done\n0000", harness.setup.upstream.head());
    std::io::Write::write_all(&mut request, want.as_bytes()).unwrap();
    let post = http().post(format!("{}/api/v1/projects/{PROJECT}/git/git-upload-pack", harness.server.url()));
    let post = post.bearer_auth(harness.server.token()).header("content-encoding", "gzip");
    let answer = post.body(request.finish().unwrap()).send().await.unwrap().bytes().await.unwrap();
    assert!(answer.starts_with(b"000dpackfile\n"), "{answer:?}");
}
