//! `portbot health`.

use std::time::Duration;

use anyhow::Result;

use crate::cli::connection::Connection;
use crate::cli::exit::Exit;
use crate::cli::output;
use crate::cli::worker_folder::WorkerFolder;

/// Many times the period of a worker's polls and heartbeats.
const MAX_SILENCE: Duration = Duration::from_secs(120);

/// Check that a server is ready, or that a worker can reach its server; exit with 1 if not
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  portbot health --server http://127.0.0.1:8087\n  portbot health --worker")]
pub struct Args {
    /// Ask whether the worker on this machine has heard from its server in the last two minutes
    #[arg(long)]
    worker: bool,
    #[command(flatten)]
    folder: WorkerFolder,
    #[command(flatten)]
    connection: Connection,
}

impl Args {
    pub async fn run(self) -> Result<Exit> {
        let problem = if self.worker {
            let folder = self.folder.path()?;
            match portbot_worker::time_since_contact(&folder) {
                None => Some(format!("no worker has used {}; name its folder with --folder", folder.display())),
                Some(silence) => (silence > MAX_SILENCE).then(|| "the worker has not heard from its server".to_owned()),
            }
        } else {
            self.connection.client()?.readiness().await.err().map(|error| error.to_string())
        };
        output::line(problem.as_deref().unwrap_or("ready"))?;
        Ok(problem.is_none().into())
    }
}
