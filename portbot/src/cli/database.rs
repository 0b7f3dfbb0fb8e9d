//! The flags that say where a server keeps its data.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use portbot_store::backup::Database;

use crate::cli::{home, input};

#[derive(clap::Args)]
pub struct DatabaseArgs {
    /// The server's folder, for the database, the mirrors and the admin token [default: ~/.local/share/portbot]
    #[arg(long, env = "PORTBOT_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// Use PostgreSQL in place of SQLite
    #[arg(long, env = "PORTBOT_DATABASE", value_name = "URL", hide_env_values = true)]
    database: Option<String>,
    /// Read the PostgreSQL URL from this file
    #[arg(long, env = "PORTBOT_DATABASE_FILE", value_name = "FILE")]
    pub database_file: Option<PathBuf>,
}

impl DatabaseArgs {
    pub fn data_folder(&self) -> Result<PathBuf> {
        self.data.clone().map_or_else(home::default_data_folder, Ok)
    }

    pub fn postgres_url(&self) -> Result<Option<String>> {
        Ok(self.database.clone().or(self.database_file.as_deref().map(input::secret).transpose()?))
    }

    pub fn postgres(&self) -> Result<Option<Database>> {
        let Some(url) = self.postgres_url()? else { return Ok(None) };
        ensure!(url.starts_with("postgres"), "--database takes a postgres:// URL; leave it out for SQLite in --data");
        Ok(Some(Database::Postgres(url)))
    }
}

/// A URL may hold a password, so it is never shown.
pub fn name_of(database: &Database) -> String {
    match database {
        Database::Sqlite(path) => path.display().to_string(),
        Database::Postgres(_) => "the PostgreSQL database".to_owned(),
    }
}
