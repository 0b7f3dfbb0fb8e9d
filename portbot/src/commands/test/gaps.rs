//! `portbot test gaps`.

use anyhow::Result;
use portbot_model::api::*;

use crate::cli::input::query;
use crate::cli::output;
use crate::cli::session::Session;

/// List the tests that a target skips at run time or never runs, though no list disables them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot test gaps --target ppc64")]
pub struct Args {
    /// Words that the test's id must have
    words: Vec<String>,
    /// Only this target's
    #[arg(long)]
    target: Option<String>,
    /// skipped or absent
    #[arg(long)]
    kind: Option<GapKind>,
    /// Show at most this many
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

impl Args {
    pub async fn run(self, session: &Session) -> Result<()> {
        let filter = GapFilter { target: self.target, q: query(&self.words), kind: self.kind };
        let gaps = session.client.test_gaps(&session.project, &filter, self.limit).await?;
        let row = |gap: TestGap| [gap.target, gap.test, gap.kind.to_string(), gap.runs_on.join(", ")];
        Ok(match (session.json, gaps.is_empty()) {
            (true, _) => output::json_lines(gaps),
            (false, true) => output::line("No test is skipped or missing without a rule."),
            (false, false) => output::table(["TARGET", "TEST", "GAP", "RUNS ON"], gaps.into_iter().map(row)),
        }?)
    }
}
