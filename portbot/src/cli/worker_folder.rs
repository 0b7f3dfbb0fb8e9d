//! The option that names a worker's folder.

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::home;

#[derive(clap::Args)]
pub struct WorkerFolder {
    /// The worker's folder, for build trees and caches [default: ~/.local/share/portbot-worker]
    #[arg(long, env = "PORTBOT_WORKER_FOLDER", value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl WorkerFolder {
    pub fn path(self) -> Result<PathBuf> {
        self.folder.map_or_else(|| Ok(home::default_data_folder()?.with_file_name("portbot-worker")), Ok)
    }
}
