//! `portbot blame`.

use anyhow::{Context, Result};
use portbot_model::api::{Action, GiveVerdict};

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
        let regression = session.client.regression(&session.project, &self.regression).await?;
        let task = regression.task.with_context(|| match regression.port_task {
            Some(port) => {
                format!("this regression is attributed to port task {port}; it gets its own task once that one is done or waived")
            }
            None => "this regression has no task yet; it gets one when the failure is confirmed".to_owned(),
        })?;
        let culprit = session.client.commit(&session.project, &self.commit).await?.commit;
        let verdict =
            GiveVerdict { tasks: vec![task], action: Action::Blame, text: self.reason, commit: Some(self.commit) };
        let tasks = session.client.give_verdict(&session.project, &verdict).await?;
        Ok(match session.json {
            true => output::json_lines(tasks),
            false => output::line(format!("Task {task} is blamed on {} {}", name(&culprit), culprit.title)),
        }?)
    }
}
