//! The flags that say where a server keeps its data.

use std::path::PathBuf;

use anyhow::Result;

use crate::{home, input};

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
}
