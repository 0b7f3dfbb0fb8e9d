//! Every task, resolved once and sorted, so that a request reads only the tasks on its page.
//!
//! A verdict changes few tasks. So the index is a large listing that its successors share, and a small one of the tasks
//! that have changed since.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock, Weak};

use portbot_ledger::Ledger;
use portbot_model::api::{BacklogPoint, TaskState};
use portbot_model::{Millis, Sha};

use super::facts::FactsByKind;
use super::listing::{Facet, IndexEntry, Listing, Selection};
use super::table::TaskTable;
use crate::base::SearchQuery;
use crate::history::History;

/// The port tasks of one port.
#[derive(Default)]
pub struct PortIndex {
    /// In working order.
    pub open: Vec<Arc<IndexEntry>>,
    /// By number.
    pub done: Vec<Arc<IndexEntry>>,
    pub backlog: OnceLock<Vec<BacklogPoint>>,
    pub oldest_debt: OnceLock<Option<Sha>>,
    pub median_wait: OnceLock<Option<Millis>>,
}

pub struct Index {
    /// The inputs that it was built from, to tell when it is out of date. Weak, so that an old history can be freed.
    pub(super) basis: (Weak<History>, TaskTable, FactsByKind),
    pub(super) shared: Arc<Listing>,
    /// The tasks that are out of date in `shared`. They are in `recent`, unless they are no longer listed.
    pub(super) changed: BTreeSet<i64>,
    pub(super) recent: Listing,
    pub(super) ports: OnceLock<HashMap<String, PortIndex>>,
}

impl Index {
    /// Asks both listings. `order` must give the order of their answers.
    fn merged<'a, I: Iterator<Item = &'a Arc<IndexEntry>>, K: Ord>(
        &'a self,
        ask: impl Fn(&'a Listing) -> I,
        order: fn(&IndexEntry) -> K,
    ) -> impl Iterator<Item = &'a Arc<IndexEntry>> {
        let mut shared = ask(&self.shared).filter(|listed| !self.changed.contains(&listed.id())).peekable();
        let mut recent = ask(&self.recent).peekable();
        std::iter::from_fn(move || {
            let is_first = |listed: &&Arc<IndexEntry>| shared.peek().is_none_or(|other| order(listed) < order(other));
            recent.next_if(is_first).or_else(|| shared.next())
        })
    }

    /// In working order.
    pub fn all(&self) -> impl Iterator<Item = &Arc<IndexEntry>> {
        self.merged(|listing| listing.all().iter(), |listed| listed.place)
    }

    /// In working order.
    pub(super) fn select<'a>(&'a self, selection: &'a Selection) -> impl Iterator<Item = &'a Arc<IndexEntry>> {
        self.merged(|listing| listing.select(selection), |listed| listed.place)
    }

    /// The open tasks with these words in their titles, the highest number first.
    pub fn search<'a>(&'a self, words: &'a SearchQuery) -> impl Iterator<Item = &'a Arc<IndexEntry>> {
        self.merged(|listing| listing.search(words), |listed| Reverse(listed.id()))
    }

    /// `None` if the port is not configured.
    pub fn port(&self, name: &str) -> Option<&PortIndex> {
        let ports = self.ports.get_or_init(|| {
            let mut ports: HashMap<_, _> = self.shared.ports().map(|it| (it.clone(), PortIndex::default())).collect();
            for listed in self.all() {
                match listed.port().and_then(|port| ports.get_mut(port)) {
                    Some(port) if listed.state.is_open() => port.open.push(listed.clone()),
                    Some(port) if listed.state == TaskState::Done => port.done.push(listed.clone()),
                    _ => {}
                }
            }
            ports.values_mut().for_each(|port| port.done.sort_unstable_by_key(|listed| listed.id()));
            ports
        });
        ports.get(name)
    }

    /// The tasks that a commit is about or closed.
    pub fn touched_by(&self, commit: Sha) -> BTreeSet<i64> {
        let having = |facet: Facet| self.merged(move |listing| listing.having(facet.clone()), |listed| listed.place);
        having(Facet::Commit(commit)).chain(having(Facet::ClosedBy(commit))).map(|listed| listed.id()).collect()
    }

    /// The oldest `limit` of the open tasks that block a port's task for `origin`, and that count.
    pub(super) fn blockers(
        &self,
        ledger: &Ledger,
        (port, origin): (&str, Sha),
        limit: usize,
        counts: impl Fn(i64) -> bool,
    ) -> Vec<i64> {
        let debts = Vec::from_iter([&*self.shared, &self.recent].into_iter().filter_map(|it| it.debts(ledger, port)));
        let is_open = |id| !self.changed.contains(&id) || self.recent.open().iter().any(|listed| listed.id() == id);
        ledger.blocked_by(port, origin, &debts).oldest(limit, |id| is_open(id) && counts(id))
    }
}
