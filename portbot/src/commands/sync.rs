//! `portbot sync`.

use anyhow::Result;

use crate::cli::exit::Exit;
use crate::cli::output;
use crate::cli::print::project::print_project;
use crate::cli::session::SessionArgs;

/// Make the server fetch upstream now
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git push && portbot sync")]
pub struct Args {
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    pub async fn run(self) -> Result<Exit> {
        let session = self.session.open().await?;
        // A branch that was just pushed is unknown until the sync.
        let before = session.client.project(&session.project).await.ok().and_then(|project| project.synced_at);
        let project = session.client.sync(&session.project).await?;
        match session.json {
            true => output::json_lines([&project])?,
            false => print_project(&project)?,
        }
        Ok((project.synced_at != before).into())
    }
}
