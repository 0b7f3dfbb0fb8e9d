//! `portbot retry`.

use std::time::Duration;

use anyhow::{Result, bail};
use portbot_model::Status;
use portbot_model::api::{JobState, Retry};

use crate::cli::exit::{Exit, Unavailable};
use crate::cli::print::jobs::print_jobs;
use crate::cli::session::SessionArgs;

const POLL: Duration = Duration::from_millis(400);

/// Run a commit again, on a clean build
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot retry r34579 --target x87 --test jit/division --wait")]
pub struct Args {
    /// A position or a hash [default: the tip]
    commit: Option<String>,
    /// Only on these targets
    #[arg(long, value_delimiter = ',')]
    target: Vec<String>,
    /// Only this suite, or this test as suite/name; give it again for more
    #[arg(long)]
    test: Vec<String>,
    /// Build it again, even if the worker still has a clean build of it
    #[arg(long)]
    rebuild: bool,
    /// Wait for the results, and exit 1 unless all pass
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    pub async fn run(self) -> Result<Exit> {
        let session = self.session.open().await?;
        let request = Retry { commit: self.commit, targets: self.target, tests: self.test, rebuild: self.rebuild };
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
