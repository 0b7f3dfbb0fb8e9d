//! The cells of the console.

use std::collections::BTreeMap;

use portbot_model::api::{Cell, JobState};
use portbot_model::{Outcome, Status};
use portbot_store::JobRow;

/// In the key of a job that runs the tip again because an expectation was recorded or withdrawn.
pub const FOR_EXPECTATION: &str = " for expectation ";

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
        let reruns = jobs.iter().filter(|it| it.id <= job.id && it.key.contains(FOR_EXPECTATION));
        let since = reruns.map(|it| it.id).max().unwrap_or(0);
        let comparable =
            jobs.iter().filter(|it| it.plan == job.plan && it.id >= since && !differ_by_expectations(job, it));
        let mut verdicts = comparable.filter_map(|other| verdict(other));
        Some(Cell {
            target: job.target.clone(),
            job: job.id,
            state: job.state,
            status: run.map(|run| run.status),
            counts: run.map(|run| run.counts.clone()).unwrap_or_default(),
            unsteady: verdicts.any(|status| Some(status) != verdict(job)),
            waived: false,
        })
    };
    by_target.into_values().filter_map(cell).collect()
}

/// Whether the failures of one run are expected or skipped in the other, as when a CI runs a commit again.
fn differ_by_expectations(a: &JobRow, b: &JobRow) -> bool {
    let tally = |job: &JobRow| {
        let counts = &job.run.as_ref()?.summary.counts;
        Some((counts.failures(), counts.of(Outcome::XFail) + counts.of(Outcome::Skip)))
    };
    tally(a).zip(tally(b)).is_some_and(|(a, b)| a.0 != b.0 && a.0 + a.1 == b.0 + b.1)
}
