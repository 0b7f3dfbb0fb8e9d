//! Opens a database, and hands out its connections.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Connection as _, Executor, PgPool, SqlitePool};

use super::connection::{Connection, Pending};
use super::reader::Reader;
use super::signals::Signals;
use super::transaction::Transaction;
use crate::error::Result;
use crate::schema::Migrations;

#[derive(Clone)]
enum Engine {
    /// SQLite allows one writer at a time. Unlike its busy handler, a one-connection pool serves writers in order.
    Sqlite {
        readers: SqlitePool,
        writer: SqlitePool,
    },
    Postgres(PgPool),
}

#[derive(Clone)]
pub struct Pool {
    engine: Engine,
    signals: Arc<Signals>,
}

impl Pool {
    pub async fn sqlite(path: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            // Shrink the write-ahead log again after a burst of writes.
            .pragma("journal_size_limit", (16 << 20).to_string())
            .busy_timeout(Duration::from_secs(30));
        let pool = |size| SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
        let writer = pool(1).connect_with(options.clone()).await?;
        Migrations::built_in().sqlite.run(&writer).await?;
        let readers = pool(4).connect_with(options).await?;
        Ok(Self { engine: Engine::Sqlite { readers, writer }, signals: Arc::default() })
    }

    pub async fn postgres(url: &str) -> Result<Self> {
        let options = PgPoolOptions::new().max_connections(16).acquire_timeout(Duration::from_secs(10));
        // If a server loses its network in a transaction, the timeout frees its locks for the other servers.
        let options = options.after_connect(|connection, _| {
            Box::pin(async { connection.execute("SET idle_in_transaction_session_timeout = '60s'").await.map(drop) })
        });
        // Skip the ping for a connection that was in use a moment ago.
        let options = options.test_before_acquire(false).before_acquire(|connection, usage| {
            Box::pin(async move { Ok(usage.idle_for < Duration::from_secs(1) || connection.ping().await.is_ok()) })
        });
        let pool = options.connect_with(postgres_options(url)?).await?;
        Migrations::built_in().postgres.run(&pool).await?;
        Ok(Self { engine: Engine::Postgres(pool), signals: Arc::default() })
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self.engine, Engine::Postgres(_))
    }

    pub fn signals(&self) -> &Signals {
        &self.signals
    }

    pub fn read(&self) -> Pending<'_, Reader> {
        Box::pin(async {
            Ok(Reader::new(match &self.engine {
                Engine::Sqlite { readers, .. } => Connection::Sqlite(readers.acquire().await?),
                Engine::Postgres(pool) => Connection::Postgres(pool.acquire().await?),
            }))
        })
    }

    pub fn write(&self) -> Pending<'_, Transaction> {
        Box::pin(async {
            let connection = match &self.engine {
                Engine::Sqlite { writer, .. } => {
                    Connection::SqliteTransaction(writer.begin_with("BEGIN IMMEDIATE").await?)
                }
                Engine::Postgres(pool) => Connection::PostgresTransaction(pool.begin().await?),
            };
            Ok(Transaction::new(connection, self.signals.clone()))
        })
    }

    pub async fn close(&self) {
        match &self.engine {
            Engine::Sqlite { readers, writer } => {
                readers.close().await;
                writer.close().await;
            }
            Engine::Postgres(pool) => pool.close().await,
        }
    }
}

/// PgBouncer refuses a connection that sets `extra_float_digits`, and no column is a float.
pub fn postgres_options(url: &str) -> sqlx::Result<PgConnectOptions> {
    Ok(url.parse::<PgConnectOptions>()?.extra_float_digits(None))
}
