//! Builds the [`Index`]: resolves every task once, and puts them in working order.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use portbot_model::api::{TaskKind, TaskState};

use super::index::{Index, IndexEntry, PortIndex, SortKey};
use super::{ResolvedTask, Snapshot};

impl Index {
    fn new(snapshot: &Snapshot<'_>) -> Self {
        let mut ports: HashMap<String, PortIndex> =
            snapshot.project.config.ports.keys().map(|port| (port.clone(), PortIndex::default())).collect();
        let (mut all, mut by_commit) = (Vec::new(), foldhash::HashMap::<_, Vec<i64>>::default());
        for numbered in snapshot.table.tasks().filter(|task| snapshot.knows(task.row.key.kind)) {
            let task = snapshot.judge(numbered);
            if task.is_before_baseline && snapshot.table.verdicts(task.id).is_empty() {
                continue;
            }
            let listed = IndexEntry {
                place: place(snapshot, &task),
                state: task.state(),
                title: snapshot.title(&task).into(),
                task: numbered.clone(),
            };
            match ports.get_mut(&task.key.scope).filter(|_| task.key.kind == TaskKind::Port) {
                Some(port) if listed.state.is_open() => port.open.push(listed.clone()),
                Some(port) if listed.state == TaskState::Done => port.done.push(listed.clone()),
                _ => {}
            }
            for &commit in task.commit.iter().chain(task.closed_by().iter().filter(|sha| Some(**sha) != task.commit)) {
                by_commit.entry(commit).or_default().push(task.id);
            }
            all.push(listed);
        }
        all.sort_unstable_by_key(|listed| listed.place);
        ports.values_mut().for_each(|port| port.open.sort_unstable_by_key(|listed| listed.place));
        let basis = (Arc::downgrade(&snapshot.history), snapshot.table.clone(), snapshot.facts.clone());
        Self { basis, all, ports, by_commit, blockers: Mutex::default() }
    }

    fn is_of(&self, snapshot: &Snapshot<'_>) -> bool {
        let (history, table, facts) = &self.basis;
        history.as_ptr() == Arc::as_ptr(&snapshot.history)
            && table.is_same_as(&snapshot.table)
            && facts.values().map(Arc::as_ptr).eq(snapshot.facts.values().map(Arc::as_ptr))
    }
}

fn place(snapshot: &Snapshot<'_>, task: &ResolvedTask<'_>) -> SortKey {
    let landing = task.commit.and_then(|sha| snapshot.history.ledger.commit(sha)).map_or(0, |commit| commit.landing);
    match task.state().is_open() {
        true => SortKey([snapshot.breaks(task).is_empty().into(), landing.into(), task.id]),
        false => SortKey([2, -i64::from(landing), -task.id]),
    }
}

impl Snapshot<'_> {
    /// The tasks whose facts are known, but for those that the baseline hides.
    pub fn index(&self) -> Arc<Index> {
        let cache = || self.cache.index.lock();
        let cached = cache().clone().filter(|index| index.is_of(self));
        cached.unwrap_or_else(|| {
            let index = Arc::new(Index::new(self));
            *cache() = Some(index.clone());
            index
        })
    }

    pub fn listed(&self, listed: &IndexEntry) -> Option<ResolvedTask<'_>> {
        self.task(listed.task.row.id).ok()
    }
}
