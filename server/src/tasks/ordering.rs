//! Builds the [`Index`], or brings it up to date: resolves each task once, and gives it its place in working order.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use portbot_model::Confidence;

use super::index::Index;
use super::listing::{Facet, IndexEntry, Listing, SortKey};
use super::table::StoredTask;
use super::{ResolvedTask, Snapshot};

/// Once more tasks than this have changed, all are listed anew.
const MAX_CHANGED: usize = 200;

impl Index {
    fn is_of(&self, snapshot: &Snapshot<'_>) -> bool {
        let (history, table, facts) = &self.basis;
        history.as_ptr() == Arc::as_ptr(&snapshot.history)
            && table.is_same_as(&snapshot.table)
            && facts.values().map(Arc::as_ptr).eq(snapshot.facts.values().map(Arc::as_ptr))
    }

    /// The tasks that `snapshot` may resolve otherwise than the shared listing has them. `None` if that may be any.
    fn changed_in(&self, snapshot: &Snapshot<'_>) -> Option<BTreeSet<i64>> {
        let (history, table, facts) = &self.basis;
        if history.as_ptr() != Arc::as_ptr(&snapshot.history) || !facts.keys().eq(snapshot.facts.keys()) {
            return None;
        }
        let mut changed = &self.changed | &table.differences(&snapshot.table);
        for (old, new) in facts.values().zip(snapshot.facts.values()).filter(|(old, new)| !Arc::ptr_eq(old, new)) {
            changed.extend(old.differences(new).filter_map(|key| Some(snapshot.table.find(key)?.row.id)));
        }
        (changed.len() <= MAX_CHANGED).then_some(changed)
    }
}

impl Snapshot<'_> {
    /// The tasks whose facts are known, but for those that the baseline hides.
    pub fn index(&self) -> Arc<Index> {
        let cached = self.cache.index.lock().clone();
        if let Some(index) = cached.as_ref().filter(|index| index.is_of(self)) {
            return index.clone();
        }
        let (shared, changed) = cached
            .and_then(|index| Some((index.shared.clone(), index.changed_in(self)?)))
            .unwrap_or_else(|| (Arc::new(self.listing(self.table.tasks())), BTreeSet::new()));
        let recent = self.listing(changed.iter().filter_map(|id| self.table.task(*id)));
        let basis = (Arc::downgrade(&self.history), self.table.clone(), self.facts.clone());
        let index = Arc::new(Index { basis, shared, changed, recent, ports: OnceLock::new() });
        *self.cache.index.lock() = Some(index.clone());
        index
    }

    fn listing<'t>(&self, tasks: impl Iterator<Item = &'t Arc<StoredTask>>) -> Listing {
        let entries = tasks.filter(|task| self.knows(task.row.key.kind)).filter_map(|numbered| {
            let task = self.judge(numbered);
            (!task.is_before_baseline || !self.table.verdicts(task.id).is_empty()).then(|| IndexEntry {
                place: self.place(&task),
                state: task.state(),
                title: self.title(&task).into(),
                task: numbered.clone(),
                facets: self.facets(&task),
            })
        });
        Listing::new(entries, self.project.config.ports.keys())
    }

    fn place(&self, task: &ResolvedTask<'_>) -> SortKey {
        let landing = task.commit.and_then(|sha| self.history.ledger.commit(sha)).map_or(0, |commit| commit.landing);
        match task.state().is_open() {
            true => SortKey([self.breaks(task).is_empty().into(), landing.into(), task.id]),
            false => SortKey([2, -i64::from(landing), -task.id]),
        }
    }

    fn facets(&self, task: &ResolvedTask<'_>) -> Box<[Facet]> {
        let levels = Confidence::ALL.iter().copied().filter(|level| task.is_as_sure_as(Some(*level)));
        (self.ports_of(task).map(|port| Facet::Port(port.to_owned())))
            .chain(task.targets().iter().cloned().map(Facet::Target))
            .chain(task.status.assignee.map(|name| Facet::Assignee(name.to_owned())))
            .chain(levels.map(Facet::AsSureAs))
            .chain(task.commit.map(Facet::Commit))
            .chain(task.closed_by().iter().copied().map(Facet::ClosedBy))
            .collect()
    }

    pub fn listed(&self, listed: &IndexEntry) -> Option<ResolvedTask<'_>> {
        self.task(listed.id()).ok()
    }
}
