//! What must be true once the faults have ended and the queue has drained, on every server.

use std::collections::{BTreeMap, HashSet};

use portbot_client::Client;
use portbot_model::api::*;
use portbot_model::{Purpose, Status};
use portbot_testkit::eventually;

use super::fleet::Fleet;
use super::progress::{events_after, http};
use super::upstream::{PROJECT, TARGETS, Upstream, owed};
use super::verdicts::Given;

/// Gives the figures of the run.
pub async fn check(fleet: &Fleet, upstream: &Upstream<'_>, given: &Given) -> String {
    let jobs = eventually("the queue has drained", async || settled_jobs(fleet, upstream).await).await;
    let endings = check_jobs(fleet, upstream, &jobs).await;
    for client in fleet.clients() {
        let verdicts = client.export_verdicts(PROJECT).await.unwrap();
        assert_eq!(Vec::from_iter(verdicts.into_iter().map(|verdict| verdict.text)), given.acknowledged);
        let tasks = check_tasks(&client, upstream, check_regressions(&client, upstream).await).await;
        check_events(&client, &jobs, &tasks).await;
    }
    let done = jobs.iter().filter(|job| job.state == JobState::Done).count();
    format!(
        "{done} jobs with one run each, and {} cancelled as needless; attempts: {endings:?}\n\
         {} verdicts acknowledged after {} requests, each kept once\nthe only regression is the one planted at r{}",
        jobs.len() - done,
        given.acknowledged.len(),
        given.requests,
        upstream.culprit
    )
}

async fn all_regressions(client: &Client) -> Option<Vec<Regression>> {
    client.regressions(PROJECT, &RegressionFilter { all: Some(true), ..RegressionFilter::default() }, None).await.ok()
}

/// Every job, once each server has seen the tip, has nothing queued, and has taken in the last result.
async fn settled_jobs(fleet: &Fleet, upstream: &Upstream<'_>) -> Option<Vec<Job>> {
    for client in fleet.clients() {
        let project = client.project(PROJECT).await.ok()?;
        let is_idle = |target: &TargetSummary| target.queued + target.running == 0 && target.lag_commits == Some(0);
        (project.tip?.landing == upstream.landed() && project.targets.iter().all(is_idle)).then_some(())?;
        let regressions = all_regressions(&client).await?;
        let is_settled =
            |it: &Regression| !matches!(it.state, RegressionState::Confirming | RegressionState::Bisecting);
        (!regressions.is_empty() && regressions.iter().all(is_settled)).then_some(())?;
    }
    let jobs = fleet.clients()[0].jobs(PROJECT, &JobFilter::default(), None).await.ok()?;
    jobs.iter().all(|job| matches!(job.state, JobState::Done | JobState::Cancelled)).then_some(jobs)
}

/// Gives how many attempts had each ending.
async fn check_jobs(fleet: &Fleet, upstream: &Upstream<'_>, jobs: &[Job]) -> BTreeMap<String, usize> {
    let mut endings = BTreeMap::new();
    let mut built = HashSet::new();
    let mut queued = HashSet::new();
    for job in jobs {
        let id = job.id;
        let cell = (job.commit.landing, job.target.as_str());
        assert!(job.purpose != Purpose::History || queued.insert(cell), "{cell:?} was queued twice");
        let detail = fleet.ask("a server shows a job", async |client| client.job(id).await.ok()).await;
        let ended: Vec<Ending> = detail.attempts.iter().map(|attempt| attempt.ending.expect("an ending")).collect();
        ended.iter().for_each(|ending| *endings.entry(ending.to_string()).or_default() += 1);
        let reports = ended.iter().filter(|ending| **ending == Ending::Finished).count();
        if job.state == JobState::Cancelled {
            assert!(reports == 0 && job.run.is_none(), "{detail:#?}");
            continue;
        }
        let run = job.run.as_ref().expect("a job that is done has a run");
        let expected_status = upstream.expected_status(cell.0, cell.1);
        assert!(reports == 1 && run.status == expected_status, "one run was to say {expected_status}: {detail:#?}");
        assert_eq!(run.counts.to_string(), if expected_status == Status::Pass { "2 pass" } else { "1 pass, 1 fail" });
        let whole = LogRange::default();
        let log = fleet.ask("a server shows a log", async |client| client.job_log(id, &whole).await.ok()).await;
        let log = String::from_utf8_lossy(&log);
        let is_there_once = |words: &str| log.lines().filter(|line| line.trim_end() == words).count() == 1;
        let last_test = if expected_status == Status::Pass { "ok 2 fold" } else { "not ok 2 fold" };
        assert!(is_there_once(&format!("built r{}.", cell.0)) && is_there_once(last_test), "job {id} logged:\n{log}");
        built.insert(cell);
    }
    assert_eq!(built.len(), upstream.landed() as usize * TARGETS.len(), "a commit has no run on a target");
    endings
}

/// Gives the task of the planted one.
async fn check_regressions(client: &Client, upstream: &Upstream<'_>) -> i64 {
    let regressions = all_regressions(client).await.unwrap();
    let [found] = &regressions[..] else { panic!("one regression was planted: {regressions:#?}") };
    let culprit = found.culprit.as_ref().map(|commit| commit.landing);
    let test = &*found.causes[0].tests[0].test;
    assert_eq!(
        (&*found.target, test, found.test_count, culprit, found.state, found.confirmed),
        ("fragile", "unit/fold", 1, Some(upstream.culprit), RegressionState::Broken, true)
    );
    assert_eq!(client.flaky_tests(PROJECT, &FlakyFilter::default(), None).await.unwrap(), []);
    found.task.expect("a confirmed regression has a task")
}

/// Gives the tasks' numbers, in order. A false regression that came and went would have left a task behind.
async fn check_tasks(client: &Client, upstream: &Upstream<'_>, regression: i64) -> Vec<i64> {
    let filter = TaskFilter { state: Some(StateFilter::All), ..TaskFilter::default() };
    let mut tasks = client.tasks(PROJECT, &filter, None).await.unwrap();
    tasks.sort_by_key(|task| task.id);
    let describe = |task: &Task| (task.kind, task.state, task.commit.as_ref().map(|commit| commit.landing));
    let others = Vec::from_iter(tasks.iter().filter(|task| task.id != regression).map(describe));
    assert_eq!(others, Vec::from_iter(owed(upstream.landed()).map(|at| (TaskKind::Port, TaskState::Open, Some(at)))));
    tasks.iter().map(|task| task.id).collect()
}

async fn check_events(client: &Client, jobs: &[Job], tasks: &[i64]) {
    let http = http();
    let mut events = Vec::<Event>::new();
    loop {
        let more = events_after(&http, client, events.last().map_or(0, |event| event.id)).await.unwrap();
        if more.is_empty() {
            break;
        }
        events.extend(more);
    }
    let of_kind = |kind: EventKind| events.iter().filter(move |event| event.kind == kind);
    let mut finished: Vec<i64> = of_kind(EventKind::JobFinished).filter_map(|event| event.job).collect();
    finished.sort_by_key(|job| std::cmp::Reverse(*job));
    let done: Vec<i64> = jobs.iter().filter(|job| job.state == JobState::Done).map(|job| job.id).collect();
    assert_eq!(finished, done, "each run is announced once");
    let mut opened: Vec<i64> = of_kind(EventKind::TaskOpened).filter_map(|event| event.task).collect();
    opened.sort();
    assert_eq!((&*opened, of_kind(EventKind::TaskClosed).count()), (tasks, 0), "each task opens once, and stays open");
}
