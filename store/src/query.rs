//! Runs one query text on either engine. This is the only file that tells them apart.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use portbot_model::api::{Action, Ending, EventKind, JobState, TaskKind, TaskState};
use portbot_model::{Outcome, Purpose, Sha, Status};
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{Arguments, AssertSqlSafe, FromRow, Postgres, Sqlite, Transaction};

use super::{NewEvent, Result, Signals, damaged};

/// Well under both engines' limits on bound values, and quick to parse on SQLite.
const ROWS_PER_INSERT: usize = 500;
/// A statement with more values is a list of one length, which seldom comes again, and is large once prepared.
const MOST_VALUES_KEPT: usize = 32;

/// sqlx's futures are vast. Unboxed, each would be laid out and checked again in every caller up to the handlers.
pub type Pending<'a, T> = futures_util::future::BoxFuture<'a, Result<T>>;

/// A bound value. Even a NULL has a type, because PostgreSQL needs one.
#[derive(Debug, Clone)]
pub enum Value {
    Int(Option<i64>),
    Bool(bool),
    Text(Option<String>),
    Blob(Vec<u8>),
}

macro_rules! values {
    ($variant:ident, |$value:ident| $convert:expr, $($source:ty),+) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$source>> for Value {
            fn from(value: Option<$source>) -> Self {
                Self::$variant(value.map(|$value| $convert))
            }
        }
    )+};
}

values!(Int, |number| number, i64);
values!(Int, |number| number.into(), u32);
values!(Int, |number| i64::try_from(number).unwrap_or(i64::MAX), u64, usize);
// PostgreSQL cannot keep a NUL in text.
values!(Text, |text| text.replace('\0', "\u{fffd}"), &str, &String, String);
values!(
    Text,
    |word| word.to_string(),
    Sha,
    Outcome,
    Status,
    Purpose,
    JobState,
    Ending,
    TaskKind,
    TaskState,
    Action,
    EventKind
);

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<Vec<u8>> for Value {
    fn from(value: Vec<u8>) -> Self {
        Self::Blob(value)
    }
}

/// Query text with `$1`, `$2` and so on, and the values for them.
pub struct Query {
    pub text: Cow<'static, str>,
    pub values: Vec<Value>,
}

impl Query {
    /// Appends text. Only the program's own words can get in: outside text must be bound.
    pub fn then(mut self, text: &'static str) -> Self {
        self.text.to_mut().push_str(text);
        self
    }

    /// Appends text and a bound value.
    pub fn then_bind(mut self, text: &'static str, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        let _ = write!(self.text.to_mut(), "{text}${}", self.values.len());
        self
    }

    /// Appends a condition such as ` AND target = `, if there is a value for it.
    pub fn then_if(self, text: &'static str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.then_bind(text, value),
            None => self,
        }
    }

    /// Appends text and a bracketed list for `IN`. An empty list matches nothing.
    pub fn then_list(self, text: &'static str, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        let start = self.then(text).then("(NULL");
        values.into_iter().fold(start, |query, value| query.then_bind(", ", value)).then(")")
    }
}

macro_rules! row {
    ($($value:expr),* $(,)?) => { vec![$($crate::query::Value::from($value)),*] };
}

macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::query::Query {
            text: std::borrow::Cow::Borrowed($text),
            values: $crate::query::row![$($value),*],
        }
    };
}

pub(super) use {row, sql};

pub(super) fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("stored values are plain data")
}

pub(super) fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(damaged)
}

/// Reads a word or a hash from a column that may be NULL.
pub(super) fn parse_optional<T: std::str::FromStr<Err: ToString>>(text: Option<String>) -> Result<Option<T>> {
    text.map(|text| text.parse().map_err(damaged)).transpose()
}

pub trait Record: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin> Record for T {}

