//! Failures that come with a merge, and runs of the commits that a merge brought.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use portbot_model::api::*;
use portbot_model::{Outcome, Sha, Status};

use crate::harness::*;
use crate::own_ci::tap;

const TARGET: &str = "start = \"r1\"\n[targets.x87]\n";
const SUITE: &str = "[[tests]]\nname = \"unit\"\nrun = \"run\"\n";

on_both_engines!(the_merged_culprit_is_named_and_the_debt_beside_it_is_not);

/// r2 is `own`, and r3 is `merge`. That brings `debt`, which x87 owes, and then `shared` and `last`.
struct Merged {
    harness: Harness,
    own: Sha,
    debt: Sha,
    shared: Sha,
    last: Sha,
    merge: Sha,
}

async fn merged(engine: Engine, steps: &str) -> Merged {
    let setup = Setup::new(engine).await;
    let upstream = &setup.upstream;
    let own = upstream.commit("Own work", &[("own", "1")]);
    upstream.git(["checkout", "--quiet", "-b", "side", "HEAD~"]);
    // The side's dates are older than the branch, and must not matter.
    upstream.clock.fetch_sub(100_000_000, std::sync::atomic::Ordering::Relaxed);
    let debt = upstream.append("Mark frames", "src/ia32/frames-ia32.c", "int mark(void) { return 2; }");
    let shared = upstream.commit("Change shared code", &[("shared", "1")]);
    let last = upstream.commit("Add notes", &[("notes", "1")]);
    upstream.git(["checkout", "--quiet", "main"]);
    upstream.git(["merge", "--quiet", "--no-edit", "side"]);
    let merge = upstream.head();
    Merged { harness: setup.start(&[TARGET, PORTS, steps].concat()).await, own, debt, shared, last, merge }
}

fn test(id: &str, fails: bool) -> TestResult {
    result(id, if fails { Outcome::Fail } else { Outcome::Pass })
}

fn hash(commit: &Option<CommitInfo>) -> Option<Sha> {
    commit.as_ref().map(|commit| commit.hash)
}

fn hashes(commits: &[CommitInfo]) -> Vec<Sha> {
    commits.iter().map(|commit| commit.hash).collect()
}

fn try_on(base: Sha) -> NewTry {
    let patch = BASE64_STANDARD.encode("diff --git a/a b/a\n");
    NewTry { patch, base: Some(base.short()), targets: Vec::new(), title: String::new(), allow_network: false }
}

impl Merged {
    fn has(&self, commit: Sha, ancestor: Sha) -> bool {
        self.harness.upstream().git(["rev-list", &commit.to_string()]).contains(&ancestor.to_string())
    }

    /// Runs jobs until none is queued, and returns the regressions.
    async fn run_all_jobs(&self, truth: impl Fn(Sha) -> RunReport) -> Vec<Regression> {
        let client = &self.harness.client;
        while let Some(lease) = self.harness.try_lease(&["x87"]).await {
            let commit = client.job(lease.job).await.unwrap().job.commit.hash;
            client.finish(lease.id, &RunReport { clean: lease.clean, ..truth(commit) }).await.unwrap();
        }
        self.harness.regressions().await
    }

    async fn broken_by(&self, culprit: Sha) -> Regression {
        let mut all = self.run_all_jobs(|commit| report([test("unit/sum", self.has(commit, culprit))])).await;
        assert_eq!(all.len(), 1, "{all:#?}");
        all.remove(0)
    }

    async fn debt_breaks(&self) -> Vec<String> {
        self.harness.tasks().await.into_iter().find(|task| task.kind == TaskKind::Port).unwrap().breaks
    }
}

async fn the_merged_culprit_is_named_and_the_debt_beside_it_is_not(engine: Engine) {
    let it = merged(engine, SUITE).await;
    let found = it.broken_by(it.shared).await;
    assert_eq!((hash(&found.culprit), hash(&found.merged_by)), (Some(it.shared), Some(it.merge)));
    assert_eq!(found.reason, format!("It began with {}, merged by {}.", it.shared.short(), it.merge.short()));
    assert!(found.task.is_some() && found.port_task.is_none() && it.debt_breaks().await.is_empty());

    let restarted = it.harness.stop().await.start(&[TARGET, PORTS, SUITE].concat()).await;
    assert_eq!(restarted.regressions().await, std::slice::from_ref(&found));
    let again = restarted.client.bisect(PROJECT, &found.id, &Bisect::default()).await.unwrap();
    assert_eq!(again.iter().map(|job| job.commit.hash).collect::<Vec<_>>(), [it.shared, it.debt]);
}

