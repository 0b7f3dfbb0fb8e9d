//! What can go wrong in a backup or a restore.

use std::io;

use crate::error::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("there is no Portbot database here; give the --data or --database that `portbot serve` has")]
    NoDatabase,
    #[error("the database is not empty; restore into a new data folder or a new PostgreSQL database")]
    NotEmpty,
    #[error("this is not a Portbot backup; give the file as `portbot backup` wrote it, still compressed")]
    NotABackup,
    #[error("the backup is cut off; copy it again, or use another")]
    CutOff,
    #[error("the backup is damaged ({0}); copy it again, or use another")]
    Damaged(String),
    #[error("the backup is from a newer Portbot ({0}); restore it with that version or a later one")]
    TooNew(String),
    #[error("the tables differ from this Portbot's schema {0}; use the build that made them")]
    OtherSchema(i64),
    #[error("cannot read the backup: {0}")]
    Read(io::Error),
    #[error("cannot write the backup: {0}")]
    Write(io::Error),
    #[error("{0}")]
    Store(StoreError),
}

impl From<sqlx::Error> for BackupError {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.into())
    }
}

impl From<sqlx::migrate::MigrateError> for BackupError {
    fn from(error: sqlx::migrate::MigrateError) -> Self {
        Self::Store(error.into())
    }
}

pub type Result<T> = std::result::Result<T, BackupError>;
