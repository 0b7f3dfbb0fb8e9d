//! `portbot backup`.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use portbot_server::DataFolder;
use portbot_store::backup::{self, Contents, Database};

use crate::cli::database::{DatabaseArgs, name_of};
use crate::cli::exit::Exit;
use crate::cli::{output, runtime};

/// Save the database to a file, without stopping the server
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot backup portbot.backup")]
pub struct Args {
    /// Where to write the backup, or - for standard output
    file: PathBuf,
    #[command(flatten)]
    storage: DatabaseArgs,
}

impl Args {
    pub async fn run(self) -> Result<Exit> {
        let database = match self.storage.postgres()? {
            Some(postgres) => postgres,
            None => Database::Sqlite(DataFolder::database_in(&self.storage.data_folder()?)),
        };
        let cannot = || format!("cannot back up {}", name_of(&database));
        if self.file == Path::new("-") {
            ensure!(!io::stdout().is_terminal(), "a backup is binary; name a file, or pipe it to a program");
            backup::back_up(&database, io::stdout().lock()).await.with_context(cannot)?;
        } else {
            let contents = write_atomically(&database, &self.file).await.with_context(cannot)?;
            output::line(format!("Wrote {} rows to {}", contents.rows(), self.file.display()))?;
        }
        Ok(Exit::Yes)
    }
}

/// Writes to a temporary file, and renames it once it is safely on disk.
async fn write_atomically(database: &Database, file: &Path) -> Result<Contents> {
    let cannot_write = || format!("cannot write {}", file.display());
    ensure_replaceable(file)?;
    let path = file.canonicalize().or_else(|_| std::path::absolute(file)).with_context(cannot_write)?;
    let folder = path.with_file_name("");
    let stop = runtime::shutdown_token()?;
    let draft = tempfile::Builder::new().prefix(".portbot-backup-").tempfile_in(&folder).with_context(cannot_write)?;
    let spinner = output::spinner("backing up");
    let written = stop.run_until_cancelled(backup::back_up(database, draft.as_file())).await;
    spinner.finish_and_clear();
    let contents = written.context("it was interrupted, and nothing was written")??;
    draft.as_file().sync_all().with_context(cannot_write)?;
    draft.persist(&path).map_err(io::Error::from).with_context(cannot_write)?;
    File::open(&folder).and_then(|folder| folder.sync_all()).with_context(cannot_write)?;
    Ok(contents)
}

/// A mistyped name must not overwrite the database itself, or a device.
fn ensure_replaceable(file: &Path) -> Result<()> {
    let holds_backup = || File::open(file).is_ok_and(backup::is_backup);
    match file.metadata() {
        Ok(found) if found.is_file() && (found.len() == 0 || holds_backup()) => Ok(()),
        Ok(_) => bail!("{} exists and is not a backup; name another file, or - for standard output", file.display()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error).with_context(|| format!("cannot write {}", file.display())),
    }
}
