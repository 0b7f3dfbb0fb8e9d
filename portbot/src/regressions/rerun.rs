//! `portbot retry` and `portbot bisect`: both queue jobs, and can wait for them.

use std::time::Duration;

use anyhow::{Result, bail};
use portbot_model::Status;
use portbot_model::api::{Bisect, Job, JobState, Retry};

use crate::exit::{Exit, Unavailable};
use crate::output;
use crate::session::{Session, SessionArgs};
use crate::wording::{job_counts, job_result};

const POLL: Duration = Duration::from_millis(400);

#[derive(clap::Args)]
pub struct RetryArgs {
    /// A position or a hash [default: the tip]
    commit: Option<String>,
    /// Only on these targets
    #[arg(long, value_delimiter = ',')]
    target: Vec<String>,
    /// Only this suite, or this test as suite/name; give it again for more
    #[arg(long)]
    test: Vec<String>,
    /// Wait for the results, and exit 1 unless all pass
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    session: SessionArgs,
}

#[derive(clap::Args)]
pub struct BisectArgs {
    /// Its task's number, or its id
    regression: String,
    /// An earlier commit that may pass; it can be older than the project's start
    #[arg(long, value_name = "COMMIT")]
    from: Option<String>,
    #[command(flatten)]
    session: SessionArgs,
}

impl RetryArgs {
    pub async fn run(self) -> Result<Exit> {
        let session = self.session.open().await?;
        let request = Retry { commit: self.commit, targets: self.target, tests: self.test };
        let mut jobs = session.client.retry(&session.project, &request).await?;
        session.warn_of_missing_workers(&session.project, jobs.iter().map(|job| &job.target)).await?;
        for job in jobs.iter_mut().filter(|_| self.wait) {
            while matches!(job.state, JobState::Queued | JobState::Running) {
                tokio::time::sleep(POLL).await;
                *job = session.client.job(job.id).await?.job;
            }
        }
        print_jobs(&session, &jobs)?;
        let mut statuses = jobs.iter().filter(|_| self.wait).map(|job| job.run.as_ref().map(|run| run.status));
        if statuses.clone().any(|status| status.is_none_or(|status| status == Status::Infra)) {
            bail!(Unavailable("a job could not be run, which says nothing about the commit"));
        }
        Ok(statuses.all(|status| status == Some(Status::Pass)).into())
    }
}

impl BisectArgs {
    pub async fn run(self) -> Result<Exit> {
        let session = self.session.open().await?;
        let jobs = session.client.bisect(&session.project, &self.regression, &Bisect { from: self.from }).await?;
        session.warn_of_missing_workers(&session.project, jobs.iter().map(|job| &job.target)).await?;
        print_jobs(&session, &jobs)?;
        Ok(Exit::Yes)
    }
}

fn print_jobs(session: &Session, jobs: &[Job]) -> std::io::Result<()> {
    if session.json {
        return output::json_lines(jobs);
    }
    let row =
        |job: &Job| [job.id.to_string(), job.commit.label(), job.target.clone(), job_result(job), job_counts(job)];
    output::table(["JOB", "COMMIT", "TARGET", "RESULT", "TESTS"], jobs.iter().map(row))
}
