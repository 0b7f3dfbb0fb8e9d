//! Every task, resolved once and sorted, so that a request reads only the tasks on its page.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use portbot_model::api::{BacklogPoint, TaskState};
use portbot_model::{Millis, Sha};

use super::facts::FactsByKind;
use super::table::{StoredTask, TaskTable};
use crate::history::History;

/// Orders tasks: those that break a target, then the other open ones oldest first, then the closed ones newest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKey(pub(super) [i64; 3]);

impl std::fmt::Display for SortKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}_{}_{}", self.0[0], self.0[1], self.0[2])
    }
}

impl FromStr for SortKey {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let numbers: Option<Vec<i64>> = text.split('_').map(|number| number.parse().ok()).collect();
        numbers.and_then(|numbers| numbers.try_into().ok()).map(Self).ok_or(())
    }
}

#[derive(Clone)]
pub struct IndexEntry {
    pub place: SortKey,
    pub state: TaskState,
    pub title: Arc<str>,
    pub task: Arc<StoredTask>,
}

/// The port tasks of one port.
#[derive(Default)]
pub struct PortIndex {
    /// In working order.
    pub open: Vec<IndexEntry>,
    /// By number.
    pub done: Vec<IndexEntry>,
    pub backlog: OnceLock<Vec<BacklogPoint>>,
    pub oldest_debt: OnceLock<Option<Sha>>,
    pub median_wait: OnceLock<Option<Millis>>,
}

pub struct Index {
    /// The inputs that it was built from, to tell when it is out of date. Weak, so that an old history can be freed.
    pub(super) basis: (Weak<History>, TaskTable, FactsByKind),
    /// Sorted by [`SortKey`], so the open ones come first.
    pub all: Vec<IndexEntry>,
    pub(super) ports: HashMap<String, PortIndex>,
    /// The tasks that each commit is about or closed, by number.
    pub(super) by_commit: foldhash::HashMap<Sha, Vec<i64>>,
    /// By task, for those that have been asked about.
    pub(super) blockers: Mutex<HashMap<i64, Arc<[i64]>>>,
}

impl Index {
    pub fn open(&self) -> &[IndexEntry] {
        &self.all[..self.all.partition_point(|listed| listed.state.is_open())]
    }

    /// `None` if the port is not configured.
    pub fn port(&self, name: &str) -> Option<&PortIndex> {
        self.ports.get(name)
    }

    pub fn touched_by(&self, commit: Sha) -> &[i64] {
        self.by_commit.get(&commit).map_or(&[], Vec::as_slice)
    }

    pub fn blockers(&self, task: i64, find: impl FnOnce() -> Arc<[i64]>) -> Arc<[i64]> {
        let known = || self.blockers.lock();
        let cached = known().get(&task).cloned();
        cached.unwrap_or_else(|| {
            let found = find();
            known().insert(task, found.clone());
            found
        })
    }
}
