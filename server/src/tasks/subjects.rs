//! The facts behind the tasks that come from test results. Like the ledger, they are derived, and only cached.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use portbot_model::Sha;
use portbot_model::api::TaskKind;

use super::catch_up::announce_changes;
use super::{Derived, Snapshot};
use crate::project::Project;
use crate::store::TaskKey;
use crate::{App, Result, now};

/// What the results say about one regression or disabled test.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subject {
    pub derived: Derived,
    pub title: String,
    /// Why it is in that state, in a sentence.
    pub reason: String,
    /// The culprit, or the commit that disabled the test.
    pub commit: Option<Sha>,
    pub closed_by: Vec<Sha>,
}

/// All that one kind of task is derived from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Subjects {
    /// A task whose key is not here is moot, unless a person has taken it up.
    pub by_task: HashMap<TaskKey, Subject>,
    /// For a port task, the targets that are broken for want of it.
    pub breaks: HashMap<TaskKey, Vec<String>>,
}

/// A kind is absent until it has been worked out once, and its tasks are not shown until then.
pub type SubjectsByKind = BTreeMap<TaskKind, Arc<Subjects>>;

/// Replaces a kind's subjects: gives the new ones task numbers, and tells of the tasks that changed.
pub async fn publish(app: &App, project: &Project, kind: TaskKind, subjects: Subjects) -> Result<()> {
    let is_same = project.subjects().get(&kind).is_some_and(|before| **before == subjects);
    let (subjects, leads) = (Arc::new(subjects), app.duties.leads(project.name()));
    if is_same && (project.is_announced(kind) || !leads) {
        return Ok(());
    }
    // Servers take in results at their own pace, so two that both told of them would contradict each other.
    project.set_announced(kind, false);
    if !leads {
        project.replace_subjects(kind, Some(subjects));
        return Ok(());
    }
    let (mut snapshot, mut db) = Snapshot::lock(app, project).await?;
    snapshot.subjects.insert(kind, subjects.clone());
    let mut new: Vec<TaskKey> =
        subjects.by_task.keys().filter(|key| snapshot.board.find(key).is_none()).cloned().collect();
    new.sort_by(|a, b| (&a.scope, &a.key).cmp(&(&b.scope, &b.key)));
    db.add_tasks(project.name(), new, now()).await?;
    snapshot.refresh(&mut db).await?;
    announce_changes(&snapshot, &mut db, Some(kind)).await?;
    // Before the commit, so that whoever hears of a change finds it.
    let before = project.replace_subjects(kind, Some(subjects));
    db.commit().await.inspect_err(|_| drop(project.replace_subjects(kind, before)))?;
    project.set_announced(kind, true);
    Ok(())
}
