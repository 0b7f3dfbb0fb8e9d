//! The tables of any version of the schema, learnt by running its migrations in memory.
//!
//! Both engines have the one schema, so only SQLite is asked. Another program's tables are never taken for ours.

use sqlx::{Connection, SqliteConnection};

use super::{BackupError, Migrations, Result};
use crate::damaged;

/// Where sqlx notes the migrations that have run.
pub const MIGRATIONS_TABLE: &str = "_sqlx_migrations";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Int,
    Bool,
    Text,
    Blob,
}

/// One value. Even a NULL has a type, because PostgreSQL needs one.
pub enum Cell {
    Int(Option<i64>),
    Bool(Option<bool>),
    Text(Option<String>),
    Blob(Option<Vec<u8>>),
}

pub struct Column {
    pub name: String,
    pub kind: Kind,
}

pub struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    /// The columns of its primary key.
    pub key: Vec<String>,
    /// The other tables that it refers to.
    parents: Vec<String>,
}

/// Each table comes after those that it refers to, and otherwise in order of name.
pub async fn tables(migrations: &Migrations, version: i64) -> Result<Vec<Table>> {
    let mut model = SqliteConnection::connect("sqlite::memory:").await?;
    migrations.sqlite.run_to(version, &mut model).await?;
    let mut left = Vec::new();
    for name in sqlite_table_names(&mut model).await?.into_iter().filter(|name| name != MIGRATIONS_TABLE) {
        left.push(describe(&mut model, name).await?);
    }
    let mut ordered: Vec<Table> = Vec::new();
    while !left.is_empty() {
        let is_placed = |name: &String| ordered.iter().any(|table| table.name == *name);
        let ready = left.iter().position(|table| table.parents.iter().all(is_placed));
        let ready = ready.ok_or_else(|| unsupported(format!("`{}` and other tables form a cycle", left[0].name)))?;
        ordered.push(left.remove(ready));
    }
    Ok(ordered)
}

pub async fn sqlite_table_names(connection: &mut SqliteConnection) -> Result<Vec<String>> {
    let text = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name";
    Ok(sqlx::query_scalar(text).fetch_all(connection).await?)
}

async fn describe(model: &mut SqliteConnection, name: String) -> Result<Table> {
    let text = "SELECT name, upper(type) FROM pragma_table_info($1) ORDER BY cid";
    let declared: Vec<(String, String)> = sqlx::query_as(text).bind(&name).fetch_all(&mut *model).await?;
    let text = "SELECT name FROM pragma_table_info($1) WHERE pk > 0 ORDER BY pk";
    let key = sqlx::query_scalar(text).bind(&name).fetch_all(&mut *model).await?;
    let text = r#"SELECT "table" FROM pragma_foreign_key_list($1) WHERE "table" <> $1"#;
    let parents = sqlx::query_scalar(text).bind(&name).fetch_all(&mut *model).await?;
    let column = |(column, declared): (String, String)| {
        let kind = match declared.as_str() {
            "BIGINT" | "INTEGER" => Kind::Int,
            "BOOLEAN" => Kind::Bool,
            "TEXT" => Kind::Text,
            "BYTEA" => Kind::Blob,
            other => return Err(unsupported(format!("`{name}.{column}` has the type {other}"))),
        };
        Ok(Column { name: column, kind })
    };
    let columns = declared.into_iter().map(column).collect::<Result<_>>()?;
    Ok(Table { name, columns, key, parents })
}

fn unsupported(what: String) -> BackupError {
    BackupError::Store(damaged(format!("{what}, which a backup cannot hold")))
}
