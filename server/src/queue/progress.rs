//! How far a running job has come, and how long it has left.

use portbot_model::api::{JobState, Progress, ProgressReport, Run, TimeBasis, TimeLeft, split_step_name};
use portbot_model::{Millis, Status};
use portbot_store::{JobRow, JobSelection, LeaseRow, Reader};

use crate::base::Result;

/// How many of a target's latest jobs are searched for one that is alike.
const EARLIER_JOBS: usize = 50;
/// A step that has outlasted its earlier run by this and by a tenth may take any time.
const OVERRUN_MS: Millis = 2000;
const BUILD_STEPS: [&str; 3] = ["checkout", "prepare", "build"];

/// `None` unless the lease is live and has begun a step.
pub async fn progress(db: &mut Reader, job: &JobRow, lease: &LeaseRow, now: Millis) -> Result<Option<Progress>> {
    let Some((report, told_at)) = lease.progress()? else { return Ok(None) };
    let since = (now - told_at).max(0);
    let elapsed_ms = Millis::from(report.elapsed_ms) + since;
    let (target, state) = (Some(job.target.as_str()), Some(JobState::Done));
    let selection = JobSelection { target, state, limit: Some(EARLIER_JOBS), ..JobSelection::default() };
    let mut earlier = db.jobs(&job.project, selection).await?;
    earlier.sort_by_key(|other| other.options.only != job.options.only);
    // Before its tests, a shard's steps are like no run's.
    let is_comparable = job.options.shard.is_none() || split_step_name(&report.step).1 > 1;
    let by_run = earlier.iter().filter(|_| is_comparable).find_map(|other| {
        let (step, later) = durations(&report, &other.run.as_ref()?.summary, other.options.only == job.options.only)?;
        Some((other.id, step, later))
    });
    let by_run = by_run.filter(|(_, step, _)| elapsed_ms <= step + step / 10 + OVERRUN_MS).map(|(id, step, later)| {
        TimeLeft { ms: (step - elapsed_ms).max(0) + later, basis: TimeBasis::EarlierRun, job: Some(id) }
    });
    let basis = if report.tests.total.is_some() { TimeBasis::TestTimeout } else { TimeBasis::StepTimeout };
    let by_timeout = report.timeout_ms.map(|ms| TimeLeft { ms: (Millis::from(ms) - since).max(0), basis, job: None });
    Ok(Some(Progress { step: report.step, elapsed_ms, tests: report.tests, time_left: by_run.or(by_timeout) }))
}

/// How long the running step took in an earlier run, and the steps after it. `None` if that run is no guide.
fn durations(report: &ProgressReport, run: &Run, has_same_tests: bool) -> Option<(Millis, Millis)> {
    let is_building = BUILD_STEPS.contains(&&*report.step);
    if !matches!(run.status, Status::Pass | Status::Fail) || is_building && run.clean != report.clean {
        return None;
    }
    // Other shards run meanwhile.
    let shard = split_step_name(&report.step).1;
    let counts = |name: &str| split_step_name(name).1 == shard && (has_same_tests || BUILD_STEPS.contains(&name));
    let steps = run.steps.iter().filter(|step| counts(&step.name)).skip_while(|step| step.name != report.step);
    let mut durations = steps.map(|step| Millis::from(u32::try_from(step.duration_ms).unwrap_or(u32::MAX)));
    Some((durations.next()?, durations.sum()))
}
