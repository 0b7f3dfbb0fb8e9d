//! What can go wrong in the store.

use sqlx::migrate::MigrateError;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("database: {0}")]
    Database(#[from] sqlx::Error),
    #[error("a newer Portbot has used this database (schema {0}); upgrade, or restore a backup from this version")]
    TooNew(i64),
    #[error("cannot bring the database's schema up to date: {0}")]
    Migration(MigrateError),
    #[error("stored data is damaged: {0}")]
    Damaged(String),
    #[error("the log store: {0}")]
    LogStore(String),
    #[error("the folder of artifacts: {0}")]
    Folder(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, StoreError>;

const SQLITE_DISK_FULL: &str = "13";
const POSTGRES_DISK_FULL: &str = "53100";
/// `admin_shutdown`, `crash_shutdown` and `cannot_connect_now`.
const POSTGRES_RESTARTING: [&str; 3] = ["57P01", "57P02", "57P03"];

impl StoreError {
    /// Describes the error if it is a temporary outage, so that the request is worth retrying.
    pub fn outage(&self) -> Option<&'static str> {
        const UNREACHABLE: &str = "the database does not answer";
        match self {
            Self::LogStore(_) => Some("the log store cannot be read"),
            Self::Database(sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed) => {
                Some(UNREACHABLE)
            }
            Self::Database(sqlx::Error::Database(error)) => match &*error.code()? {
                SQLITE_DISK_FULL | POSTGRES_DISK_FULL => Some("the database's disk is full"),
                code if POSTGRES_RESTARTING.contains(&code) => Some(UNREACHABLE),
                _ => None,
            },
            _ => None,
        }
    }
}

impl From<MigrateError> for StoreError {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::VersionMissing(version) => Self::TooNew(version),
            other => Self::Migration(other),
        }
    }
}

impl From<object_store::Error> for StoreError {
    fn from(error: object_store::Error) -> Self {
        Self::LogStore(error.to_string())
    }
}

pub fn damaged(error: impl ToString) -> StoreError {
    StoreError::Damaged(error.to_string())
}