pub(super) enum Connection {
    Sqlite(PoolConnection<Sqlite>),
    SqliteWrite(Transaction<'static, Sqlite>),
    Postgres(PoolConnection<Postgres>),
    PostgresWrite(Transaction<'static, Postgres>),
}

enum Rows {
    Sqlite(Vec<SqliteRow>),
    Postgres(Vec<PgRow>),
}

/// Binds `$query`'s values for the engine in use, and calls `$method` on it.
macro_rules! run {
    ($db:expr, $query:expr, $method:ident, $on_sqlite:expr, $on_postgres:expr) => {
        match &mut $db.connection {
            Connection::Sqlite(connection) => run!(@ Sqlite, &mut **connection, $query, $method, $on_sqlite),
            Connection::SqliteWrite(connection) => run!(@ Sqlite, &mut **connection, $query, $method, $on_sqlite),
            Connection::Postgres(connection) => run!(@ Postgres, &mut **connection, $query, $method, $on_postgres),
            Connection::PostgresWrite(connection) => run!(@ Postgres, &mut **connection, $query, $method, $on_postgres),
        }
    };
    (@ $engine:ty, $connection:expr, $query:expr, $method:ident, $wrap:expr) => {{
        let mut arguments = <$engine as sqlx::Database>::Arguments::default();
        let is_kept = $query.values.len() <= MOST_VALUES_KEPT;
        for value in $query.values {
            match value {
                Value::Int(value) => arguments.add(value),
                Value::Bool(value) => arguments.add(value),
                Value::Text(value) => arguments.add(value),
                Value::Blob(value) => arguments.add(value),
            }
            .map_err(sqlx::Error::Encode)?;
        }
        sqlx::query_with::<$engine, _>(AssertSqlSafe($query.text), arguments)
            .persistent(is_kept)
            .$method($connection)
            .await
            .map($wrap)?
    }};
}

/// A connection or a transaction.
pub struct Db {
    connection: Connection,
    pub(super) signals: Arc<Signals>,
    /// Written on commit.
    pub(super) events: Vec<NewEvent>,
}

impl Db {
    pub(super) fn new(connection: Connection, signals: Arc<Signals>) -> Self {
        Self { connection, signals, events: Vec::new() }
    }

    fn is_postgres(&self) -> bool {
        matches!(self.connection, Connection::Postgres(_) | Connection::PostgresWrite(_))
    }

    /// Ends a `SELECT` that picks rows for this transaction alone. SQLite's one writer needs nothing.
    pub(super) fn skip_locked(&self) -> &'static str {
        if self.is_postgres() { " FOR UPDATE SKIP LOCKED" } else { "" }
    }

    /// Waits for every other transaction that has locked `name`, on any server, to end.
    pub async fn lock(&mut self, name: &str) -> Result<()> {
        if self.is_postgres() {
            self.execute(sql!("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", name)).await?;
        }
        Ok(())
    }

    /// Gives the number of rows changed.
    pub(super) fn execute(&mut self, query: Query) -> Pending<'_, u64> {
        Box::pin(async { Ok(run!(self, query, execute, |done| done.rows_affected(), |done| done.rows_affected())) })
    }

    fn rows(&mut self, query: Query) -> Pending<'_, Rows> {
        Box::pin(async { Ok(run!(self, query, fetch_all, Rows::Sqlite, Rows::Postgres)) })
    }

    pub(super) async fn all<T: Record>(&mut self, query: Query) -> Result<Vec<T>> {
        Ok(match self.rows(query).await? {
            Rows::Sqlite(rows) => rows.iter().map(T::from_row).collect::<sqlx::Result<_>>()?,
            Rows::Postgres(rows) => rows.iter().map(T::from_row).collect::<sqlx::Result<_>>()?,
        })
    }

    pub(super) async fn optional<T: Record>(&mut self, query: Query) -> Result<Option<T>> {
        Ok(self.all(query).await?.into_iter().next())
    }

    pub(super) async fn one<T: Record>(&mut self, query: Query) -> Result<T> {
        Ok(self.optional(query).await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    /// Runs `head VALUES (..), (..) tail` for any number of rows, and gives the number changed.
    pub(super) async fn insert(
        &mut self,
        head: &'static str,
        rows: Vec<Vec<Value>>,
        tail: &'static str,
    ) -> Result<u64> {
        let mut changed = 0;
        let mut rows = rows.into_iter().peekable();
        while rows.peek().is_some() {
            let (mut text, mut values) = (format!("{head} VALUES "), Vec::new());
            for row in rows.by_ref().take(ROWS_PER_INSERT) {
                text.push_str(if values.is_empty() { "(" } else { "), (" });
                for (column, value) in row.into_iter().enumerate() {
                    values.push(value);
                    text.push_str(if column == 0 { "" } else { ", " });
                    // SQLite looks up numbered values in quadratic time.
                    let _ = if self.is_postgres() { write!(text, "${}", values.len()) } else { write!(text, "?") };
                }
            }
            changed += self.execute(Query { text: format!("{text}) {tail}").into(), values }).await?;
        }
        Ok(changed)
    }

    pub fn commit(mut self) -> Pending<'static, ()> {
        Box::pin(async move {
            let kinds = self.write_events().await?;
            match self.connection {
                Connection::SqliteWrite(transaction) => transaction.commit().await?,
                Connection::PostgresWrite(transaction) => transaction.commit().await?,
                Connection::Sqlite(_) | Connection::Postgres(_) => {}
            }
            kinds.into_iter().for_each(|(project, kind)| self.signals.raise(&project, kind));
            Ok(())
        })
    }
}
