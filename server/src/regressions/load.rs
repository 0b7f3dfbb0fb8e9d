//! One target's runs in memory, brought forward as jobs finish and the branch moves.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use portbot_model::api::JobState;
use portbot_model::{Outcome, Purpose, Sha};
use portbot_results::regress::{self, Analysis, Timeline};

use super::catalog::Catalog;
use super::endings::Endings;
use crate::history::History;
use crate::project::Project;
use crate::store::{Finding, JobRow, JobSelection};
use crate::{App, Result, in_background, schedule};

/// Bounds the failure details that are in memory at once.
const JOBS_AT_ONCE: usize = 50;

#[derive(Default)]
pub struct Track {
    pub catalog: Catalog,
    pub timeline: Arc<Timeline>,
    pub analysis: Arc<Analysis>,
    /// The oldest landing that is built unasked.
    start: u32,
    tip: Option<(u32, Sha)>,
    is_outdated: bool,
    endings: Endings,
}

impl Track {
    /// Reads the runs of the landings that are new to it: all of them, if the branch was rewritten.
    pub async fn follow(&mut self, app: &App, project: &Project, target: &str, history: &History) -> Result<()> {
        let fork = project.target(target)?.fork.as_deref();
        let known = self.tip.filter(|(landing, sha)| history.is_landed(fork, *landing, *sha));
        if known.is_none() {
            let mut db = app.store.write().await?;
            self.start = schedule::first_landing(&mut db, project, history, target).await?;
            db.commit().await?;
            (self.timeline, self.is_outdated) = (Arc::default(), true);
        }
        let tip = history.tip(fork);
        self.tip = Some((tip.landing, tip.sha));
        self.read(app, project, target, history, known.map_or(0, |(landing, _)| landing + 1)..=tip.landing).await
    }

    pub async fn take_in(&mut self, app: &App, project: &Project, history: &History, job: JobRow) -> Result<()> {
        if job.is_upload() {
            // An upload can replace an earlier one.
            Arc::make_mut(&mut self.timeline).forget(job.landing);
            self.is_outdated = true;
            return self.read(app, project, &job.target, history, job.landing..=job.landing).await;
        }
        self.add(app, project, history, &[job]).await
    }

    async fn read(
        &mut self,
        app: &App,
        project: &Project,
        target: &str,
        history: &History,
        landings: RangeInclusive<u32>,
    ) -> Result<()> {
        let (target, state, landings) = (Some(target), Some(JobState::Done), Some(landings));
        let selection = JobSelection { target, state, landings, ..JobSelection::default() };
        let mut jobs = app.store.read().await?.jobs(project.name(), selection).await?;
        jobs.reverse();
        for jobs in jobs.chunks(JOBS_AT_ONCE) {
            self.add(app, project, history, jobs).await?;
        }
        Ok(())
    }

    async fn add(&mut self, app: &App, project: &Project, history: &History, jobs: &[JobRow]) -> Result<()> {
        let has_findings = |job: &&JobRow| {
            let counts = job.run.as_ref().map(|run| &run.summary.counts);
            counts.is_some_and(|counts| counts.failures() + counts.of(Outcome::Flaky) > 0)
        };
        let ids: Vec<i64> = jobs.iter().filter(has_findings).map(|job| job.id).collect();
        let mut findings: HashMap<i64, Vec<Finding>> = HashMap::new();
        for finding in app.store.read().await?.findings(&ids).await? {
            findings.entry(finding.job).or_default().push(finding);
        }
        for job in jobs.iter().filter(|job| !matches!(job.purpose, Purpose::Probe | Purpose::Try)) {
            let target = project.target(&job.target)?;
            let is_landed = history.is_landed(target.fork.as_deref(), job.landing, job.sha);
            let Some(row) = job.run.as_ref().filter(|_| is_landed) else { continue };
            // A test that is new to the project is always in a new roster.
            if !self.catalog.has_roster(row.roster) {
                self.catalog.names = app.store.test_names(project.name()).await?;
                self.catalog.add_roster(row.roster, &*app.store.roster(row.roster).await?);
            }
            let mut run = self.catalog.run(&target.plan, job, row, findings.remove(&job.id).unwrap_or_default());
            if job.is_upload() {
                run.uploads = self.catalog.unnumbered_uploads(&app.store.read().await?.received(job).await?);
            }
            self.is_outdated |= !self.timeline.foresees(&run);
            Arc::make_mut(&mut self.timeline).add(run);
        }
        Ok(())
    }

    /// False if nothing has come in that could change the analysis.
    pub async fn analyse(&mut self, app: &App, project: &Project) -> Result<bool> {
        if !std::mem::take(&mut self.is_outdated) {
            return Ok(false);
        }
        let (timeline, start) = (self.timeline.clone(), self.start);
        let mut analysis = in_background(move || regress::analyse(&timeline, start)).await?;
        self.endings.correct(app, project, (&self.timeline, &self.catalog.names), &mut analysis).await?;
        self.analysis = Arc::new(analysis);
        Ok(true)
    }
}
