//! Rebuilds a target's tip: after an infra failure left it without a result, and regularly as a clean build, since
//! incremental builds can hide a break.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use portbot_model::api::JobState;
use portbot_model::{DAY_MS, Millis, Purpose, Status};
use portbot_results::regress::retry_at;
use portbot_store::{JobRow, JobSelection, Priority, Reader};
use tokio::sync::watch;

use super::Queue;
use super::schedule::history_job;
use crate::base::{Result, Step};
use crate::history::History;
use crate::leader::Leader;
use crate::projects::ProjectTarget;

/// A clean build is due this many landings after the last, or else a day after it.
const LANDINGS_TO_CLEAN_BUILD: u32 = 10;
/// How many clean builds to read, to get past those of commits that a force push dropped.
const RECENT_CLEAN_BUILDS: usize = 10;

/// A job that the tip needs.
pub struct Rebuild {
    pub due: Millis,
    /// Why the tip has no result. Without it, the job is a clean build.
    pub infra_failure: Option<String>,
    /// The last job of the tip.
    after: i64,
}

impl Queue {
    /// Queues what is due, and says when the next job will be.
    async fn queue_due_rebuilds(&self) -> Result<Option<Millis>> {
        let Some(history) = self.repository.history() else { return Ok(None) };
        let mut later = Vec::new();
        for target in self.project.targets.values() {
            let Some(rebuild) = self.next_rebuild(&mut self.store.read().await?, &history, target).await? else {
                continue;
            };
            if rebuild.due > self.clock.now() {
                later.push(rebuild.due);
                continue;
            }
            let clean = rebuild.infra_failure.is_none();
            let priority = if clean { Priority::Idle } else { Priority::Tip };
            let mut job = history_job(target, history.tip(target.fork.as_deref()), priority);
            job.key += &format!(" again after {}", rebuild.after);
            job.options.clean = clean;
            let mut db = self.store.write().await?;
            db.queue_jobs(self.project.name(), vec![job], self.clock.now()).await?;
            db.commit().await?;
        }
        Ok(later.into_iter().min())
    }

    /// `None` while a job of the tip is queued or running, and once a person has cancelled the last.
    pub async fn next_rebuild(
        &self,
        db: &mut Reader,
        history: &History,
        target: &ProjectTarget,
    ) -> Result<Option<Rebuild>> {
        let name = target.plan.target.name.as_str();
        let fork = target.fork.as_deref();
        let tip = history.tip(fork);
        let selection = JobSelection { target: Some(name), sha: Some(tip.sha), whole: true, ..JobSelection::default() };
        let mut jobs = db.jobs(self.project.name(), selection).await?;
        if jobs.first().is_some_and(|job| job.cancelled.is_some() && job.purpose == Purpose::History) {
            return Ok(None);
        }
        jobs.retain(|job| job.state != JobState::Cancelled);
        let Some(last) = jobs.first().filter(|_| jobs.iter().all(|job| job.run.is_some())) else { return Ok(None) };
        let runs = jobs.iter().filter_map(|job| Some(&job.run.as_ref()?.summary));
        let lost: Vec<_> = runs.take_while(|run| run.status == Status::Infra).collect();
        let earliest = lost.first().map_or(0, |run| retry_at(run.finished_at, lost.len()));
        let is_current = |job: &JobRow| job.is_upload() || job.plan.as_ref() == Some(&target.digest);
        if let Some(run) = lost.first().filter(|_| !jobs.get(lost.len()).is_some_and(is_current)) {
            return Ok(Some(Rebuild { due: earliest, infra_failure: Some(run.reason.clone()), after: last.id }));
        }
        let clean_builds = db.latest_clean_results(self.project.name(), name, tip.landing, RECENT_CLEAN_BUILDS).await?;
        let last_clean = clean_builds.iter().find(|job| history.is_landed(fork, job.landing, job.sha));
        let due = match last_clean.and_then(|job| Some((tip.landing - job.landing, job.run.as_ref()?))) {
            Some((0, _)) => return Ok(None),
            Some((landings, run)) if landings < LANDINGS_TO_CLEAN_BUILD => run.summary.finished_at + DAY_MS,
            _ => 0,
        };
        Ok(Some(Rebuild { due: due.max(earliest), infra_failure: None, after: last.id }))
    }
}

pub struct TipRebuilder {
    pub queue: Arc<Queue>,
    pub leader: Arc<Leader>,
}

impl Step for TipRebuilder {
    fn step(&self) -> BoxFuture<'_, Result<Option<Millis>>> {
        let leads = self.leader.leads(self.queue.project.name());
        async move { if leads { self.queue.queue_due_rebuilds().await } else { Ok(None) } }.boxed()
    }

    fn signal(&self) -> Option<watch::Receiver<()>> {
        Some(self.queue.store.signals().project_changed(self.queue.project.name()).subscribe())
    }
}
