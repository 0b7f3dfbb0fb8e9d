//! The log of events, written in the same transaction as what each tells of.

use std::collections::HashMap;
use std::sync::Mutex;

use portbot_model::Millis;
use portbot_model::api::{Event, EventKind};
use portbot_model::text::one_line;
use tokio::sync::watch;

use super::query::{row, sql};
use super::{Db, Result};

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

/// Wakes those who wait for the database to change. They must look for themselves what did.
#[derive(Default)]
pub struct Signals {
    pub any_event: watch::Sender<()>,
    pub jobs_queued: watch::Sender<()>,
    facts: Mutex<HashMap<String, watch::Sender<()>>>,
}

impl Signals {
    /// Changes when a project's history, results or tasks do.
    pub fn facts(&self, project: &str) -> watch::Sender<()> {
        self.facts.lock().expect("not poisoned").entry(project.to_owned()).or_default().clone()
    }

    pub fn raise(&self, project: &str, kind: EventKind) {
        self.any_event.send_replace(());
        match kind {
            EventKind::JobsQueued => self.jobs_queued.send_replace(()),
            EventKind::JobStarted => {}
            _ => self.facts(project).send_replace(()),
        }
    }
}

#[derive(sqlx::FromRow)]
struct EventRow {
    id: i64,
    project: String,
    #[sqlx(try_from = "String")]
    kind: EventKind,
    at: Millis,
    text: String,
    job: Option<i64>,
    task: Option<i64>,
}

impl Db {
    pub fn announce(&mut self, event: NewEvent) {
        self.events.push(event);
    }

    /// Gives the project and the kind of each.
    pub(super) async fn write_events(&mut self) -> Result<Vec<(String, EventKind)>> {
        let events = std::mem::take(&mut self.events);
        let kinds = events.iter().map(|event| (event.project.clone(), event.kind)).collect();
        if !events.is_empty() {
            // Ids must become visible in order, or a reader that resumes could pass one over.
            self.lock("events").await?;
            let rows = events.into_iter().map(|e| row![e.project, e.kind, e.at, e.text, e.job, e.task]).collect();
            self.insert("INSERT INTO events (project, kind, at, text, job, task)", rows, "").await?;
        }
        Ok(kinds)
    }

    pub async fn events_after(&mut self, id: i64, project: Option<&str>, limit: usize) -> Result<Vec<Event>> {
        let query = sql!("SELECT * FROM events WHERE id > $1", id).then_if(" AND project = ", project);
        let rows = self.all(query.then_bind(" ORDER BY id LIMIT ", limit)).await?;
        let event =
            |EventRow { id, project, kind, at, text, job, task }| Event { id, project, kind, at, text, job, task };
        Ok(rows.into_iter().map(event).collect())
    }

    pub async fn last_event(&mut self) -> Result<i64> {
        Ok(self.one::<(i64,)>(sql!("SELECT COALESCE(MAX(id), 0) FROM events")).await?.0)
    }
}
