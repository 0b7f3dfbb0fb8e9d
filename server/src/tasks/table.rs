//! A project's task rows and verdicts, cached in memory and updated from the store.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use portbot_model::Sha;
use portbot_store::{NewVerdict, Reader, Result, TaskKey, TaskRow};

use super::id_map::IdMap;

/// Cheap to clone: only the parts that change are copied.
#[derive(Clone, Default)]
pub struct TaskTable {
    tasks: Arc<TaskRows>,
    verdicts: Arc<Verdicts>,
}

#[derive(Clone, Default)]
struct TaskRows {
    by_id: IdMap<Arc<StoredTask>>,
    by_key: Arc<HashMap<Arc<TaskKey>, i64>>,
    revision: i64,
}

#[derive(Clone, Default)]
struct Verdicts {
    by_task: IdMap<Vec<NewVerdict>>,
    last: i64,
}

/// A task's row, with its key already read.
#[derive(Debug, PartialEq, Eq)]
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
            let given = verdicts.by_task.or_default(new.verdict.task);
            // An import can bring verdicts that are older than those here.
            given.insert(given.partition_point(|earlier| earlier.at <= new.verdict.at), new.verdict);
        }
        for row in db.tasks_since(project, self.tasks.revision).await? {
            let tasks = Arc::make_mut(&mut self.tasks);
            let id = row.id;
            let key = Arc::new(row.key.clone());
            tasks.revision = tasks.revision.max(row.revision);
            let before = tasks.by_id.insert(id, Arc::new(StoredTask { origin: key.origin(), row }));
            if tasks.by_key.get(&key) != Some(&id) {
                let by_key = Arc::make_mut(&mut tasks.by_key);
                if let Some(before) = before.filter(|before| by_key.get(&before.row.key) == Some(&id)) {
                    by_key.remove(&before.row.key);
                }
                by_key.insert(key, id);
            }
        }
        Ok(())
    }

    pub fn is_newer_than(&self, other: &Self) -> bool {
        (self.tasks.revision, self.verdicts.last) > (other.tasks.revision, other.verdicts.last)
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.tasks, &other.tasks) && Arc::ptr_eq(&self.verdicts, &other.verdicts)
    }

    /// The tasks whose row or verdicts differ.
    pub fn differences(&self, other: &Self) -> BTreeSet<i64> {
        &self.tasks.by_id.differences(&other.tasks.by_id) | &self.verdicts.by_task.differences(&other.verdicts.by_task)
    }

    /// By number.
    pub fn tasks(&self) -> impl Iterator<Item = &Arc<StoredTask>> {
        self.tasks.by_id.values()
    }

    pub fn task(&self, id: i64) -> Option<&Arc<StoredTask>> {
        self.tasks.by_id.get(id)
    }

    pub fn find(&self, key: &TaskKey) -> Option<&StoredTask> {
        self.task(*self.tasks.by_key.get(key)?).map(Arc::as_ref)
    }

    /// Oldest first.
    pub fn verdicts(&self, task: i64) -> &[NewVerdict] {
        self.verdicts.by_task.get(task).map_or(&[], Vec::as_slice)
    }
}
