//! A transaction, with the events that it writes when it commits.

use std::fmt::Write;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use portbot_model::Millis;
use portbot_model::api::EventKind;
use portbot_model::text::one_line;

use super::connection::Connection;
use super::query::{BATCH_SIZE, Query, Value, row, sql};
use super::reader::Reader;
use super::signals::Signals;
use crate::error::Result;

#[derive(Debug, Clone)]
pub struct NewEvent {
    pub project: String,
    pub kind: EventKind,
    pub at: Millis,
    pub text: String,
    pub job: Option<i64>,
    pub task: Option<i64>,
}

impl NewEvent {
    pub fn new(project: &str, kind: EventKind, at: Millis, text: impl AsRef<str>) -> Self {
        Self { project: project.to_owned(), kind, at, text: one_line(text.as_ref()), job: None, task: None }
    }

    pub fn job(self, job: i64) -> Self {
        Self { job: Some(job), ..self }
    }

    pub fn task(self, task: i64) -> Self {
        Self { task: Some(task), ..self }
    }
}

/// Provides both read and write queries. Dropping it without [`Transaction::commit`] rolls it back.
pub struct Transaction {
    reader: Reader,
    signals: Arc<Signals>,
    events: Vec<NewEvent>,
    is_one_of_many: bool,
}

impl Deref for Transaction {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.reader
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut Reader {
        &mut self.reader
    }
}

impl Transaction {
    pub(super) fn new(connection: Connection, signals: Arc<Signals>) -> Self {
        Self { reader: Reader::new(connection), signals, events: Vec::new(), is_one_of_many: false }
    }

    /// Takes the lock `name` until this transaction ends. It excludes transactions on other servers too.
    pub async fn lock(&mut self, name: &str) -> Result<()> {
        // On SQLite, this is the only write transaction already.
        if self.connection.is_postgres() {
            self.execute(sql!("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", name)).await?;
        }
        Ok(())
    }

    /// The end of a `SELECT` that locks its rows, and skips those that another transaction has locked.
    pub(crate) fn skip_locked(&self) -> &'static str {
        if self.connection.is_postgres() { " FOR UPDATE SKIP LOCKED" } else { "" }
    }

    /// Returns the number of rows changed.
    pub(crate) async fn execute(&mut self, query: Query) -> Result<u64> {
        self.connection.execute(query).await
    }

    /// Runs a statement that ends in `IN`, for a list of any length.
    pub(crate) async fn execute_in(&mut self, query: Query, list: &[i64]) -> Result<()> {
        for batch in query.in_batches(list) {
            self.execute(batch).await?;
        }
        Ok(())
    }

    /// Runs `head VALUES (..), (..) tail` for any number of rows. Returns the number of rows changed.
    pub(crate) async fn insert(
        &mut self,
        head: &'static str,
        rows: Vec<Vec<Value>>,
        tail: &'static str,
    ) -> Result<u64> {
        let is_postgres = self.connection.is_postgres();
        let mut changed = 0;
        let mut rows = rows.into_iter().peekable();
        while rows.peek().is_some() {
            let mut text = format!("{head} VALUES ");
            let mut values = Vec::new();
            for row in rows.by_ref().take(BATCH_SIZE) {
                text.push_str(if values.is_empty() { "(" } else { "), (" });
                for (column, value) in row.into_iter().enumerate() {
                    values.push(value);
                    text.push_str(if column == 0 { "" } else { ", " });
                    // SQLite takes quadratic time to bind numbered placeholders.
                    let _ = if is_postgres { write!(text, "${}", values.len()) } else { write!(text, "?") };
                }
            }
            changed += self.execute(Query { text: format!("{text}) {tail}").into(), values }).await?;
        }
        Ok(changed)
    }

    /// Adds an event to the event log when this transaction commits.
    pub fn announce(&mut self, event: NewEvent) {
        self.events.push(event);
    }

    /// Says that more like it will follow, so that the project's loops wake once for several.
    pub fn expect_more(&mut self) {
        self.is_one_of_many = true;
    }

    pub async fn commit(mut self) -> Result<()> {
        let events = std::mem::take(&mut self.events);
        if !events.is_empty() {
            // Event ids must become visible in order, or a reader that resumes after an id could miss an event.
            self.lock("events").await?;
            let rows = events.iter().map(|e| row![&e.project, e.kind, e.at, &e.text, e.job, e.task]).collect();
            self.insert("INSERT INTO events (project, kind, at, text, job, task)", rows, "").await?;
        }
        self.reader.connection.commit().await?;
        for event in events {
            match self.is_one_of_many {
                true => self.signals.notify_later(event.project),
                false => self.signals.notify(&event.project, event.kind),
            }
        }
        Ok(())
    }
}
