//! `portbot test`: what the server knows of tests, across targets and commits.

mod comparison;
mod disabled;
mod history;

use crate::exit::Exit;
use crate::runtime::block_on;
use crate::session::SessionArgs;

/// Show tests across targets: their history, their output, and the disabled ones
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot test list --show only-here")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    session: SessionArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    List(history::ListArgs),
    History(history::HistoryArgs),
    Compare(comparison::Args),
    Disabled(disabled::RulesArgs),
    Gaps(disabled::GapsArgs),
    Patch(disabled::PatchArgs),
}

impl Args {
    pub fn run(self) -> anyhow::Result<Exit> {
        block_on(async {
            let session = self.session.open().await?;
            match self.command {
                Command::List(args) => args.run(&session).await,
                Command::History(args) => args.run(&session).await,
                Command::Compare(args) => return args.run(&session).await,
                Command::Disabled(args) => args.run(&session).await,
                Command::Gaps(args) => args.run(&session).await,
                Command::Patch(args) => args.run(&session).await,
            }
            .map(|()| Exit::Yes)
        })
    }
}

/// `x87`, or `x87 [compiled]`.
fn with_variant(name: &str, variant: &str) -> String {
    if variant.is_empty() { name.to_owned() } else { format!("{name} [{variant}]") }
}

fn words(words: &[String]) -> Option<String> {
    (!words.is_empty()).then(|| words.join(" "))
}
