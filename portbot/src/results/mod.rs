//! The commands that read reports and disabled-test lists.

mod disabled;
mod list_options;
mod parse;
mod toggle;
mod upload;

use crate::exit::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Work with test reports
    #[command(subcommand)]
    Results(Results),
    Disabled(disabled::Args),
    Disable(toggle::Disable),
    Enable(toggle::Enable),
}

#[derive(clap::Subcommand)]
pub enum Results {
    Parse(parse::Args),
    Upload(Box<upload::Args>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Results(Results::Parse(args)) => args.run(),
            Self::Results(Results::Upload(args)) => args.run(),
            Self::Disabled(args) => args.run(),
            Self::Disable(args) => args.run(),
            Self::Enable(args) => args.run(),
        }
    }
}
