//! Backups: every row of one snapshot, in a form that restores on either engine.
//!
//! `tables` derives the tables from the migrations, `format` writes and reads the file, and `engine` moves the rows.

mod engine;
mod error;
mod format;
mod tables;
#[cfg(test)]
mod tests;

use std::io::{Read, Write};

use portbot_model::Millis;

pub use engine::Database;
pub use error::BackupError;
pub use format::is_backup;

use crate::schema::Migrations;
use engine::{BulkConnection, BulkTransaction};
use error::Result;
use format::{Header, Reader, Writer};
use tables::Table;

/// Rows are inserted in batches that end at either limit, which bounds the memory of a restore.
const BATCH_ROWS: usize = 500;
const BATCH_BYTES: usize = 4 << 20;

/// Which database deletes the backup's archived logs from the log store when they expire.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogOwner {
    /// The original database, which may still be in use. The restored copy only reads the logs.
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

/// The schema that this version's servers use.
pub fn current_schema() -> i64 {
    Migrations::built_in().latest()
}

/// Writes a consistent snapshot, without delaying other writers. It does blocking writes to `output`.
pub async fn back_up(database: &Database, output: impl Write) -> Result<Contents> {
    back_up_with(&Migrations::built_in(), database, output).await
}

/// Fills an empty database and brings its schema up to date, in one transaction. It does blocking reads from `input`.
pub async fn restore(database: &Database, input: impl Read, logs: LogOwner) -> Result<Contents> {
    restore_with(&Migrations::built_in(), database, input, logs).await
}

async fn back_up_with(migrations: &Migrations, database: &Database, output: impl Write) -> Result<Contents> {
    let mut connection = BulkConnection::for_reading(database).await?;
    let copied = async { copy_out(migrations, connection.snapshot().await?, output).await }.await;
    connection.close().await;
    copied
}

async fn copy_out(migrations: &Migrations, mut snapshot: BulkTransaction<'_>, output: impl Write) -> Result<Contents> {
    let header = Header::new(snapshot.schema(migrations).await?, jiff::Timestamp::now().as_millisecond());
    let mut writer = Writer::new(output, &header)?;
    let mut tables = Vec::new();
    for table in tables::list(migrations, header.schema).await? {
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
    let mut connection = BulkConnection::for_restoring(database).await?;
    let copied = async { copy_in(migrations, connection.transaction().await?, &header, reader, logs).await }.await;
    connection.close().await;
    copied
}

async fn copy_in(
    migrations: &Migrations,
    mut db: BulkTransaction<'_>,
    header: &Header,
    mut reader: Reader<impl Read>,
    logs: LogOwner,
) -> Result<Contents> {
    if !db.table_names().await?.is_empty() {
        return Err(BackupError::NotEmpty);
    }
    db.migrate(migrations, header.schema).await?;
    let mut tables = Vec::new();
    for table in tables::list(migrations, header.schema).await? {
        if !reader.next_table_is(&table)? {
            return Err(reader.damage_or(BackupError::OtherSchema(header.schema)));
        }
        let rows = match restore_table(&mut db, &table, &mut reader).await {
            Err(error) if engine::is_constraint_violation(&error) => return Err(reader.damage_or(error)),
            filled => filled?,
        };
        tables.push((table.name, rows));
    }
    reader.finish(header.schema)?;
    db.migrate(migrations, migrations.latest()).await?;
    if logs == LogOwner::Original {
        let unique = getrandom::u32().expect("the system gives random numbers");
        db.set_log_prefix(&format!("copy-{unique:08x}-")).await?;
    }
    db.commit().await?;
    Ok(Contents { schema: header.schema, taken_at: header.taken_at, tables })
}

/// Returns the count of rows.
async fn restore_table(db: &mut BulkTransaction<'_>, table: &Table, reader: &mut Reader<impl Read>) -> Result<u64> {
    let mut batch = Vec::new();
    let mut bytes = 0;
    let mut count = 0;
    while let Some((row, size)) = reader.next_row(table)? {
        batch.push(row);
        bytes += size;
        count += 1;
        if batch.len() >= BATCH_ROWS || bytes >= BATCH_BYTES {
            db.insert(table, std::mem::take(&mut batch)).await?;
            bytes = 0;
        }
    }
    db.insert(table, batch).await?;
    db.reset_sequence(table).await?;
    Ok(count)
}
