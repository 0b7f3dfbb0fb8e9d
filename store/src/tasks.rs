//! Task numbers, and the append-only log of people's verdicts.
//!
//! Writers first call [`Transaction::lock_tasks`], so that revisions and verdict ids become visible in order.

use portbot_model::api::{Action, TaskKind, TaskState};
use portbot_model::{Millis, Sha};

use crate::codec::parse_optional;
use crate::error::Result;
use crate::sql::{Reader, Transaction, row, sql};

/// What a task is about.
#[derive(Debug, Clone, PartialEq, Eq, Hash, sqlx::FromRow)]
pub struct TaskKey {
    #[sqlx(try_from = "String")]
    pub kind: TaskKind,
    /// The port of a port task, and otherwise the target that first had the task.
    pub scope: String,
    pub key: String,
}

impl TaskKey {
    pub fn port(port: &str, origin: Sha) -> Self {
        Self { kind: TaskKind::Port, scope: port.to_owned(), key: origin.to_string() }
    }

    pub fn origin(&self) -> Option<Sha> {
        self.key.parse().ok().filter(|_| self.kind == TaskKind::Port)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct TaskRow {
    pub id: i64,
    #[sqlx(flatten)]
    pub key: TaskKey,
    announced: Option<String>,
    /// Rises above the project's other task revisions on each change, so that a cache can read only what is new.
    pub revision: i64,
    pub created_at: Millis,
}

impl TaskRow {
    /// The state in the task's latest event.
    pub fn announced(&self) -> Option<TaskState> {
        self.announced.as_ref()?.parse().ok()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewVerdict {
    pub task: i64,
    /// An idempotency key, so that a retried request or a repeated import adds nothing.
    pub uid: String,
    pub action: Action,
    pub actor: String,
    pub at: Millis,
    pub text: String,
    pub commit: Option<Sha>,
    /// Identities that survive a rebase: that of `commit`, or those of the commits that had closed a reopened task.
    pub identities: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VerdictRow {
    pub id: i64,
    pub verdict: NewVerdict,
}

#[derive(sqlx::FromRow)]
struct VerdictColumns {
    id: i64,
    task: i64,
    uid: String,
    #[sqlx(try_from = "String")]
    action: Action,
    actor: String,
    at: Millis,
    text: String,
    sha: Option<String>,
    identities: String,
}

impl Reader {
    pub async fn tasks_since(&mut self, project: &str, revision: i64) -> Result<Vec<TaskRow>> {
        self.all(sql!("SELECT * FROM tasks WHERE project = $1 AND revision > $2", project, revision)).await
    }

    pub async fn project_of_task(&mut self, id: i64) -> Result<Option<String>> {
        Ok(self.optional(sql!("SELECT project FROM tasks WHERE id = $1", id)).await?.map(|(project,)| project))
    }

    /// Oldest first.
    pub async fn verdicts_since(&mut self, project: &str, id: i64) -> Result<Vec<VerdictRow>> {
        let rows =
            self.all(sql!("SELECT * FROM verdicts WHERE project = $1 AND id > $2 ORDER BY id", project, id)).await?;
        let verdict = |VerdictColumns { id, task, uid, action, actor, at, text, sha, identities }| {
            let identities = identities.lines().map(str::to_owned).collect();
            let commit = parse_optional(sha)?;
            Ok(VerdictRow { id, verdict: NewVerdict { task, uid, action, actor, at, text, commit, identities } })
        };
        rows.into_iter().map(verdict).collect()
    }
}

impl Transaction {
    pub async fn lock_tasks(&mut self, project: &str) -> Result<()> {
        self.lock(&format!("tasks {project}")).await
    }

    async fn next_revision(&mut self, project: &str) -> Result<i64> {
        let query = sql!("SELECT COALESCE(MAX(revision), 0) + 1 FROM tasks WHERE project = $1", project);
        Ok(self.one::<(i64,)>(query).await?.0)
    }

    /// Adds a task for each key that has none yet, in order.
    pub async fn add_tasks(&mut self, project: &str, keys: Vec<TaskKey>, now: Millis) -> Result<()> {
        let revision = self.next_revision(project).await?;
        let rows = keys.into_iter().map(|key| row![project, key.kind, key.scope, key.key, revision, now]).collect();
        let head = "INSERT INTO tasks (project, kind, scope, key, revision, created_at)";
        self.insert(head, rows, "ON CONFLICT DO NOTHING").await.map(drop)
    }

    /// Changes a task's key but keeps its id and verdicts, for example when its origin is rebased.
    pub async fn rekey_task(&mut self, project: &str, id: i64, key: &str) -> Result<()> {
        let revision = self.next_revision(project).await?;
        self.execute(sql!("UPDATE tasks SET key = $2, revision = $3 WHERE id = $1", id, key, revision)).await.map(drop)
    }

    pub async fn mark_announced(&mut self, project: &str, ids: &[i64], state: TaskState) -> Result<()> {
        let revision = self.next_revision(project).await?;
        self.execute_in(sql!("UPDATE tasks SET announced = $1, revision = $2 WHERE id IN", state, revision), ids).await
    }

    /// Returns the number added. A verdict is skipped if its task already has one with that uid.
    pub async fn add_verdicts(&mut self, project: &str, verdicts: Vec<NewVerdict>) -> Result<u64> {
        let row = |v: NewVerdict| {
            row![project, v.task, v.uid, v.action, v.actor, v.at, v.text, v.commit, v.identities.join("\n")]
        };
        let head = "INSERT INTO verdicts (project, task, uid, action, actor, at, text, sha, identities)";
        self.insert(head, verdicts.into_iter().map(row).collect(), "ON CONFLICT DO NOTHING").await
    }
}