#[tokio::test]
async fn a_merged_debt_that_is_the_culprit_breaks_its_target_until_a_person_blames_another_commit() {
    let it = merged(Engine::Sqlite, SUITE).await;
    let found = it.broken_by(it.debt).await;
    assert_eq!((hash(&found.culprit), found.task, found.port_task.is_some()), (Some(it.debt), None, true));
    assert_eq!(it.debt_breaks().await, ["x87"]);

    let blame = |commit: String| NameCulprit { commit, reason: "the debt only exposed it".into() };
    let client = &it.harness.client;
    assert_eq!(refusal(client.blame(PROJECT, &found.id, &blame("r99".into())).await).0, 404);
    let reader = it.harness.client_with("reader", &[Role::Read]).await;
    assert_eq!(refusal(reader.blame(PROJECT, &found.id, &blame("r2".into())).await).0, 403);
    let task = client.blame(PROJECT, &found.id, &blame(it.shared.short())).await.unwrap();
    assert_eq!((task.kind, task.state, hash(&task.commit)), (TaskKind::Regression, TaskState::Open, Some(it.shared)));
    let blamed = it.harness.regressions().await.remove(0);
    assert_eq!((hash(&blamed.culprit), hash(&blamed.merged_by)), (Some(it.shared), Some(it.merge)));
    assert_eq!((blamed.task, blamed.port_task), (Some(task.id), None));
    assert!(it.debt_breaks().await.is_empty());
}

#[tokio::test]
async fn a_failure_can_be_blamed_before_it_is_confirmed() {
    let it = merged(Engine::Sqlite, SUITE).await;
    let client = &it.harness.client;
    client.finish(it.harness.lease(&["x87"]).await.id, &report([test("unit/sum", true)])).await.unwrap();
    let found = it.harness.regressions().await.remove(0);
    assert_eq!((found.state, found.task), (RegressionState::Confirming, None));
    let blame = NameCulprit { commit: "r2".into(), reason: String::new() };
    let task = client.blame(PROJECT, &found.id, &blame).await.unwrap();
    let blamed = it.broken_by(it.shared).await;
    assert_eq!((hash(&blamed.culprit), blamed.task), (Some(it.own), Some(task.id)));
}

#[tokio::test]
async fn the_merge_is_named_where_both_sides_pass() {
    let it = merged(Engine::Sqlite, SUITE).await;
    let found = it.broken_by(it.merge).await;
    assert_eq!((hash(&found.culprit), hash(&found.merged_by)), (Some(it.merge), None));
    assert_eq!(hashes(&found.brought), [it.last, it.shared, it.debt]);
    let merge = it.merge.short();
    assert_eq!(
        found.reason,
        format!("It began with the merge {merge}, which brought 3 commits. Each side of that merge passes alone.")
    );
    assert!(found.task.is_some() && it.debt_breaks().await.is_empty());
}

#[tokio::test]
async fn merged_commits_that_do_not_build_leave_a_range() {
    let it = merged(Engine::Sqlite, SUITE).await;
    let truth = |commit| match [it.shared, it.last].contains(&commit) {
        true => RunReport { status: Status::BuildError, reason: "build: no such type".into(), ..report([]) },
        false => report([test("unit/sum", commit == it.merge)]),
    };
    let all = it.run_all_jobs(truth).await;
    let [found] = &all[..] else { panic!("{all:#?}") };
    assert_eq!((found.state, hash(&found.culprit)), (RegressionState::Broken, None));
    assert_eq!((hashes(&found.suspects), hash(&found.merged_by)), (vec![it.merge, it.last, it.shared], Some(it.merge)));
    assert!(found.task.is_some() && it.debt_breaks().await.is_empty());
}

#[tokio::test]
async fn two_mistakes_in_one_merge_are_two_regressions() {
    let it = merged(Engine::Sqlite, SUITE).await;
    let truth = |at| report([test("unit/sum", it.has(at, it.shared)), test("unit/other", it.has(at, it.last))]);
    let all = it.run_all_jobs(truth).await;
    let mut found: Vec<_> =
        all.iter().map(|one| (&*one.causes[0].tests[0].test, hash(&one.culprit), one.task.is_some())).collect();
    found.sort();
    assert_eq!(found, [("unit/other", Some(it.last), true), ("unit/sum", Some(it.shared), true)]);
}

