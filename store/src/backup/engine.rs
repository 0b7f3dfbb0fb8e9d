//! Moves whole tables out of and into either engine, on a connection of its own.

use std::path::PathBuf;
use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::migrate::Migrate;
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};
use sqlx::{
    AssertSqlSafe, Connection, PgConnection, Postgres, QueryBuilder, Row, Sqlite, SqliteConnection, Transaction,
};

use super::error::{BackupError, Result};
use super::tables::{Cell, Kind, MIGRATIONS_TABLE, Table, sqlite_table_names};
use crate::error::StoreError;
use crate::schema::Migrations;
use crate::sql::postgres_options;

/// A row can hold megabytes, so limit how many SQLite's worker thread reads ahead.
const ROWS_AHEAD: usize = 16;
/// An operator's timeouts are meant for requests. A backup or a restore can take much longer.
const NO_TIME_LIMITS: &str = "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0";

#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    /// A connection URL.
    Postgres(String),
}

pub enum BulkConnection {
    Sqlite(SqliteConnection),
    Postgres(Box<PgConnection>),
}

/// A transaction on either engine. It rolls back unless committed.
pub enum BulkTransaction<'c> {
    Sqlite(Transaction<'c, Sqlite>),
    Postgres(Transaction<'c, Postgres>),
}

/// Compiles `$work` once for each engine.
macro_rules! on_either {
    ($db:expr, |$transaction:ident| $work:expr) => {
        match $db {
            BulkTransaction::Sqlite($transaction) => $work,
            BulkTransaction::Postgres($transaction) => $work,
        }
    };
}

impl BulkConnection {
    pub async fn for_reading(database: &Database) -> Result<Self> {
        match database {
            Database::Sqlite(path) if matches!(path.try_exists(), Ok(false)) => Err(BackupError::NoDatabase),
            Database::Sqlite(path) => {
                Self::sqlite(SqliteConnectOptions::new().filename(path).read_only(true).row_buffer_size(ROWS_AHEAD))
                    .await
            }
            Database::Postgres(url) => Ok(Self::Postgres(postgres(url).await?)),
        }
    }

    pub async fn for_restoring(database: &Database) -> Result<Self> {
        match database {
            // Not in WAL mode, which would write every page twice.
            Database::Sqlite(path) => {
                let options = SqliteConnectOptions::new().filename(path).create_if_missing(true);
                Self::sqlite(options.synchronous(SqliteSynchronous::Full)).await
            }
            Database::Postgres(url) => {
                let mut connection = postgres(url).await?;
                // Take the migration lock. A server that starts meanwhile waits until this connection closes.
                connection.lock().await?;
                Ok(Self::Postgres(connection))
            }
        }
    }

    async fn sqlite(options: SqliteConnectOptions) -> Result<Self> {
        Ok(Self::Sqlite(SqliteConnection::connect_with(&options.busy_timeout(Duration::from_secs(30))).await?))
    }

    /// Begins a transaction that sees the database as of its first query, whatever is written later.
    pub async fn snapshot(&mut self) -> Result<BulkTransaction<'_>> {
        self.begin("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await
    }

    pub async fn transaction(&mut self) -> Result<BulkTransaction<'_>> {
        self.begin("BEGIN IMMEDIATE", "BEGIN").await
    }

    async fn begin(&mut self, sqlite: &'static str, postgres: &'static str) -> Result<BulkTransaction<'_>> {
        Ok(match self {
            Self::Sqlite(connection) => BulkTransaction::Sqlite(connection.begin_with(sqlite).await?),
            Self::Postgres(connection) => BulkTransaction::Postgres(connection.begin_with(postgres).await?),
        })
    }

    /// Returns once any open transaction is rolled back and the locks are released.
    pub async fn close(self) {
        _ = match self {
            Self::Sqlite(connection) => connection.close().await,
            Self::Postgres(connection) => connection.close().await,
        };
    }
}

async fn postgres(url: &str) -> Result<Box<PgConnection>> {
    let mut connection = PgConnection::connect_with(&postgres_options(url)?).await?;
    sqlx::raw_sql(NO_TIME_LIMITS).execute(&mut connection).await?;
    Ok(Box::new(connection))
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    Vec::from_iter(names.into_iter().map(|name| format!("\"{name}\""))).join(", ")
}

fn column_list(table: &Table) -> String {
    quoted(table.columns.iter().map(|column| &column.name))
}

/// Whether the database rejected a row, as opposed to having trouble with its disk or connection.
pub fn is_constraint_violation(error: &BackupError) -> bool {
    matches!(error, BackupError::Store(StoreError::Database(sqlx::Error::Database(cause)))
        if cause.kind() != sqlx::error::ErrorKind::Other)
}

