//! `portbot health` and `portbot reload`, which ask things of a server or a worker that is running.

use std::time::Duration;

use anyhow::Result;

use crate::connection::Connection;
use crate::exit::Exit;
use crate::output::{self, Format};
use crate::worker::WorkerFolder;

/// Many times the period of a worker's polls and heartbeats.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct HealthArgs {
    /// Ask whether the worker on this machine has heard from its server in the last two minutes
    #[arg(long)]
    worker: bool,
    #[command(flatten)]
    folder: WorkerFolder,
    #[command(flatten)]
    connection: Connection,
}

impl HealthArgs {
    pub async fn run(self) -> Result<Exit> {
        let problem = if self.worker {
            let folder = self.folder.path()?;
            match portbot_worker::silence(&folder) {
                None => Some(format!("no worker has used {}; name its folder with --folder", folder.display())),
                Some(silence) => {
                    (silence > LONGEST_SILENCE).then(|| "the worker has not heard from its server".to_owned())
                }
            }
        } else {
            self.connection.client()?.readiness().await.err().map(|error| error.to_string())
        };
        output::line(problem.as_deref().unwrap_or("ready"))?;
        Ok(problem.is_none().into())
    }
}

#[derive(clap::Args)]
pub struct ReloadArgs {
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

impl ReloadArgs {
    pub async fn run(self) -> Result<Exit> {
        let reloaded = self.connection.client()?.reload().await?;
        match self.format.json {
            true => output::json_lines([&reloaded])?,
            false => output::line(format!("Reloaded: {reloaded}."))?,
        }
        Ok(Exit::Yes)
    }
}
