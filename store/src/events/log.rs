//! Reads the event log.

use portbot_model::Millis;
use portbot_model::api::{Event, EventKind};
use portbot_model::config::{branch_key, split_branch_key};

use crate::error::Result;
use crate::sql::{Query, Reader, sql};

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
    /// `project` is one branch's key. The `branch` of an event of a default branch is empty.
    pub async fn events_after(&mut self, id: i64, project: Option<&str>, limit: usize) -> Result<Vec<Event>> {
        self.events(sql!("SELECT * FROM events WHERE id > $1", id).then_if(" AND project = ", project), limit).await
    }

    /// Like [`Reader::events_after`], for all of a project's branches.
    pub async fn events_of_branches_after(&mut self, id: i64, project: &str, limit: usize) -> Result<Vec<Event>> {
        let text = "SELECT * FROM events WHERE id > $1 AND (project = $2 OR substr(project, 1, length($3)) = $3)";
        self.events(sql!(text, id, project, branch_key(project, Some(""))), limit).await
    }

    async fn events(&mut self, query: Query, limit: usize) -> Result<Vec<Event>> {
        let rows = self.all(query.then_bind(" ORDER BY id LIMIT ", limit)).await?;
        let event = |EventRow { id, project, kind, at, text, job, task }| {
            let (project, branch) = split_branch_key(&project);
            Event { id, project: project.into(), branch: branch.unwrap_or_default().into(), kind, at, text, job, task }
        };
        Ok(rows.into_iter().map(event).collect())
    }

    /// The id of the newest event, or 0.
    pub async fn last_event(&mut self) -> Result<i64> {
        Ok(self.one::<(i64,)>(sql!("SELECT COALESCE(MAX(id), 0) FROM events")).await?.0)
    }
}
