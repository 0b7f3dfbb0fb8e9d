//! `portbot next`.

use anstream::eprintln;
use anyhow::Result;
use portbot_model::api::*;

use crate::cli::exit::Exit;
use crate::cli::print::tasks::print_detail;
use crate::cli::session::SessionArgs;

/// Show the port task to do next
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot next --port x87 --claim")]
pub struct Args {
    /// The port to work on
    #[arg(long, env = "PORTBOT_NEXT_PORT")]
    port: String,
    /// Pass over debts of lower confidence: low, medium or high
    #[arg(long, value_name = "LEVEL")]
    confidence: Option<Confidence>,
    /// Claim the task too
    #[arg(long)]
    claim: bool,
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    /// Exits with 1 if there is no task to take.
    pub async fn run(self) -> Result<Exit> {
        let session = self.session.open().await?;
        let filter = NextFilter { confidence: self.confidence };
        let Some(task) = session.client.next_task(&session.project, &self.port, &filter).await? else {
            let unsure = if self.confidence > Some(Confidence::Low) { "of lower confidence, " } else { "" };
            eprintln!(
                "{} has no task to take on. Any open ones are {unsure}claimed, or wait for a claimed one.",
                self.port
            );
            return Ok(Exit::No);
        };
        if self.claim {
            let claim = GiveVerdict { tasks: vec![task.id], action: Action::Claim, text: String::new(), commit: None };
            session.client.give_verdict(&session.project, &claim).await?;
        }
        print_detail(&session.client.task(task.id).await?, &session).map(|()| Exit::Yes)
    }
}
