//! A project's task rows and verdicts, cached in memory and updated from the store.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use portbot_model::Sha;
use portbot_store::{NewVerdict, Reader, Result, TaskKey, TaskRow};

/// Cheap to clone: each half is copied only when it changes.
#[derive(Clone, Default)]
pub struct TaskTable {
    tasks: Arc<TaskRows>,
    verdicts: Arc<Verdicts>,
}

#[derive(Clone, Default)]
struct TaskRows {
    by_id: BTreeMap<i64, Arc<StoredTask>>,
    by_key: HashMap<Arc<TaskKey>, i64>,
    revision: i64,
}

#[derive(Clone, Default)]
struct Verdicts {
    by_task: HashMap<i64, Vec<NewVerdict>>,
    last: i64,
}

/// A task's row, with its key already read.
#[derive(Debug)]
pub struct StoredTask {
    pub row: TaskRow,
    pub origin: Option<Sha>,
}

impl TaskTable {
    pub async fn refresh(&mut self, db: &mut Reader, project: &str) -> Result<()> {
        // Verdicts are read first, so that every verdict's task is among the rows read next.
        for new in db.verdicts_since(project, self.verdicts.last).await? {
            let verdicts = Arc::make_mut(&mut self.verdicts);
            verdicts.last = new.id;
            let given = verdicts.by_task.entry(new.verdict.task).or_default();
            // An import can bring verdicts that are older than those here.
            given.insert(given.partition_point(|earlier| earlier.at <= new.verdict.at), new.verdict);
        }
        for row in db.tasks_since(project, self.tasks.revision).await? {
            let tasks = Arc::make_mut(&mut self.tasks);
            let id = row.id;
            let key = Arc::new(row.key.clone());
            tasks.revision = tasks.revision.max(row.revision);
            let before = tasks.by_id.insert(id, Arc::new(StoredTask { origin: key.origin(), row }));
            if let Some(before) = before.filter(|before| tasks.by_key.get(&before.row.key) == Some(&id)) {
                tasks.by_key.remove(&before.row.key);
            }
            tasks.by_key.insert(key, id);
        }
        Ok(())
    }

    pub fn is_newer_than(&self, other: &Self) -> bool {
        (self.tasks.revision, self.verdicts.last) > (other.tasks.revision, other.verdicts.last)
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.tasks, &other.tasks) && Arc::ptr_eq(&self.verdicts, &other.verdicts)
    }

    /// By number.
    pub fn tasks(&self) -> impl Iterator<Item = &Arc<StoredTask>> {
        self.tasks.by_id.values()
    }

    pub fn task(&self, id: i64) -> Option<&StoredTask> {
        self.tasks.by_id.get(&id).map(Arc::as_ref)
    }

    pub fn find(&self, key: &TaskKey) -> Option<&StoredTask> {
        self.task(*self.tasks.by_key.get(key)?)
    }

    /// Oldest first.
    pub fn verdicts(&self, task: i64) -> &[NewVerdict] {
        self.verdicts.by_task.get(&task).map_or(&[], Vec::as_slice)
    }
}
