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

/// A tip is built again, clean, once so many landings have passed since the last clean build.
const LANDINGS_TO_CLEAN_BUILD: u32 = 10;

/// All that one server says, read while no job was added or changed.
struct View {
    jobs: Vec<Job>,
    verdicts: Vec<String>,
    regressions: Vec<Regression>,
    flaky: Vec<FlakyTest>,
    tasks: Vec<Task>,
    events: Vec<Event>,
}

/// Gives the figures of the run.
pub async fn check(fleet: &Fleet, upstream: &Upstream<'_>, given: &Given) -> String {
    let mut jobs = Vec::new();
    for client in fleet.clients() {
        let view = eventually("the queue has drained", async || settled_view(&client, upstream).await).await;
        assert_eq!(view.verdicts, given.acknowledged, "each verdict is kept once");
        let tasks = check_tasks(&view, upstream, check_regressions(&view, upstream));
        check_events(&view, &tasks);
        jobs = view.jobs;
    }
    let rebuilds = check_rebuilds(&jobs);
    let endings = check_jobs(fleet, upstream, &jobs).await;
    let done = jobs.iter().filter(|job| job.state == JobState::Done).count();
    format!(
        "{done} jobs with one run each, and {} cancelled as needless; attempts: {endings:?}\n\
         {rebuilds} tips queued again for a clean build\n\
         {} verdicts acknowledged after {} requests, each kept once\nthe only regression is the one planted at r{}",
        jobs.len() - done,
        given.acknowledged.len(),
        given.requests,
        upstream.culprit
    )
}

fn is_clean_build(job: &Job) -> bool {
    job.run.as_ref().is_some_and(|run| run.clean)
}

/// `None` until the server has seen the tip, has no job queued or due, and has taken in the last result.
async fn settled_view(client: &Client, upstream: &Upstream<'_>) -> Option<View> {
    let all_jobs = async || client.jobs(PROJECT, &JobFilter::default(), None).await.ok();
    let project = client.project(PROJECT).await.ok()?;
    let is_idle = |target: &TargetSummary| target.queued + target.running == 0 && target.lag_commits == Some(0);
    (project.tip?.landing == upstream.landed() && project.targets.iter().all(is_idle)).then_some(())?;
    let jobs = all_jobs().await?;
    let is_recent = |job: &&Job| job.commit.landing + LANDINGS_TO_CLEAN_BUILD > upstream.landed();
    let was_built_clean = |target| jobs.iter().filter(is_recent).any(|job| job.target == target && is_clean_build(job));
    let has_ended = |job: &Job| matches!(job.state, JobState::Done | JobState::Cancelled);
    (jobs.iter().all(has_ended) && TARGETS.into_iter().all(was_built_clean)).then_some(())?;
    let all = RegressionFilter { all: Some(true), ..RegressionFilter::default() };
    let regressions = client.regressions(PROJECT, &all, None).await.ok()?;
    let is_settled = |it: &Regression| !matches!(it.state, RegressionState::Confirming | RegressionState::Bisecting);
    (!regressions.is_empty() && regressions.iter().all(is_settled)).then_some(())?;
    let all = TaskFilter { state: Some(StateFilter::All), ..TaskFilter::default() };
    let view = View {
        verdicts: client.export_verdicts(PROJECT).await.ok()?.into_iter().map(|verdict| verdict.text).collect(),
        flaky: client.flaky_tests(PROJECT, &FlakyFilter::default(), None).await.ok()?,
        tasks: client.tasks(PROJECT, &all, None).await.ok()?,
        events: all_events(client).await?,
        regressions,
        jobs,
    };
    (all_jobs().await? == view.jobs).then_some(view)
}

async fn all_events(client: &Client) -> Option<Vec<Event>> {
    let http = http();
    let mut events = Vec::<Event>::new();
    loop {
        let more = events_after(&http, client, events.last().map_or(0, |event| event.id)).await?;
        if more.is_empty() {
            return Some(events);
        }
        events.extend(more);
    }
}

/// A commit has one history job on a target. Any other must be the clean build of a tip that has been run already.
/// Gives how many of those there are.
fn check_rebuilds(jobs: &[Job]) -> usize {
    let mut queued = HashSet::new();
    let mut rebuilt = HashSet::new();
    let mut rebuilds = 0;
    for job in jobs.iter().rev().filter(|job| job.purpose == Purpose::History) {
        let cell = (job.commit.landing, job.target.as_str());
        if queued.insert(cell) {
            continue;
        }
        let same_cell = jobs.iter().filter(|other| (other.commit.landing, other.target.as_str()) == cell);
        let had_run = same_cell.filter_map(|other| other.run.as_ref()).any(|run| run.finished_at <= job.created_at);
        let is_rebuild = had_run && (job.state == JobState::Cancelled || is_clean_build(job) && rebuilt.insert(cell));
        assert!(is_rebuild, "{cell:?} was queued twice: {job:?}");
        rebuilds += 1;
    }
    rebuilds
}

