//! Backups: every row of one snapshot, in a form that restores on either engine.
//!
//! `schema` learns the tables from the migrations, `format` writes and reads the file, and `engine` moves the rows.

mod engine;
mod format;
mod schema;
#[cfg(test)]
mod tests;

use std::io::{self, Read, Write};
use std::path::PathBuf;

use portbot_model::Millis;
use sqlx::migrate::Migrator;

pub use format::is_backup;

use super::StoreError;
use engine::{Link, Session};
use format::{Header, Reader, Writer};
use schema::Table;

/// Rows are inserted in batches that end at either limit, which bounds the memory of a restore.
const BATCH_ROWS: usize = 500;
const BATCH_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    /// By its URL.
    Postgres(String),
}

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
        Self::Store(super::migration_error(error))
    }
}

type Result<T> = std::result::Result<T, BackupError>;

/// Who deletes the logs that the backup's database had moved to the log store.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogOwner {
    /// It may still be running. The restored database only reads them.
    Original,
    Restored,
}

/// What a backup holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Contents {
    pub schema: i64,
    pub taken_at: Millis,
    /// Each table with its count of rows.
    pub tables: Vec<(String, u64)>,
}

impl Contents {
    pub fn rows(&self) -> u64 {
        self.tables.iter().map(|(_, rows)| rows).sum()
    }
}

/// The migrations, as each engine spells them.
struct Migrations {
    sqlite: Migrator,
    postgres: Migrator,
}

impl Migrations {
    fn built_in() -> Self {
        Self { sqlite: super::migrator("INTEGER PRIMARY KEY"), postgres: super::migrator("BIGSERIAL PRIMARY KEY") }
    }

    fn latest(&self) -> i64 {
        self.sqlite.iter().map(|migration| migration.version).max().unwrap_or(0)
    }
}

/// The schema that this version's servers use.
pub fn current_schema() -> i64 {
    Migrations::built_in().latest()
}

/// Writes the database as it is when the first byte goes out. It blocks on `output`, and holds no writer up.
pub async fn back_up(database: &Database, output: impl Write) -> Result<Contents> {
    back_up_with(&Migrations::built_in(), database, output).await
}

/// Fills an empty database and brings its schema up to date, in one transaction. It blocks on `input`.
pub async fn restore(database: &Database, input: impl Read, logs: LogOwner) -> Result<Contents> {
    restore_with(&Migrations::built_in(), database, input, logs).await
}

async fn back_up_with(migrations: &Migrations, database: &Database, output: impl Write) -> Result<Contents> {
    let mut link = Link::for_reading(database).await?;
    let copied = async { copy_out(migrations, link.snapshot().await?, output).await }.await;
    link.close().await;
    copied
}

async fn copy_out(migrations: &Migrations, mut snapshot: Session<'_>, output: impl Write) -> Result<Contents> {
    let header = Header::new(snapshot.schema(migrations).await?, crate::now());
    let (mut writer, mut tables) = (Writer::new(output, &header)?, Vec::new());
    for table in schema::tables(migrations, header.schema).await? {
        writer.table(&table)?;
        let rows = snapshot.each_row(&table, |row| writer.row(row)).await?;
        tables.push((table.name, rows));
    }
    writer.finish()?;
    Ok(Contents { schema: header.schema, taken_at: header.taken_at, tables })
}

async fn restore_with(
    migrations: &Migrations,
    database: &Database,
    input: impl Read,
    logs: LogOwner,
) -> Result<Contents> {
    let (reader, header) = Reader::new(input)?;
    if header.schema > migrations.latest() {
        return Err(BackupError::TooNew(header.portbot));
    }
    let mut link = Link::for_filling(database).await?;
    let copied = async { copy_in(migrations, link.transaction().await?, &header, reader, logs).await }.await;
    link.close().await;
    copied
}

async fn copy_in(
    migrations: &Migrations,
    mut session: Session<'_>,
    header: &Header,
    mut reader: Reader<impl Read>,
    logs: LogOwner,
) -> Result<Contents> {
    if !session.table_names().await?.is_empty() {
        return Err(BackupError::NotEmpty);
    }
    session.migrate(migrations, header.schema).await?;
    let mut tables = Vec::new();
    for table in schema::tables(migrations, header.schema).await? {
        if !reader.next_table_is(&table)? {
            return Err(reader.damage_or(BackupError::OtherSchema(header.schema)));
        }
        let rows = match fill(&mut session, &table, &mut reader).await {
            Err(error) if engine::is_refused_row(&error) => return Err(reader.damage_or(error)),
            filled => filled?,
        };
        tables.push((table.name, rows));
    }
    reader.finish(header.schema)?;
    session.migrate(migrations, migrations.latest()).await?;
    if logs == LogOwner::Original {
        session.set_log_prefix(&format!("copy-{}-", crate::random_hex::<4>())).await?;
    }
    session.commit().await?;
    Ok(Contents { schema: header.schema, taken_at: header.taken_at, tables })
}

/// Gives the count of rows.
async fn fill(session: &mut Session<'_>, table: &Table, reader: &mut Reader<impl Read>) -> Result<u64> {
    let (mut batch, mut bytes, mut count) = (Vec::new(), 0, 0);
    while let Some((row, size)) = reader.next_row(table)? {
        batch.push(row);
        (bytes, count) = (bytes + size, count + 1);
        if batch.len() >= BATCH_ROWS || bytes >= BATCH_BYTES {
            session.insert(table, std::mem::take(&mut batch)).await?;
            bytes = 0;
        }
    }
    session.insert(table, batch).await?;
    session.number_on(table).await?;
    Ok(count)
}
