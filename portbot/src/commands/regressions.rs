//! `portbot regressions`.

use anyhow::Result;
use portbot_model::api::{FlakyFilter, RegressionFilter};

use crate::cli::output;
use crate::cli::print::regressions as print;
use crate::cli::session::SessionArgs;

/// Show what broke, where, and since which commit
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  portbot regressions --target x87 --only-here\n  portbot regressions 17\n  portbot regressions --flaky"
)]
pub struct Args {
    /// Show this one in full: its task's number, or its id
    #[arg(conflicts_with_all = ["target", "all", "only_here", "flaky", "search", "limit"])]
    regression: Option<String>,
    /// Only this target's
    #[arg(long)]
    target: Option<String>,
    /// Include those that have ended
    #[arg(long)]
    all: bool,
    /// Only those that no other target has
    #[arg(long)]
    only_here: bool,
    /// List the flaky tests instead, with their rates
    #[arg(long, conflicts_with_all = ["all", "only_here"])]
    flaky: bool,
    /// Only those with these words in the title or in a test's id
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// Show at most this many
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let session = self.session.open().await?;
        let client = &session.client;
        let project = &session.project;
        let target = self.target;
        let q = self.search;
        if let Some(id) = &self.regression {
            let regression = client.regression(project, id).await?;
            Ok(if session.json { output::json_lines([regression]) } else { print::detail(&regression) }?)
        } else if self.flaky {
            let tests = client.flaky_tests(project, &FlakyFilter { target, q }, self.limit).await?;
            Ok(if session.json { output::json_lines(tests) } else { print::flaky(&tests) }?)
        } else {
            let filter =
                RegressionFilter { target, q, all: Some(self.all), only_here: Some(self.only_here), task: None };
            let regressions = client.regressions(project, &filter, self.limit).await?;
            Ok(if session.json { output::json_lines(regressions) } else { print::list(&regressions) }?)
        }
    }
}
