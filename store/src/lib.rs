//! Everything that is kept: one schema and one set of queries, on SQLite or PostgreSQL.
//!
//! Queries are methods of [`Db`], which is either a plain connection or a transaction.

mod archive;
pub mod backup;
mod commits;
mod events;
mod fleet;
mod inquiries;
mod jobs;
mod leases;
mod logs;
mod names;
mod new_results;
mod numbers;
mod outcomes;
mod query;
mod recent;
mod roster;
mod runs;
mod tasks;
mod timings;
mod tokens;
mod tries;
mod uploads;
mod webhooks;
mod workers;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::migrate::{MigrateError, Migration, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, Connection as _, Executor, PgPool, SqlSafeStr, SqlitePool};

pub use archive::LogStore;
pub use commits::{CommitContent, StoredCommit};
pub use events::{NewEvent, Signals};
pub use fleet::SyncRow;
pub use jobs::{JobCount, JobOptions, JobRow, JobSelection, NewJob, Priority, RunRow};
pub use leases::{Claim, LeaseRow, MAX_ATTEMPTS, Servable};
pub use logs::{Appended, PackedLog};
pub use names::{NamedTest, TestKey, TestNames};
pub use new_results::NewResults;
pub use outcomes::{RepeatedFinding, RunKind, RunStub};
pub use query::Db;
pub use roster::Roster;
pub use runs::{Finding, PackedRun, ResultRow, RunResults};
pub use tasks::{NewVerdict, TaskKey, TaskRow, VerdictRow};
pub use tokens::TokenRow;
pub use tries::{DraftRow, TryRow};
pub use uploads::{KeptReport, KeptUpload, Received, UploadKey};

use query::{Connection, Pending};
use recent::Recent;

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
}

impl StoreError {
    /// What is wrong, if it is an outage that passes and no fault in the program.
    pub fn outage(&self) -> Option<&'static str> {
        const AWAY: &str = "the database does not answer";
        match self {
            Self::LogStore(_) => Some("the log store cannot be read"),
            Self::Database(sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed) => Some(AWAY),
            Self::Database(sqlx::Error::Database(error)) => match &*error.code()? {
                // SQLite's code, and then PostgreSQL's.
                "13" | "53100" => Some("the database's disk is full"),
                "57P01" | "57P02" | "57P03" => Some(AWAY),
                _ => None,
            },
            _ => None,
        }
    }
}

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone)]
enum Pools {
    /// SQLite has one writer at a time. Queueing for it here is fair, where its own busy loop is not.
    Sqlite {
        readers: SqlitePool,
        writer: SqlitePool,
    },
    Postgres(PgPool),
}

#[derive(Clone)]
pub struct Store {
    pools: Pools,
    signals: Arc<Signals>,
    names: Arc<names::Cache>,
    rosters: Arc<roster::Cache>,
    /// By job.
    results: Arc<Recent<i64, RunResults, 3>>,
    log_store: Option<LogStore>,
}

impl Store {
    pub async fn sqlite(path: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            // Checkpoints hand the space of a burst back.
            .pragma("journal_size_limit", (16 << 20).to_string())
            .busy_timeout(Duration::from_secs(30));
        let pool = |size| SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
        let writer = pool(1).connect_with(options.clone()).await?;
        migrator("INTEGER PRIMARY KEY").run(&writer).await.map_err(migration_error)?;
        let readers = pool(4).connect_with(options).await?;
        Ok(Self::new(Pools::Sqlite { readers, writer }))
    }

