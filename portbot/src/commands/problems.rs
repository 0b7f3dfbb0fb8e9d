//! `portbot problems`.

use anyhow::Result;

use crate::cli::output;
use crate::cli::session::SessionArgs;

/// List the references in port commits that resolve to nothing or contradict themselves
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot problems")]
pub struct Args {
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let session = self.session.open().await?;
        let problems = session.client.reference_problems(&session.project).await?;
        Ok(match (session.json, problems.is_empty()) {
            (true, _) => output::json_lines(problems),
            (false, true) => output::line("Every reference resolves."),
            (false, false) => output::table(
                ["COMMIT", "PROBLEM"],
                problems.into_iter().map(|found| [found.commit.label(), found.detail]),
            ),
        }?)
    }
}
