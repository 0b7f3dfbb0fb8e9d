//! `portbot regressions`, `retry`, `bisect` and `blame`.

mod blame;
mod list;
mod print;
mod rerun;

use anyhow::Result;

use crate::exit::Exit;
use crate::runtime::block_on;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what broke, where, and since which commit
    #[command(
        after_help = "Examples:\n  portbot regressions --target x87 --only-here\n  portbot regressions 17\n  portbot regressions --flaky"
    )]
    Regressions(list::Args),
    /// Run a commit again, from a clean build
    #[command(after_help = "Example:\n  portbot retry r34579 --target x87 --test jit/division --wait")]
    Retry(rerun::RetryArgs),
    /// Run a regression's suspects again, or look further back for a pass
    #[command(after_help = "Example:\n  portbot bisect 17 --from r34000")]
    Bisect(rerun::BisectArgs),
    /// Name a regression's culprit, whatever bisection found
    #[command(after_help = "Example:\n  portbot blame 17 r34579 --reason \"r34580 only exposed it\"")]
    Blame(blame::Args),
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        block_on(async {
            match self {
                Self::Regressions(args) => args.run().await.map(|()| Exit::Yes),
                Self::Retry(args) => args.run().await,
                Self::Bisect(args) => args.run().await,
                Self::Blame(args) => args.run().await.map(|()| Exit::Yes),
            }
        })
    }
}
