//! Every task judged once and put in order, so that a page costs what it shows and not what the project has.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use portbot_model::api::{BacklogPoint, TaskKind, TaskState};
use portbot_model::{Millis, Sha};

use super::board::Numbered;
use super::{Board, Judged, Snapshot, SubjectsByKind};
use crate::history::History;

/// A task's place in a list: those that break a target, the other open ones oldest first, the closed newest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place([i64; 3]);

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}_{}_{}", self.0[0], self.0[1], self.0[2])
    }
}

impl FromStr for Place {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let numbers: Option<Vec<i64>> = text.split('_').map(|number| number.parse().ok()).collect();
        numbers.and_then(|numbers| numbers.try_into().ok()).map(Self).ok_or(())
    }
}

#[derive(Clone)]
pub struct Listed {
    pub place: Place,
    pub state: TaskState,
    pub title: Arc<str>,
    pub task: Arc<Numbered>,
}

/// One port's port tasks.
#[derive(Default)]
pub struct PortIndex {
    /// In working order.
    pub open: Vec<Listed>,
    /// By number.
    pub done: Vec<Listed>,
    pub backlog: OnceLock<Vec<BacklogPoint>>,
    pub oldest_debt: OnceLock<Option<Sha>>,
    pub median_wait: OnceLock<Option<Millis>>,
}

pub struct Index {
    /// What it was made from. An old history must not be kept alive for it.
    basis: (Weak<History>, Board, SubjectsByKind),
    /// By place, and so the open ones first.
    pub all: Vec<Listed>,
    ports: HashMap<String, PortIndex>,
    /// The tasks that each commit is about or closed, by number.
    by_commit: foldhash::HashMap<Sha, Vec<i64>>,
    /// By task, for those that have been asked about.
    blockers: Mutex<HashMap<i64, Arc<[i64]>>>,
}

impl Index {
    fn new(snapshot: &Snapshot<'_>) -> Self {
        let mut ports: HashMap<String, PortIndex> =
            snapshot.project.config.ports.keys().map(|port| (port.clone(), PortIndex::default())).collect();
        let (mut all, mut by_commit) = (Vec::new(), foldhash::HashMap::<_, Vec<i64>>::default());
        for numbered in snapshot.board.tasks().filter(|task| snapshot.knows(task.row.key.kind)) {
            let task = snapshot.judge(numbered);
            if task.is_before_baseline && snapshot.board.verdicts(task.id).is_empty() {
                continue;
            }
            let listed = Listed {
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
        let basis = (Arc::downgrade(&snapshot.history), snapshot.board.clone(), snapshot.subjects.clone());
        Self { basis, all, ports, by_commit, blockers: Mutex::default() }
    }

    fn is_of(&self, snapshot: &Snapshot<'_>) -> bool {
        let (history, board, subjects) = &self.basis;
        history.as_ptr() == Arc::as_ptr(&snapshot.history)
            && board.is_same_as(&snapshot.board)
            && subjects.values().map(Arc::as_ptr).eq(snapshot.subjects.values().map(Arc::as_ptr))
    }

    pub fn open(&self) -> &[Listed] {
        &self.all[..self.all.partition_point(|listed| listed.state.is_open())]
    }

    /// `None` unless it is configured.
    pub fn port(&self, name: &str) -> Option<&PortIndex> {
        self.ports.get(name)
    }

    pub fn touched_by(&self, commit: Sha) -> &[i64] {
        self.by_commit.get(&commit).map_or(&[], Vec::as_slice)
    }

    pub fn blockers(&self, task: i64, find: impl FnOnce() -> Arc<[i64]>) -> Arc<[i64]> {
        let known = || self.blockers.lock().expect("not poisoned");
        let cached = known().get(&task).cloned();
        cached.unwrap_or_else(|| {
            let found = find();
            known().insert(task, found.clone());
            found
        })
    }
}

fn place(snapshot: &Snapshot<'_>, task: &Judged<'_>) -> Place {
    let landing = task.commit.and_then(|sha| snapshot.history.ledger.commit(sha)).map_or(0, |commit| commit.landing);
    match task.state().is_open() {
        true => Place([snapshot.breaks(task).is_empty().into(), landing.into(), task.id]),
        false => Place([2, -i64::from(landing), -task.id]),
    }
}

pub type IndexCache = Mutex<Option<Arc<Index>>>;

impl Snapshot<'_> {
    /// Of the tasks whose facts are known, less those that the baseline hides.
    pub fn index(&self) -> Arc<Index> {
        let cache = || self.project.task_index.lock().expect("not poisoned");
        let cached = cache().clone().filter(|index| index.is_of(self));
        cached.unwrap_or_else(|| {
            let index = Arc::new(Index::new(self));
            *cache() = Some(index.clone());
            index
        })
    }

    pub fn listed(&self, listed: &Listed) -> Option<Judged<'_>> {
        self.task(listed.task.row.id).ok()
    }
}
