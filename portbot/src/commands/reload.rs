//! `portbot reload`.

use anyhow::Result;

use crate::cli::connection::Connection;
use crate::cli::exit::Exit;
use crate::cli::output::{self, Format};

/// Make a server reload its configuration; it keeps the old one if the new one has a mistake
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot reload")]
pub struct Args {
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub async fn run(self) -> Result<Exit> {
        let reloaded = self.connection.client()?.reload().await?;
        match self.format.json {
            true => output::json_lines([&reloaded])?,
            false => output::line(format!("Reloaded: {reloaded}."))?,
        }
        Ok(Exit::Yes)
    }
}