#[tokio::test]
async fn retry_and_try_run_the_merged_commit_itself() {
    let it = merged(Engine::Sqlite, SUITE).await;
    it.broken_by(it.last).await;
    let client = &it.harness.client;
    let retry = Retry { commit: Some(it.debt.short()), ..Retry::default() };
    let job = client.retry(PROJECT, &retry).await.unwrap().remove(0);
    assert_eq!(job.commit.hash, it.debt);
    it.harness.upstream().commit("A sync must not cancel the retry", &[]);
    it.harness.sync().await;
    let lease = it.harness.lease(&["x87"]).await;
    assert_eq!(lease.job, job.id);
    client.finish(lease.id, &report([test("unit/sum", false)])).await.unwrap();
    let detail = client.commit(PROJECT, &it.debt.short()).await.unwrap();
    assert_eq!((detail.own_cells[0].status, detail.cells[0].status), (Some(Status::Pass), Some(Status::Fail)));

    let tried = client.create_try(PROJECT, &try_on(it.shared)).await.unwrap();
    for job in [tried.targets[0].job, tried.targets[0].base_job] {
        assert_eq!(client.job(job).await.unwrap().job.commit.hash, it.shared);
    }
}

#[tokio::test]
async fn bisect_does_not_put_a_merge_in_place_of_the_commit_named() {
    let it = merged(Engine::Sqlite, SUITE).await;
    let later = it.harness.upstream().commit("Break the sum", &[]);
    it.harness.sync().await;
    let found = it.broken_by(later).await;
    let from = Bisect { from: Some(it.debt.short()) };
    let (status, message) = refusal(it.harness.client.bisect(PROJECT, &found.id, &from).await);
    assert!(status == 400 && message.contains(&it.merge.short()), "{message}");
}

#[tokio::test]
async fn a_fork_runs_a_commit_that_it_merged_from_upstream_only_on_request() {
    let setup = Setup::new(Engine::Sqlite).await;
    let upstream = &setup.upstream;
    upstream.git(["branch", "fork"]);
    let commit = upstream.commit("Change shared code", &[("shared", "1")]);
    upstream.git(["checkout", "--quiet", "fork"]);
    ["one", "two"].iter().for_each(|line| _ = upstream.append("Own work", "src/x87/frames-x87.c", line));
    upstream.git(["merge", "--quiet", "--no-edit", "main"]);
    let harness = setup.start(&["[targets.x87]\n[targets.ia32]\n", PORTS, "branch = \"fork\"\n", SUITE].concat()).await;
    for (targets, expected) in [(vec![], "ia32"), (vec!["x87".to_owned()], "x87")] {
        let retry = Retry { commit: Some(commit.short()), targets: targets.clone(), ..Retry::default() };
        let jobs = harness.client.retry(PROJECT, &retry).await.unwrap();
        assert_eq!(Vec::from_iter(jobs.iter().map(|job| (&*job.target, job.commit.hash))), [(expected, commit)]);
        let tried = harness.client.create_try(PROJECT, &NewTry { targets, ..try_on(commit) }).await.unwrap();
        assert_eq!(tried.base.hash, commit);
        assert_eq!(Vec::from_iter(tried.targets.iter().map(|it| &*it.target)), [expected]);
    }
}

#[tokio::test]
async fn uploads_for_merged_commits_narrow_the_search() {
    let it = merged(Engine::Sqlite, "").await;
    let upload = async |commit: Sha, line: &str| {
        let job = it.harness.upload(&commit.to_string(), "x87", &[("unit", &tap(&[line]))]).await;
        assert_eq!(job.commit.hash, commit);
        it.harness.regressions().await.pop()
    };
    upload(it.own, "ok - sum").await;
    let whole = upload(it.merge, "not ok - sum").await.unwrap();
    assert_eq!((hash(&whole.culprit), whole.port_task), (Some(it.merge), None));
    let range = upload(it.debt, "ok - sum").await.unwrap();
    assert_eq!((hash(&range.culprit), hashes(&range.suspects)), (None, vec![it.merge, it.last, it.shared]));
    let named = upload(it.shared, "not ok - sum").await.unwrap();
    assert_eq!((hash(&named.culprit), named.task), (Some(it.shared), whole.task));
    assert_eq!(it.harness.jobs().await.len(), 4);
}