impl BulkTransaction<'_> {
    /// The names of all tables, including those of other programs.
    pub async fn table_names(&mut self) -> Result<Vec<String>> {
        match self {
            Self::Sqlite(transaction) => sqlite_table_names(transaction).await,
            Self::Postgres(transaction) => {
                let text = "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()";
                Ok(sqlx::query_scalar(text).fetch_all(&mut **transaction).await?)
            }
        }
    }

    /// The schema's version. Fails unless the applied migrations have the same checksums as `migrations`.
    pub async fn schema(&mut self, migrations: &Migrations) -> Result<i64> {
        if !self.table_names().await?.iter().any(|name| name == MIGRATIONS_TABLE) {
            return Err(BackupError::NoDatabase);
        }
        let known = if matches!(self, Self::Sqlite(_)) { &migrations.sqlite } else { &migrations.postgres };
        let applied = on_either!(self, |transaction| transaction.list_applied_migrations(MIGRATIONS_TABLE).await?);
        let version = applied.last().ok_or(BackupError::NoDatabase)?.version;
        if version > migrations.latest() {
            return Err(BackupError::Store(StoreError::TooNew(version)));
        }
        let expected = known.iter().filter(|migration| migration.version <= version);
        let is_same = expected.map(|migration| &migration.checksum).eq(applied.iter().map(|done| &done.checksum));
        if is_same { Ok(version) } else { Err(BackupError::OtherSchema(version)) }
    }

    pub async fn migrate(&mut self, migrations: &Migrations, version: i64) -> Result<()> {
        match self {
            Self::Sqlite(transaction) => Ok(migrations.sqlite.run_to(version, &mut **transaction).await?),
            Self::Postgres(transaction) => Ok(migrations.postgres.run_to(version, &mut **transaction).await?),
        }
    }

    /// Streams a table in the order of its key, and returns the count of rows.
    pub async fn each_row(&mut self, table: &Table, mut take: impl FnMut(&[Cell]) -> Result<()>) -> Result<u64> {
        let order = if table.key.is_empty() { column_list(table) } else { quoted(&table.key) };
        let text = format!("SELECT {} FROM \"{}\" ORDER BY {order}", column_list(table), table.name);
        let mut count = 0;
        on_either!(self, |transaction| {
            let mut rows = sqlx::query(AssertSqlSafe(text)).fetch(&mut **transaction);
            while let Some(row) = rows.try_next().await? {
                let cells = table.columns.iter().enumerate().map(|(index, column)| match column.kind {
                    Kind::Int => row.try_get(index).map(Cell::Int),
                    Kind::Bool => row.try_get(index).map(Cell::Bool),
                    Kind::Text => row.try_get(index).map(Cell::Text),
                    Kind::Blob => row.try_get(index).map(Cell::Blob),
                });
                take(&cells.collect::<sqlx::Result<Vec<_>>>()?)?;
                count += 1;
            }
        });
        Ok(count)
    }

    pub async fn insert(&mut self, table: &Table, rows: Vec<Vec<Cell>>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let head = format!("INSERT INTO \"{}\" ({}) ", table.name, column_list(table));
        on_either!(self, |transaction| {
            let mut query = QueryBuilder::new(head);
            query.push_values(rows, |mut values, row| {
                for cell in row {
                    match cell {
                        Cell::Int(number) => values.push_bind(number),
                        Cell::Bool(flag) => values.push_bind(flag),
                        Cell::Text(text) => values.push_bind(text),
                        Cell::Blob(bytes) => values.push_bind(bytes),
                    };
                }
            });
            query.build().execute(&mut **transaction).await?;
        });
        Ok(())
    }

    /// Moves a PostgreSQL sequence past the table's highest id. SQLite does that by itself.
    pub async fn reset_sequence(&mut self, table: &Table) -> Result<()> {
        let Self::Postgres(transaction) = self else { return Ok(()) };
        let name = format!("\"{}\"", table.name);
        for column in table.columns.iter().filter(|column| column.kind == Kind::Int && table.key.contains(&column.name))
        {
            // This statement does nothing for an empty table, or for a column without a sequence.
            let text = format!("SELECT setval(pg_get_serial_sequence($1, $2), MAX(\"{}\")) FROM {name}", column.name);
            sqlx::query(AssertSqlSafe(text)).bind(&name).bind(&column.name).execute(&mut **transaction).await?;
        }
        Ok(())
    }

    pub async fn set_log_prefix(&mut self, prefix: &str) -> Result<()> {
        on_either!(self, |transaction| {
            sqlx::query("DELETE FROM log_prefix").execute(&mut **transaction).await?;
            sqlx::query("INSERT INTO log_prefix (prefix) VALUES ($1)").bind(prefix).execute(&mut **transaction).await?;
        });
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        Ok(on_either!(self, |transaction| transaction.commit().await)?)
    }
}
