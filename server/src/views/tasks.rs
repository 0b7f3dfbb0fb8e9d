//! Tasks as people read them: one in full, or a filtered list in working order.

use portbot_model::api::*;

use super::{Words, cursor, page};
use crate::project::Project;
use crate::store::TaskKey;
use crate::tasks::{Listed, Place, Snapshot};
use crate::{App, Error, Result};

pub async fn list(app: &App, project: &Project, filter: &TaskFilter, paging: &Paging) -> Result<Page<Task>> {
    filter.port.as_deref().map(|port| project.port(port)).transpose()?;
    project.check_target(filter.target.as_deref())?;
    let snapshot = Snapshot::read(app, project).await?;
    let commit = match &filter.commit {
        Some(text) => Some(snapshot.history.find(&app.store, project.name(), text).await?.hash),
        None => None,
    };
    let in_scope = |key: &TaskKey| {
        let (port, target) = match key.kind {
            TaskKind::Port => (Some(&key.scope), None),
            _ => {
                (project.targets.get(&key.scope).and_then(|target| target.plan.target.port.as_ref()), Some(&key.scope))
            }
        };
        filter.kind.is_none_or(|kind| kind == key.kind)
            && (filter.port.is_none() || filter.port.as_ref() == port)
            && (filter.target.is_none() || filter.target.as_ref() == target)
    };
    let (after, words) = (cursor::<Place>(paging)?, Words::new(&filter.q));
    let (index, state) = (snapshot.index(), filter.state.unwrap_or(StateFilter::Open));
    let admits_closed =
        [TaskState::Done, TaskState::Waived, TaskState::Moot].into_iter().any(|closed| state.admits(closed));
    let listed = if admits_closed { &index.all } else { index.open() };
    let is_of_commit = |it: &&Listed| commit.is_none_or(|sha| index.touched_by(sha).contains(&it.task.row.id));
    let tasks = (listed[listed.partition_point(|it| Some(it.place) <= after)..].iter())
        .filter(|it| {
            state.admits(it.state) && is_of_commit(it) && in_scope(&it.task.row.key) && words.are_in(&it.title)
        })
        .filter_map(|it| Some((it.place, snapshot.listed(it)?)))
        .filter(|(_, task)| commit.is_none() || task.commit == commit)
        .filter(|(_, task)| filter.assignee.is_none() || task.standing.assignee == filter.assignee.as_deref());
    let Page { items, next } = page(tasks, paging, |(place, _)| *place);
    Ok(Page { items: items.iter().map(|(_, task)| snapshot.describe(task)).collect(), next })
}

pub async fn project_of(app: &App, task: i64) -> Result<&Project> {
    let project = app.store.read().await?.project_of_task(task).await?;
    let unknown = || Error::not_found(format!("there is no task {task}; `portbot task list` shows them"));
    Ok(app.project(&project.ok_or_else(unknown)?)?)
}

pub async fn detail(app: &App, id: i64) -> Result<TaskDetail> {
    let snapshot = Snapshot::read(app, project_of(app, id).await?).await?;
    let task = snapshot.task(id)?;
    let owed = task.entry.into_iter().flat_map(|entry| &entry.files);
    let peers = task.key.origin().into_iter().flat_map(|origin| snapshot.tasks_of(origin)).filter(|peer| peer.id != id);
    Ok(TaskDetail {
        task: snapshot.describe(&task),
        files: owed.map(|file| OwedFile { sibling: file.sibling.clone(), path: file.path.clone() }).collect(),
        fixed_by: task.entry.map_or_else(Vec::new, |entry| snapshot.history.infos(&entry.fixed_by)),
        chain: task.entry.map_or_else(Vec::new, |entry| snapshot.history.infos(&entry.chain)),
        peers: peers.map(|peer| snapshot.describe(&peer)).collect(),
        push_note: app.store.read().await?.draft(id).await?.map(|draft| draft.push_note).unwrap_or_default(),
        timeline: snapshot.timeline(&task),
    })
}
