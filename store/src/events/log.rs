//! Reads the event log.

use portbot_model::Millis;
use portbot_model::api::{Event, EventKind};

use crate::error::Result;
use crate::sql::{Reader, sql};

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

impl Reader {
    pub async fn events_after(&mut self, id: i64, project: Option<&str>, limit: usize) -> Result<Vec<Event>> {
        let query = sql!("SELECT * FROM events WHERE id > $1", id).then_if(" AND project = ", project);
        let rows = self.all(query.then_bind(" ORDER BY id LIMIT ", limit)).await?;
        let event =
            |EventRow { id, project, kind, at, text, job, task }| Event { id, project, kind, at, text, job, task };
        Ok(rows.into_iter().map(event).collect())
    }

    /// The id of the newest event, or 0.
    pub async fn last_event(&mut self) -> Result<i64> {
        Ok(self.one::<(i64,)>(sql!("SELECT COALESCE(MAX(id), 0) FROM events")).await?.0)
    }
}
