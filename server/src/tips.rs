//! Builds a target's tip again, unasked: when trouble with the machinery left it without a result, and now and then
//! from nothing, since a tree that is built on and on can hide a break.

use std::sync::Arc;
use std::time::Duration;

use portbot_model::api::JobState;
use portbot_model::{DAY_MS, Millis, Status};
use portbot_results::regress::retry_at;

use crate::history::History;
use crate::project::{Project, ProjectTarget};
use crate::schedule::history_job;
use crate::store::{Db, JobRow, JobSelection, Priority};
use crate::{App, Result, now};

/// A clean build is due this many landings after the last, or else a day after it.
const LANDINGS_TO_CLEAN_BUILD: u32 = 10;
/// Enough to see past the clean builds of commits that a force push dropped.
const RECENT_CLEAN_BUILDS: usize = 10;
/// Events come in bursts, and one pass serves them all.
const SETTLE: Duration = Duration::from_millis(200);
const RECHECK_MS: Millis = 60_000;

/// A job that the tip needs.
pub struct Rebuild {
    pub due: Millis,
    /// Why the tip has no result. Without it, the job is a clean build.
    pub trouble: Option<String>,
    /// The last job of the tip.
    after: i64,
}

/// Runs until the server stops.
pub async fn keep_built(app: App, project: Arc<Project>) {
    let mut events = app.store.signals().facts(project.name()).subscribe();
    while project.config.has_steps() && app.pause(SETTLE).await {
        events.mark_unchanged();
        let round = async {
            // A failure is logged where it is made, and the next pass tries again.
            let wait = pass(&app, &project).await.ok().flatten().map_or(RECHECK_MS, |due| due - now());
            let _ =
                tokio::time::timeout(Duration::from_millis(wait.clamp(0, RECHECK_MS) as u64), events.changed()).await;
        };
        app.stopping.run_until_cancelled(round).await;
    }
}

/// Queues what is due, and says when the next job will be.
async fn pass(app: &App, project: &Project) -> Result<Option<Millis>> {
    let Some(history) = project.history().filter(|_| app.duties.leads(project.name())) else { return Ok(None) };
    let mut later = Vec::new();
    for target in project.targets.values() {
        let Some(rebuild) = needed(&mut app.store.read().await?, project, &history, target).await? else { continue };
        if rebuild.due > now() {
            later.push(rebuild.due);
            continue;
        }
        let clean = rebuild.trouble.is_none();
        let priority = if clean { Priority::Idle } else { Priority::Tip };
        let mut job = history_job(target, history.tip(target.fork.as_deref()), priority);
        job.key += &format!(" again after {}", rebuild.after);
        job.options.clean = clean;
        let mut db = app.store.write().await?;
        db.queue_jobs(project.name(), vec![job], now()).await?;
        db.commit().await?;
    }
    Ok(later.into_iter().min())
}

/// `None` while a job of the tip is queued or running.
pub async fn needed(
    db: &mut Db,
    project: &Project,
    history: &History,
    target: &ProjectTarget,
) -> Result<Option<Rebuild>> {
    let (name, fork) = (target.plan.target.name.as_str(), target.fork.as_deref());
    let tip = history.tip(fork);
    let selection = JobSelection { target: Some(name), sha: Some(tip.sha), whole: true, ..JobSelection::default() };
    let mut jobs = db.jobs(project.name(), selection).await?;
    jobs.retain(|job| job.state != JobState::Cancelled);
    let Some(last) = jobs.first().filter(|_| jobs.iter().all(|job| job.run.is_some())) else { return Ok(None) };
    let runs = jobs.iter().filter_map(|job| Some(&job.run.as_ref()?.summary));
    let lost: Vec<_> = runs.take_while(|run| run.status == Status::Infra).collect();
    let earliest = lost.first().map_or(0, |run| retry_at(run.finished_at, lost.len()));
    let is_current = |job: &JobRow| job.is_upload() || job.plan.as_ref() == Some(&target.digest);
    if let Some(run) = lost.first().filter(|_| !jobs.get(lost.len()).is_some_and(is_current)) {
        return Ok(Some(Rebuild { due: earliest, trouble: Some(run.reason.clone()), after: last.id }));
    }
    let clean_builds = db.latest_clean_results(project.name(), name, tip.landing, RECENT_CLEAN_BUILDS).await?;
    let last_clean = clean_builds.iter().find(|job| history.is_landed(fork, job.landing, job.sha));
    let due = match last_clean.and_then(|job| Some((tip.landing - job.landing, job.run.as_ref()?))) {
        Some((0, _)) => return Ok(None),
        Some((landings, run)) if landings < LANDINGS_TO_CLEAN_BUILD => run.summary.finished_at + DAY_MS,
        _ => 0,
    };
    Ok(Some(Rebuild { due: due.max(earliest), trouble: None, after: last.id }))
}
