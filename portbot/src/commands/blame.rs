//! `portbot blame`.

use anyhow::Result;
use portbot_model::api::NameCulprit;

use crate::cli::output;
use crate::cli::session::SessionArgs;
use crate::cli::wording::name;

/// Name a regression's culprit, overriding what bisection found
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot blame 17 r34579 --reason \"r34580 only exposed it\"")]
pub struct Args {
    /// The regression's task number, or its id
    regression: String,
    /// The culprit's position or hash
    commit: String,
    /// Why, for the task's timeline
    #[arg(long, default_value_t, hide_default_value = true)]
    reason: String,
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let session = self.session.open().await?;
        let culprit = session.client.commit(&session.project, &self.commit).await?.commit;
        let request = NameCulprit { commit: self.commit, reason: self.reason };
        let task = session.client.blame(&session.project, &self.regression, &request).await?;
        Ok(match session.json {
            true => output::json_lines([task]),
            false => output::line(format!("Task {} is blamed on {} {}", task.id, name(&culprit), culprit.title)),
        }?)
    }
}
