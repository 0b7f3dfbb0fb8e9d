//! `portbot task dismissed`.

use anyhow::Result;
use portbot_model::api::{Dismissed, DismissedFilter};
use portbot_model::text::truncate;

use crate::cli::output;
use crate::cli::session::Session;
use crate::cli::wording::name;

#[derive(clap::Args)]
pub struct Args {
    /// Words in the title or the reason
    words: Vec<String>,
    /// The port
    #[arg(long)]
    port: String,
    /// Show at most this many
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

impl Args {
    pub async fn run(self, session: &Session) -> Result<()> {
        let filter = DismissedFilter { q: Some(self.words.join(" ")) };
        let dismissed = session.client.dismissed(&session.project, &self.port, &filter, self.limit).await?;
        if session.json {
            return Ok(output::json_lines(dismissed)?);
        }
        if dismissed.is_empty() {
            return Ok(output::line("No commit matches.")?);
        }
        let row = |it: Dismissed| [name(&it.commit), truncate(&it.commit.title, 72).to_string(), it.reason];
        output::table(["COMMIT", "TITLE", "WHY"], dismissed.into_iter().map(row))?;
        Ok(output::line(format!("\nIf one is owed after all, run `portbot task file COMMIT --port {}`.", self.port))?)
    }
}
