//! `portbot backup` and `portbot restore`.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use portbot_server::DataFolder;
use portbot_server::store::backup::{self, Contents, Database, LogOwner};

use super::database::DatabaseArgs;
use crate::exit::Exit;
use crate::{output, runtime};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// Where to write the backup, or - for standard output
    file: PathBuf,
    #[command(flatten)]
    storage: DatabaseArgs,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// What `portbot backup` wrote, or - for standard input
    file: PathBuf,
    /// The original server is gone for good, so --keep-logs may delete the logs that it left in S3
    #[arg(long)]
    take_over_logs: bool,
    #[command(flatten)]
    storage: DatabaseArgs,
}

fn postgres(storage: &DatabaseArgs) -> Result<Option<Database>> {
    let Some(url) = storage.postgres_url()? else { return Ok(None) };
    ensure!(url.starts_with("postgres"), "--database takes a postgres:// URL; leave it out for SQLite in --data");
    Ok(Some(Database::Postgres(url)))
}

/// A URL may hold a password, so it is never shown.
fn name_of(database: &Database) -> String {
    match database {
        Database::Sqlite(path) => path.display().to_string(),
        Database::Postgres(_) => "the PostgreSQL database".to_owned(),
    }
}

impl BackupArgs {
    pub async fn run(self) -> Result<Exit> {
        let database = match postgres(&self.storage)? {
            Some(postgres) => postgres,
            None => Database::Sqlite(DataFolder::database_in(&self.storage.data_folder()?)),
        };
        let cannot = || format!("cannot back up {}", name_of(&database));
        if self.file == Path::new("-") {
            ensure!(!io::stdout().is_terminal(), "a backup is binary; name a file, or pipe it to a program");
            backup::back_up(&database, io::stdout().lock()).await.with_context(cannot)?;
        } else {
            let contents = write_whole(&database, &self.file).await.with_context(cannot)?;
            output::line(format!("Wrote {} rows to {}", contents.rows(), self.file.display()))?;
        }
        Ok(Exit::Yes)
    }
}

/// The file gets its name only once all of it is on the disk.
async fn write_whole(database: &Database, file: &Path) -> Result<Contents> {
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

/// A slip of the hand must not replace the database itself, or a device.
fn ensure_replaceable(file: &Path) -> Result<()> {
    let holds_backup = || File::open(file).is_ok_and(backup::is_backup);
    match file.metadata() {
        Ok(found) if found.is_file() && (found.len() == 0 || holds_backup()) => Ok(()),
        Ok(_) => bail!("{} exists and is no backup; name another file, or - for standard output", file.display()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error).with_context(|| format!("cannot write {}", file.display())),
    }
}

impl RestoreArgs {
    pub async fn run(self) -> Result<Exit> {
        let input: Box<dyn Read> = if self.file == Path::new("-") {
            ensure!(!io::stdin().is_terminal(), "name the backup's file, or pipe it in");
            Box::new(io::stdin())
        } else {
            Box::new(File::open(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?)
        };
        // Holding the folder refuses one that a server has, and keeps a server out until the end.
        let (database, _folder) = match postgres(&self.storage)? {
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
        let (rows, taken) = (contents.rows(), output::time(contents.taken_at));
        output::line(format!("Restored {rows} rows, as they were at {taken}, to {}", name_of(&database)))?;
        Ok(Exit::Yes)
    }
}
