//! `portbot test`: what the server knows of tests, across targets and commits.

mod compare;
mod disabled;
mod expect;
mod gaps;
mod history;
mod list;
mod patch;

use crate::cli::exit::Exit;
use crate::cli::session::SessionArgs;

/// Show tests across targets: their history, their output, and the disabled ones
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot test list --show only_here")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    session: SessionArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    List(list::Args),
    History(history::Args),
    Compare(compare::Args),
    Disabled(disabled::Args),
    Expect(expect::Args),
    Gaps(gaps::Args),
    Patch(patch::Args),
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Exit> {
        let session = self.session.open().await?;
        match self.command {
            Command::List(args) => args.run(&session).await,
            Command::History(args) => args.run(&session).await,
            Command::Compare(args) => return args.run(&session).await,
            Command::Disabled(args) => args.run(&session).await,
            Command::Expect(args) => args.run(&session).await,
            Command::Gaps(args) => args.run(&session).await,
            Command::Patch(args) => args.run(&session).await,
        }
        .map(|()| Exit::Yes)
    }
}
