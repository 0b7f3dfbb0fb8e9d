//! The worker commands.

mod doctor;
mod work;

pub use work::WorkerFolder;

use crate::exit::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Build and test the jobs that a server hands out
    ///
    /// SIGTERM lets the current jobs finish. Ctrl-C, or a second SIGTERM, kills them and gives them back.
    #[command(after_help = "Example:\n  portbot worker --server https://portbot.example.org --slots 4 --target x87")]
    Worker(work::Args),
    /// Check which targets this machine can build and run, and name what is missing
    #[command(after_help = "Example:\n  portbot doctor --target x87,ppc64")]
    Doctor(doctor::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Worker(args) => args.run(),
            Self::Doctor(args) => args.run(),
        }
    }
}
