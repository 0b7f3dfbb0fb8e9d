//! Jobs that a command has just queued.

use portbot_model::api::Job;

use crate::cli::output;
use crate::cli::session::Session;
use crate::cli::wording::{job_counts, job_result, name};

pub fn print_jobs(session: &Session, jobs: &[Job]) -> std::io::Result<()> {
    if session.json {
        return output::json_lines(jobs);
    }
    let row = |job: &Job| [job.id.to_string(), name(&job.commit), job.target.clone(), job_result(job), job_counts(job)];
    output::table(["JOB", "COMMIT", "TARGET", "RESULT", "TESTS"], jobs.iter().map(row))
}
