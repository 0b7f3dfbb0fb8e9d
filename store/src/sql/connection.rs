//! Binds a query's values for the engine in use, and runs it.

use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Arguments, AssertSqlSafe, Database, Encode, FromRow, IntoArguments, Postgres, Sqlite, Type};

use super::query::{Query, Value};
use crate::error::Result;

/// A statement with more values than this holds a list, so its text rarely repeats and is not worth caching.
const MAX_VALUES_IN_CACHED_STATEMENT: usize = 32;

/// sqlx's futures are very large. Boxing them keeps their size and compile time out of every caller.
pub type Pending<'a, T> = futures_util::future::BoxFuture<'a, Result<T>>;

/// A type that can be read from a row of either engine.
pub trait Record: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin> Record for T {}

pub enum Connection {
    Sqlite(PoolConnection<Sqlite>),
    SqliteTransaction(sqlx::Transaction<'static, Sqlite>),
    Postgres(PoolConnection<Postgres>),
    PostgresTransaction(sqlx::Transaction<'static, Postgres>),
}

pub enum Rows {
    Sqlite(Vec<SqliteRow>),
    Postgres(Vec<PgRow>),
}

impl Rows {
    pub fn decode<T: Record>(self) -> sqlx::Result<Vec<T>> {
        match self {
            Self::Sqlite(rows) => rows.iter().map(T::from_row).collect(),
            Self::Postgres(rows) => rows.iter().map(T::from_row).collect(),
        }
    }
}

fn bind<DB>(query: Query) -> sqlx::Result<sqlx::query::Query<'static, DB, DB::Arguments>>
where
    DB: sqlx::database::HasStatementCache + Database<Arguments: IntoArguments<DB>>,
    Option<i64>: Type<DB> + Encode<'static, DB>,
    bool: Type<DB> + Encode<'static, DB>,
    Option<String>: Type<DB> + Encode<'static, DB>,
    Vec<u8>: Type<DB> + Encode<'static, DB>,
{
    let is_cached = query.values.len() <= MAX_VALUES_IN_CACHED_STATEMENT;
    let mut arguments = DB::Arguments::default();
    for value in query.values {
        match value {
            Value::Int(value) => arguments.add(value),
            Value::Bool(value) => arguments.add(value),
            Value::Text(value) => arguments.add(value),
            Value::Blob(value) => arguments.add(value),
        }
        .map_err(sqlx::Error::Encode)?;
    }
    Ok(sqlx::query_with(AssertSqlSafe(query.text), arguments).persistent(is_cached))
}

impl Connection {
    pub fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_) | Self::PostgresTransaction(_))
    }

    pub fn fetch(&mut self, query: Query) -> Pending<'_, Rows> {
        Box::pin(async move {
            Ok(match self {
                Self::Sqlite(db) => Rows::Sqlite(bind(query)?.fetch_all(&mut **db).await?),
                Self::SqliteTransaction(db) => Rows::Sqlite(bind(query)?.fetch_all(&mut **db).await?),
                Self::Postgres(db) => Rows::Postgres(bind(query)?.fetch_all(&mut **db).await?),
                Self::PostgresTransaction(db) => Rows::Postgres(bind(query)?.fetch_all(&mut **db).await?),
            })
        })
    }

    /// Returns the number of rows changed.
    pub fn execute(&mut self, query: Query) -> Pending<'_, u64> {
        Box::pin(async move {
            Ok(match self {
                Self::Sqlite(db) => bind(query)?.execute(&mut **db).await?.rows_affected(),
                Self::SqliteTransaction(db) => bind(query)?.execute(&mut **db).await?.rows_affected(),
                Self::Postgres(db) => bind(query)?.execute(&mut **db).await?.rows_affected(),
                Self::PostgresTransaction(db) => bind(query)?.execute(&mut **db).await?.rows_affected(),
            })
        })
    }

    pub fn commit(self) -> Pending<'static, ()> {
        Box::pin(async move {
            match self {
                Self::SqliteTransaction(db) => Ok(db.commit().await?),
                Self::PostgresTransaction(db) => Ok(db.commit().await?),
                Self::Sqlite(_) | Self::Postgres(_) => Ok(()),
            }
        })
    }
}
