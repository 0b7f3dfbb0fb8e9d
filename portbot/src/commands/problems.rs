//! `portbot problems`.

use anyhow::Result;

use crate::cli::output;
use crate::cli::session::SessionArgs;
use crate::cli::wording::name;

/// List the port commits whose messages cite an unknown or ambiguous origin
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
            (false, true) => output::line("Every reference in a port commit's message names one commit."),
            (false, false) => output::table(
                ["COMMIT", "PROBLEM"],
                problems.into_iter().map(|found| [name(&found.commit), found.detail]),
            ),
        }?)
    }
}
