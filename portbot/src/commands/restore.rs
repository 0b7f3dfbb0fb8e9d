//! `portbot restore`.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use portbot_server::DataFolder;
use portbot_store::backup::{self, Database, LogOwner};

use crate::cli::database::{DatabaseArgs, name_of};
use crate::cli::exit::Exit;
use crate::cli::output;

/// Fill an empty database, SQLite or PostgreSQL, from a backup of either
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot restore portbot.backup --database postgres://portbot@db/portbot")]
pub struct Args {
    /// What `portbot backup` wrote, or - for standard input
    file: PathBuf,
    /// The original server is gone for good, so --keep-logs may delete the logs that it left in S3
    #[arg(long)]
    take_over_logs: bool,
    #[command(flatten)]
    storage: DatabaseArgs,
}

impl Args {
    pub async fn run(self) -> Result<Exit> {
        let input: Box<dyn Read> = if self.file == Path::new("-") {
            ensure!(!io::stdin().is_terminal(), "name the backup's file, or pipe it in");
            Box::new(io::stdin())
        } else {
            Box::new(File::open(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?)
        };
        // Locking the folder fails if a server is using it, and keeps servers out until the restore ends.
        let (database, _folder) = match self.storage.postgres()? {
            Some(postgres) => (postgres, None),
            None => {
                let folder = DataFolder::open(&self.storage.data_folder()?)?;
                (Database::Sqlite(folder.database()), Some(folder))
            }
        };
        let logs = if self.take_over_logs { LogOwner::Restored } else { LogOwner::Original };
        let spinner = output::spinner("restoring");
        let restored = backup::restore(&database, input, logs).await;
        spinner.finish_and_clear();
        let contents = restored.with_context(|| format!("nothing was restored to {}", name_of(&database)))?;
        let rows = contents.rows();
        let taken = output::time(contents.taken_at);
        output::line(format!("Restored {rows} rows, as they were at {taken}, to {}", name_of(&database)))?;
        Ok(Exit::Yes)
    }
}