    pub async fn postgres(url: &str) -> Result<Self> {
        let options = PgPoolOptions::new().max_connections(16).acquire_timeout(Duration::from_secs(10));
        // A server that is cut off in a transaction must not keep its locks from the others.
        let options = options.after_connect(|connection, _| {
            Box::pin(async { connection.execute("SET idle_in_transaction_session_timeout = '60s'").await.map(drop) })
        });
        // A connection that has just been used is not worth a round trip to check.
        let options = options.test_before_acquire(false).before_acquire(|connection, usage| {
            Box::pin(async move { Ok(usage.idle_for < Duration::from_secs(1) || connection.ping().await.is_ok()) })
        });
        let pool = options.connect_with(postgres_options(url)?).await?;
        migrator("BIGSERIAL PRIMARY KEY").run(&pool).await.map_err(migration_error)?;
        Ok(Self::new(Pools::Postgres(pool)))
    }

    fn new(pools: Pools) -> Self {
        Self {
            pools,
            signals: Arc::default(),
            names: Arc::default(),
            rosters: Arc::default(),
            results: Arc::default(),
            log_store: None,
        }
    }

    /// Whether other servers may be writing to the same database.
    pub fn is_shared(&self) -> bool {
        matches!(self.pools, Pools::Postgres(_))
    }

    pub fn signals(&self) -> &Signals {
        &self.signals
    }

    /// A connection for reading. Drop it before asking for another, or a busy pool can run dry.
    pub fn read(&self) -> Pending<'_, Db> {
        Box::pin(async {
            let connection = match &self.pools {
                Pools::Sqlite { readers, .. } => Connection::Sqlite(readers.acquire().await?),
                Pools::Postgres(pool) => Connection::Postgres(pool.acquire().await?),
            };
            Ok(Db::new(connection, self.signals.clone()))
        })
    }

    /// A transaction, which is undone unless it is committed. Never open a second while holding one.
    pub fn write(&self) -> Pending<'_, Db> {
        Box::pin(async {
            let connection = match &self.pools {
                Pools::Sqlite { writer, .. } => Connection::SqliteWrite(writer.begin_with("BEGIN IMMEDIATE").await?),
                Pools::Postgres(pool) => Connection::PostgresWrite(pool.begin().await?),
            };
            Ok(Db::new(connection, self.signals.clone()))
        })
    }

    pub async fn close(&self) {
        match &self.pools {
            Pools::Sqlite { readers, writer } => {
                readers.close().await;
                writer.close().await;
            }
            Pools::Postgres(pool) => pool.close().await,
        }
    }
}

/// PgBouncer refuses a connection that sets `extra_float_digits`, and nothing here is a float.
fn postgres_options(url: &str) -> sqlx::Result<PgConnectOptions> {
    Ok(url.parse::<PgConnectOptions>()?.extra_float_digits(None))
}

fn migrator(id_column: &str) -> Migrator {
    let for_engine = |migration: &Migration| {
        let sql = AssertSqlSafe(migration.sql.as_str().replace("ID_COLUMN", id_column)).into_sql_str();
        Migration::new(migration.version, migration.description.clone(), migration.migration_type, sql, migration.no_tx)
    };
    Migrator::with_migrations(sqlx::migrate!().iter().map(for_engine).collect())
}

fn migration_error(error: MigrateError) -> StoreError {
    match error {
        MigrateError::VersionMissing(version) => StoreError::TooNew(version),
        other => StoreError::Migration(other),
    }
}

fn damaged(error: impl ToString) -> StoreError {
    StoreError::Damaged(error.to_string())
}

fn compress(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 1).expect("compressing into memory cannot fail")
}

fn decompress(bytes: &[u8]) -> Result<Vec<u8>> {
    match zstd::zstd_safe::get_frame_content_size(bytes) {
        Ok(Some(size)) if size <= 1 << 30 => zstd::bulk::decompress(bytes, size as usize).map_err(damaged),
        _ => Err(damaged("a compressed record has no length")),
    }
}

fn digest(bytes: &[u8]) -> String {
    use sha2::Digest;
    hex::encode(&sha2::Sha256::digest(bytes)[..20])
}

fn now() -> portbot_model::Millis {
    jiff::Timestamp::now().as_millisecond()
}

fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system gives random numbers");
    hex::encode(bytes)
}
