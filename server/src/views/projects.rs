//! A project at a glance: its tip, and how each port and target stands.

use portbot_model::Status;
use portbot_model::api::{JobState, ProjectSummary, TargetSummary, WorkerInfo};
use portbot_model::text::count;

use super::commits::cells;
use crate::history::{History, to_info};
use crate::project::Project;
use crate::store::{JobCount, JobRow, JobSelection};
use crate::tasks::Snapshot;
use crate::{App, Result, now, tips, webhooks};

/// A target whose newest result is more landings behind than this is too slow to speak for the branch.
const STALE_LANDINGS: u32 = 10;
/// Enough to see past the results of commits that a force push dropped.
const RECENT_VERDICTS: usize = 200;

pub async fn summary(app: &App, project: &Project) -> Result<ProjectSummary> {
    let (sync, history) = (project.sync_status(), project.history());
    let mut summary = ProjectSummary {
        name: project.name().to_owned(),
        branch: project.config.project.branch.clone(),
        tip: None,
        synced_at: sync.at,
        warnings: sync.failure.into_iter().collect(),
        ports: Vec::new(),
        targets: Vec::new(),
    };
    summary.warnings.extend(webhooks::problems(app, project).await?);
    let Some(history) = history else { return Ok(summary) };
    summary.tip = Some(to_info(history.tip(None)));
    summary.warnings.extend(history.warnings.clone());
    let snapshot = Snapshot::read(app, project).await?;
    for (name, port) in &project.config.ports {
        let port_summary = snapshot.port_summary(name)?;
        if !port.follows.is_empty() || port_summary.owed > 0 {
            summary.ports.push(port_summary);
        }
    }
    let fleet = Fleet::read(app).await?;
    for name in project.targets.keys() {
        summary.targets.push(target_summary(app, project, &history, name, &fleet).await?);
    }
    Ok(summary)
}

/// The workers, and the work that is left for them.
pub struct Fleet {
    pub workers: Vec<WorkerInfo>,
    unfinished: Vec<JobCount>,
}

impl Fleet {
    pub async fn read(app: &App) -> Result<Self> {
        let mut db = app.store.read().await?;
        Ok(Self { workers: db.workers(now()).await?, unfinished: db.unfinished_jobs().await? })
    }
}

pub async fn target_summary(
    app: &App,
    project: &Project,
    history: &History,
    name: &str,
    Fleet { workers, unfinished }: &Fleet,
) -> Result<TargetSummary> {
    let target = project.target(name)?;
    let (fork, mut db) = (target.fork.as_deref(), app.store.read().await?);
    let tip = history.tip(fork);
    let mut verdicts = db.latest_results(project.name(), name, tip.landing, 1).await?;
    if !verdicts.iter().all(|job| history.is_landed(fork, job.landing, job.sha)) {
        verdicts = db.latest_results(project.name(), name, tip.landing, RECENT_VERDICTS).await?;
    }
    let newest = verdicts.iter().find(|job| history.is_landed(fork, job.landing, job.sha));
    let needs_worker = project.config.has_steps() && !newest.is_some_and(JobRow::is_upload);
    let newest = newest.and_then(|job| history.landing(fork, job.landing));
    let mut latest = None;
    if let Some(commit) = newest {
        let landings = Some(commit.landing..=commit.landing);
        let jobs = db
            .jobs(project.name(), JobSelection { target: Some(name), landings, whole: true, ..JobSelection::default() })
            .await?;
        latest = cells(jobs.iter().filter(|job| job.sha == commit.sha)).pop();
    }
    let offers = workers.iter().filter(|worker| worker.online).flat_map(|worker| &worker.offers);
    let offers: Vec<_> = offers.filter(|offer| offer.project == project.name() && offer.target == name).collect();
    let serving = offers.iter().filter(|offer| offer.problem.is_none()).count() as u32;
    let lag = newest.map(|commit| tip.landing - commit.landing);
    let lost = tips::needed(&mut db, project, history, target).await?.and_then(|it| Some((it.trouble?, it.due)));
    let lost = lost.map(|(trouble, due)| {
        let wait = (due - now()).max(0) as u64;
        let minutes = count(wait.div_ceil(60_000).max(1), "minute");
        format!("{} has no result, and is built again within {minutes}: {trouble}", tip.label())
    });
    let stale = match (serving, offers.iter().find_map(|offer| offer.problem.as_ref()), lag) {
        (0, Some(problem), _) if needs_worker => Some(format!("No worker can serve it: {problem}")),
        _ if lost.is_some() => lost,
        (0, None, _) if needs_worker => {
            Some("No worker serves it. Start `portbot worker` where its toolchain is.".to_owned())
        }
        (_, _, Some(lag)) if lag > STALE_LANDINGS => {
            Some(format!("Its newest result is {} behind.", count(lag, "commit")))
        }
        _ => None,
    };
    let own = || unfinished.iter().filter(|count| count.project == project.name() && count.target == name);
    let jobs = |state| own().find(|count| count.state == state).map_or(0, |count| count.jobs);
    Ok(TargetSummary {
        name: name.to_owned(),
        port: target.plan.target.port.clone(),
        green: stale.is_none()
            && lag == Some(0)
            && latest.as_ref().is_some_and(|cell| cell.status == Some(Status::Pass)),
        latest_commit: newest.map(to_info),
        latest,
        lag_commits: lag,
        queued: jobs(JobState::Queued),
        running: jobs(JobState::Running),
        workers: serving,
        stale,
    })
}