/// Gives how many attempts had each ending.
async fn check_jobs(fleet: &Fleet, upstream: &Upstream<'_>, jobs: &[Job]) -> BTreeMap<String, usize> {
    let mut endings = BTreeMap::new();
    let mut built = HashSet::new();
    for job in jobs {
        let id = job.id;
        let cell = (job.commit.landing, job.target.as_str());
        let detail = fleet.ask("a server shows a job", async |client| client.job(id).await.ok()).await;
        let ended: Vec<Ending> = detail.attempts.iter().map(|attempt| attempt.ending.expect("an ending")).collect();
        ended.iter().for_each(|ending| *endings.entry(ending.to_string()).or_default() += 1);
        let reports = ended.iter().filter(|ending| **ending == Ending::Finished).count();
        if job.state == JobState::Cancelled {
            assert!(reports == 0 && job.run.is_none(), "a cancelled job has a run: {detail:?}");
            continue;
        }
        let run = job.run.as_ref().expect("a job that is done has a run");
        let expected_status = upstream.expected_status(cell.0, cell.1);
        assert!(reports == 1 && run.status == expected_status, "one run was to say {expected_status}: {detail:?}");
        assert_eq!(run.counts.to_string(), if expected_status == Status::Pass { "2 pass" } else { "1 pass, 1 fail" });
        let whole = LogRange::default();
        let log = fleet.ask("a server shows a log", async |client| client.job_log(id, &whole).await.ok()).await;
        let log = String::from_utf8_lossy(&log);
        let is_there_once = |words: &str| log.lines().filter(|line| line.trim_end() == words).count() == 1;
        let last_test = if expected_status == Status::Pass { "ok 2 fold" } else { "not ok 2 fold" };
        let is_reused = run.steps.iter().any(|step| step.name == REUSED_BUILD);
        let is_built = is_there_once(&format!("built r{}.", cell.0));
        assert!(is_built != is_reused && is_there_once(last_test), "job {id} logged:\n{log}");
        built.insert(cell);
    }
    assert_eq!(built.len(), upstream.landed() as usize * TARGETS.len(), "a commit has no run on a target");
    endings
}

/// Gives the task of the planted one.
fn check_regressions(View { regressions, flaky, .. }: &View, upstream: &Upstream<'_>) -> i64 {
    let [found] = &regressions[..] else { panic!("one regression was planted: {regressions:?}") };
    let culprit = found.culprit.as_ref().map(|commit| commit.landing);
    let test = &*found.causes[0].tests[0].test;
    assert_eq!(
        (&*found.target, test, found.test_count, culprit, found.state, found.confirmed),
        ("fragile", "unit/fold", 1, Some(upstream.culprit), RegressionState::Broken, true)
    );
    assert!(flaky.is_empty(), "no test is flaky: {flaky:?}");
    found.task.expect("a confirmed regression has a task")
}

/// Gives the tasks' numbers, in order. A false regression that came and went would have left a task behind.
fn check_tasks(view: &View, upstream: &Upstream<'_>, regression: i64) -> Vec<i64> {
    let mut tasks = view.tasks.clone();
    tasks.sort_by_key(|task| task.id);
    let describe = |task: &Task| (task.kind, task.state, task.commit.as_ref().map(|commit| commit.landing));
    let others = Vec::from_iter(tasks.iter().filter(|task| task.id != regression).map(describe));
    assert_eq!(others, Vec::from_iter(owed(upstream.landed()).map(|at| (TaskKind::Port, TaskState::Open, Some(at)))));
    tasks.iter().map(|task| task.id).collect()
}

fn check_events(View { events, jobs, .. }: &View, tasks: &[i64]) {
    let of_kind = |kind: EventKind| events.iter().filter(move |event| event.kind == kind);
    let mut finished: Vec<i64> = of_kind(EventKind::JobFinished).filter_map(|event| event.job).collect();
    finished.sort_by_key(|job| std::cmp::Reverse(*job));
    let done: Vec<i64> = jobs.iter().filter(|job| job.state == JobState::Done).map(|job| job.id).collect();
    assert_eq!(finished, done, "each run is announced once");
    let mut opened: Vec<i64> = of_kind(EventKind::TaskOpened).filter_map(|event| event.task).collect();
    opened.sort();
    assert_eq!((&*opened, of_kind(EventKind::TaskClosed).count()), (tasks, 0), "each task opens once, and stays open");
}
