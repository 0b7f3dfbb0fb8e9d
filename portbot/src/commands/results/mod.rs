//! `portbot results`.

mod parse;
mod upload;

use crate::cli::exit::Exit;

/// Work with test reports
#[derive(clap::Subcommand)]
pub enum Command {
    Parse(parse::Args),
    Upload(Box<upload::Args>),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Parse(args) => args.run(),
            Self::Upload(args) => args.run().await,
        }
    }
}
