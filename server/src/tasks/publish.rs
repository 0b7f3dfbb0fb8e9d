//! Takes in the facts that `regressions` and `disabled` derive.

use std::sync::Arc;

use portbot_model::api::TaskKind;
use portbot_store::TaskKey;

use super::reconcile::announce_changes;
use super::{Fact, Facts, Tasks};
use crate::base::Result;

impl Tasks {
    /// Numbers a task that a person needs before it has been derived. `fact` stands for it until it is.
    pub async fn open(&self, key: &TaskKey, fact: Fact) -> Result<i64> {
        let (mut snapshot, mut db) = self.lock().await?;
        if snapshot.table.find(key).is_none() {
            db.add_tasks(self.project.name(), vec![key.clone()], self.clock.now()).await?;
            snapshot.refresh(&mut db).await?;
        }
        let mut facts = snapshot.facts.get(&key.kind).map(|facts| Facts::clone(facts)).unwrap_or_default();
        facts.by_task.insert(key.clone(), fact);
        self.cache.replace_facts(key.kind, Some(Arc::new(facts)));
        db.commit().await?;
        Ok(snapshot.table.find(key).expect("just numbered").row.id)
    }

    /// Replaces the facts of one kind of task, creates tasks for the new ones, and announces the tasks that changed.
    pub async fn publish(&self, kind: TaskKind, facts: Facts) -> Result<()> {
        let is_same = self.cache.facts().get(&kind).is_some_and(|before| **before == facts);
        let facts = Arc::new(facts);
        let leads = self.leader.leads(self.project.name()) && !self.repository.is_outdated();
        if is_same && (!self.cache.unannounced.lock().contains(&kind) || !leads) {
            return Ok(());
        }
        // Only the leader announces. Servers read results at their own pace, so two would contradict each other.
        self.cache.unannounced.lock().insert(kind);
        if !leads {
            self.cache.replace_facts(kind, Some(facts));
            return Ok(());
        }
        let (mut snapshot, mut db) = self.lock().await?;
        snapshot.facts.insert(kind, facts.clone());
        let mut new: Vec<TaskKey> =
            facts.by_task.keys().filter(|key| snapshot.table.find(key).is_none()).cloned().collect();
        new.sort_by(|a, b| (&a.scope, &a.key).cmp(&(&b.scope, &b.key)));
        db.add_tasks(self.project.name(), new, self.clock.now()).await?;
        snapshot.refresh(&mut db).await?;
        announce_changes(&snapshot, &mut db, Some(kind)).await?;
        // Set before the transaction commits, so that whoever gets the event sees the new facts.
        let before = self.cache.replace_facts(kind, Some(facts));
        db.commit().await.inspect_err(|_| drop(self.cache.replace_facts(kind, before)))?;
        self.cache.unannounced.lock().remove(&kind);
        Ok(())
    }
}
