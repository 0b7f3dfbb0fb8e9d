//! Tasks as people read them: one in full, or a filtered list in working order.

use portbot_model::api::*;
use portbot_store::TaskKey;

use super::Tasks;
use super::index::{IndexEntry, SortKey};
use super::snapshot::was_ever_owed;
use crate::base::{Result, SearchQuery, cursor, page};

impl Tasks {
    pub async fn list(&self, filter: &TaskFilter, paging: &Paging) -> Result<Page<Task>> {
        filter.port.as_deref().map(|port| self.project.port(port)).transpose()?;
        self.project.check_target(filter.target.as_deref())?;
        let snapshot = self.snapshot().await?;
        let commit = match &filter.commit {
            Some(text) => Some(self.repository.find_commit(text).await?.hash),
            None => None,
        };
        // This rules out most tasks by their keys, before they are resolved.
        let may_be_in_scope = |key: &TaskKey| {
            let is_of_port = filter.target.is_none() && filter.port.as_ref().is_none_or(|port| *port == key.scope);
            filter.kind.is_none_or(|kind| kind == key.kind) && (key.kind != TaskKind::Port || is_of_port)
        };
        let after = cursor::<SortKey>(paging)?;
        let words = SearchQuery::new(&filter.q);
        let index = snapshot.index();
        let state = filter.state.unwrap_or(StateFilter::Open);
        let admits_closed =
            [TaskState::Done, TaskState::Waived, TaskState::Moot].into_iter().any(|closed| state.admits(closed));
        let listed = if admits_closed { &index.all } else { index.open() };
        let is_of_commit = |it: &&IndexEntry| commit.is_none_or(|sha| index.touched_by(sha).contains(&it.task.row.id));
        let tasks = (listed[listed.partition_point(|it| Some(it.place) <= after)..].iter())
            .filter(|it| {
                state.admits(it.state)
                    && is_of_commit(it)
                    && may_be_in_scope(&it.task.row.key)
                    && words.matches(&it.title)
            })
            .filter_map(|it| Some((it.place, snapshot.listed(it)?)))
            .filter(|(_, task)| filter.target.as_ref().is_none_or(|target| task.targets().contains(target)))
            .filter(|(_, task)| filter.port.as_ref().is_none_or(|port| snapshot.ports_of(task).any(|own| own == port)))
            .filter(|(_, task)| task.is_as_sure_as(filter.confidence))
            .filter(|(_, task)| commit.is_none() || task.commit == commit)
            .filter(|(_, task)| filter.assignee.is_none() || task.status.assignee == filter.assignee.as_deref());
        let Page { items, next } = page(tasks, paging, |(place, _)| *place);
        Ok(Page { items: items.iter().map(|(_, task)| snapshot.describe(task)).collect(), next })
    }

    /// The commits that the ledger gave no task for `port`, newest first.
    pub async fn dismissed(&self, port: &str, filter: &DismissedFilter, paging: &Paging) -> Result<Page<Dismissed>> {
        self.project.port(port)?;
        let snapshot = self.snapshot().await?;
        let history = &snapshot.history;
        let words = SearchQuery::new(&filter.q);
        let before = cursor::<usize>(paging)?.unwrap_or(usize::MAX);
        let entries = Vec::from_iter(history.ledger.entries(port).enumerate().take(before));
        let dismissed = (entries.into_iter().rev())
            .filter(|(_, entry)| !was_ever_owed(entry))
            .filter(|(_, entry)| {
                snapshot.port_task(port, entry.origin).is_none_or(|task| task.state() == TaskState::Moot)
            })
            .filter_map(|(at, entry)| {
                Some((at, Dismissed { commit: history.info(entry.origin)?, reason: entry.reason.clone() }))
            })
            .filter(|(_, it)| words.matches(&format!("{} {}", it.commit.title, it.reason)));
        let Page { items, next } = page(dismissed, paging, |(at, _)| *at);
        Ok(Page { items: items.into_iter().map(|(_, dismissed)| dismissed).collect(), next })
    }

    pub async fn detail(&self, id: i64) -> Result<TaskDetail> {
        let snapshot = self.snapshot().await?;
        let task = snapshot.task(id)?;
        let owed = task.entry.into_iter().flat_map(|entry| &entry.files);
        let peers =
            task.key.origin().into_iter().flat_map(|origin| snapshot.tasks_of(origin)).filter(|peer| peer.id != id);
        Ok(TaskDetail {
            task: snapshot.describe(&task),
            files: owed.map(|file| OwedFile { sibling: file.sibling.clone(), path: file.path.clone() }).collect(),
            fixed_by: task.entry.map_or_else(Vec::new, |entry| snapshot.history.infos(&entry.fixed_by)),
            chain: task.entry.map_or_else(Vec::new, |entry| snapshot.history.infos(&entry.chain)),
            peers: peers.map(|peer| snapshot.describe(&peer)).collect(),
            push_note: self.store.read().await?.draft(id).await?.map(|draft| draft.push_note).unwrap_or_default(),
            timeline: snapshot.timeline(&task),
        })
    }
}
