//! `portbot bisect`.

use anyhow::Result;
use portbot_model::api::Bisect;

use crate::cli::exit::Exit;
use crate::cli::print::jobs::print_jobs;
use crate::cli::session::SessionArgs;

/// Run a regression's suspects again, or look further back for a pass
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot bisect 17 --from r34000")]
pub struct Args {
    /// Its task's number, or its id
    regression: String,
    /// An earlier commit that may pass; it can be older than the project's start
    #[arg(long, value_name = "COMMIT")]
    from: Option<String>,
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    pub async fn run(self) -> Result<Exit> {
        let session = self.session.open().await?;
        let jobs = session.client.bisect(&session.project, &self.regression, &Bisect { from: self.from }).await?;
        session.warn_of_missing_workers(&session.project, jobs.iter().map(|job| &job.target)).await?;
        print_jobs(&session, &jobs)?;
        Ok(Exit::Yes)
    }
}
