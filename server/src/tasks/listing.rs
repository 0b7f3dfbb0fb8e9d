//! Tasks in working order, with the lookups that find a filter's matches without reading the others.
//!
//! Each lookup is built when it is first needed.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use portbot_ledger::{Ledger, OpenDebts};
use portbot_model::api::{StateFilter, TaskKind, TaskState};
use portbot_model::{Confidence, Sha};

use super::table::StoredTask;
use crate::base::{SearchQuery, Titles};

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

/// One thing that a filter can ask of a task.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Facet {
    State(TaskState),
    Kind(TaskKind),
    Port(String),
    Target(String),
    Assignee(String),
    AsSureAs(Confidence),
    /// The task is about it.
    Commit(Sha),
    ClosedBy(Sha),
}

pub struct IndexEntry {
    pub place: SortKey,
    pub state: TaskState,
    pub title: Box<str>,
    pub task: Arc<StoredTask>,
    /// All but its state and its kind.
    pub(super) facets: Box<[Facet]>,
}

impl IndexEntry {
    pub fn id(&self) -> i64 {
        self.task.row.id
    }

    /// `None` unless it is a port task.
    pub fn port(&self) -> Option<&str> {
        let key = &self.task.row.key;
        (key.kind == TaskKind::Port).then_some(&key.scope)
    }
}

pub struct Selection {
    pub state: StateFilter,
    /// A task must have them all.
    pub facets: Vec<Facet>,
    pub words: SearchQuery,
    pub after: Option<SortKey>,
}

pub struct Listing {
    /// Sorted by [`SortKey`], so the open ones come first. The lookups hold indexes into it.
    entries: Vec<Arc<IndexEntry>>,
    by_facet: OnceLock<foldhash::HashMap<Facet, Vec<usize>>>,
    titles: OnceLock<Titles>,
    newest_open: OnceLock<(Vec<usize>, Titles)>,
    /// By port.
    debts: HashMap<String, OnceLock<OpenDebts<i64>>>,
}

impl Listing {
    pub fn new<'a>(entries: impl Iterator<Item = IndexEntry>, ports: impl Iterator<Item = &'a String>) -> Self {
        let mut entries = Vec::from_iter(entries.map(Arc::new));
        entries.sort_unstable_by_key(|listed| listed.place);
        let debts = ports.map(|port| (port.clone(), OnceLock::new())).collect();
        Self { entries, by_facet: OnceLock::new(), titles: OnceLock::new(), newest_open: OnceLock::new(), debts }
    }

    pub fn all(&self) -> &[Arc<IndexEntry>] {
        &self.entries
    }

    pub fn open(&self) -> &[Arc<IndexEntry>] {
        &self.entries[..self.entries.partition_point(|listed| listed.state.is_open())]
    }

    pub fn ports(&self) -> impl Iterator<Item = &String> {
        self.debts.keys()
    }

    fn places_of(&self, facet: &Facet) -> &[usize] {
        let by_facet = self.by_facet.get_or_init(|| {
            let mut by_facet = foldhash::HashMap::<_, Vec<_>>::default();
            for (place, listed) in self.entries.iter().enumerate() {
                let own = [Facet::State(listed.state), Facet::Kind(listed.task.row.key.kind)];
                for facet in listed.facets.iter().cloned().chain(own) {
                    by_facet.entry(facet).or_default().push(place);
                }
            }
            by_facet
        });
        by_facet.get(facet).map_or(&[], Vec::as_slice)
    }

    pub fn having(&self, facet: Facet) -> impl Iterator<Item = &Arc<IndexEntry>> {
        self.places_of(&facet).iter().map(|place| &self.entries[*place])
    }

    /// In order.
    pub fn select<'a>(&'a self, selection: &'a Selection) -> impl Iterator<Item = &'a Arc<IndexEntry>> {
        let Selection { state, facets, words, after } = selection;
        let states = Vec::from_iter(TaskState::ALL.iter().copied().filter(|it| state.admits(*it)));
        let start = if states.iter().any(|state| state.is_open()) { 0 } else { self.open().len() };
        let end = if states.iter().all(|state| state.is_open()) { self.open().len() } else { self.entries.len() };
        let one_state = (states.len() == 1).then(|| Facet::State(states[0]));
        let lists = Vec::from_iter(facets.iter().chain(&one_state).map(|facet| self.places_of(facet)));
        let titles = || self.titles.get_or_init(|| Titles::new(self.entries.iter().map(|listed| &*listed.title)));
        let mut next = start.max(self.entries.partition_point(|listed| Some(listed.place) <= *after));
        std::iter::from_fn(move || {
            // Each condition skips ahead to the next task that meets it, until none has to.
            while next < end {
                let candidate = next;
                for list in &lists {
                    next = *list.get(list.partition_point(|place| *place < next))?;
                }
                if !words.is_empty() {
                    next = titles().find(words, next..end)?;
                }
                if next == candidate {
                    next += 1;
                    return Some(&self.entries[candidate]);
                }
            }
            None
        })
    }

    /// The open tasks with these words in their titles, the highest number first.
    pub fn search<'a>(&'a self, words: &'a SearchQuery) -> impl Iterator<Item = &'a Arc<IndexEntry>> {
        let (places, titles) = self.newest_open.get_or_init(|| {
            let mut places = Vec::from_iter(0..self.open().len());
            places.sort_by_key(|place| Reverse(self.entries[*place].id()));
            let titles = Titles::new(places.iter().map(|place| &*self.entries[*place].title));
            (places, titles)
        });
        titles.find_all(words).map(|found| &self.entries[places[found]])
    }

    /// A port's open tasks, by the code that they touch. `ledger` must be the one that they were resolved with.
    pub fn debts(&self, ledger: &Ledger, port: &str) -> Option<&OpenDebts<i64>> {
        Some(self.debts.get(port)?.get_or_init(|| {
            let own = self.open().iter().filter(|listed| listed.port() == Some(port));
            ledger.open_debts(port, own.filter_map(|listed| Some((listed.task.origin?, listed.id()))))
        }))
    }
}
