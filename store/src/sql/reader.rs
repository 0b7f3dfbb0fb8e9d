//! A connection for reading.

use super::connection::{Connection, Record};
use super::query::{Query, Value};
use crate::error::Result;

/// Provides the read-only queries. A [`Transaction`](crate::Transaction) dereferences to a `Reader`.
pub struct Reader {
    pub(super) connection: Connection,
}

impl Reader {
    pub(super) fn new(connection: Connection) -> Self {
        Self { connection }
    }

    pub(crate) async fn all<T: Record>(&mut self, query: Query) -> Result<Vec<T>> {
        Ok(self.connection.fetch(query).await?.decode()?)
    }

    /// Runs a query that ends in `IN`, for a list of any length.
    pub(crate) async fn all_in<T: Record>(&mut self, query: Query, list: &[impl Copy + Into<Value>]) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        for batch in query.in_batches(list) {
            rows.extend(self.all(batch).await?);
        }
        Ok(rows)
    }

    pub(crate) async fn optional<T: Record>(&mut self, query: Query) -> Result<Option<T>> {
        Ok(self.all(query).await?.into_iter().next())
    }

    pub(crate) async fn one<T: Record>(&mut self, query: Query) -> Result<T> {
        Ok(self.optional(query).await?.ok_or(sqlx::Error::RowNotFound)?)
    }
}
