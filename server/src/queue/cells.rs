//! The cells of the console.

use std::collections::BTreeMap;

use portbot_model::Status;
use portbot_model::api::{Cell, JobState};
use portbot_store::JobRow;

/// Sums up one commit's jobs, by target. A cell shows the latest run that was not an infra failure.
pub fn cells<'a>(jobs: impl IntoIterator<Item = &'a JobRow>) -> Vec<Cell> {
    let mut by_target: BTreeMap<&str, Vec<&JobRow>> = BTreeMap::new();
    jobs.into_iter().filter(|job| job.whole).for_each(|job| by_target.entry(&job.target).or_default().push(job));
    let verdict =
        |job: &JobRow| job.run.as_ref().map(|run| run.summary.status).filter(|status| *status != Status::Infra);
    let cell = |jobs: Vec<&JobRow>| {
        let progress =
            |job: &JobRow| (job.state == JobState::Running, job.state == JobState::Queued, job.state == JobState::Done);
        let job = *jobs.iter().max_by_key(|job| (verdict(job).is_some(), progress(job), job.id))?;
        let run = job.run.as_ref().map(|run| &run.summary);
        let mut same_plan = jobs.iter().filter(|other| other.plan == job.plan).filter_map(|other| verdict(other));
        Some(Cell {
            target: job.target.clone(),
            job: job.id,
            state: job.state,
            status: run.map(|run| run.status),
            counts: run.map(|run| run.counts.clone()).unwrap_or_default(),
            unsteady: same_plan.any(|status| Some(status) != verdict(job)),
        })
    };
    by_target.into_values().filter_map(cell).collect()
}
