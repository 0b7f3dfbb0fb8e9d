//! One port's entries, with what the fold must remember to close them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use portbot_model::LedgerState;

use super::files::{FileId, Role};
use super::imprint::Imprint;
use crate::entry::{Confidence, Entry, Step};
use crate::history::{Commit, Index};

/// What is owed in one file.
#[derive(Debug, Clone)]
pub(super) struct Part {
    pub sibling: FileId,
    pub role: Role,
    pub need: Need,
    pub imprint: Arc<Imprint>,
    /// The commit that made the change in the port, or made it needless.
    pub settled: Option<(Index, LedgerState)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Change,
    /// The origin put a stub where the change belongs.
    Finish,
    Create,
    Delete,
}

/// A kind of change. A port's record shows which kinds it takes, and which are the sibling's own business.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    /// Made in the same file of three ports or more.
    Wide,
    Narrow {
        ports: usize,
        /// Whether it takes out lines that the port has too.
        is_alike: bool,
    },
}

#[derive(Debug, Clone)]
pub(super) struct Debt {
    pub entry: Entry,
    /// One for each of the entry's files.
    pub parts: Vec<Part>,
    /// The digests of its title's words.
    pub subject: Vec<u32>,
    pub class: Option<Class>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Record {
    pub seen: usize,
    pub ported: usize,
}

/// Entries are shared between clones until one changes, which keeps a ledger cheap to clone.
#[derive(Debug, Clone, Default)]
pub(super) struct Book {
    pub debts: BTreeMap<Index, Arc<Debt>>,
    /// The entries that are open or were passed over, by the name in each part's role.
    waiting: BTreeSet<(u64, Index)>,
    pub records: BTreeMap<Class, Record>,
    /// The commit with which the port's files came, while it has any.
    pub since: Option<Index>,
}

impl Debt {
    pub fn is_open(&self) -> bool {
        self.entry.state == LedgerState::Open
    }

    /// Whether it was judged not to apply, and nothing has happened to it since.
    pub fn is_passed_over(&self) -> bool {
        !self.parts.is_empty() && self.entry.state == LedgerState::Moot && self.entry.history.len() == 1
    }
}

impl Book {
    /// The record of a class of changes, if it shows that the port keeps up and yet leaves these alone.
    pub fn habit_of_leaving(&self, class: Class) -> Option<Record> {
        let (wide, record) = (self.records.get(&Class::Wide)?, *self.records.get(&class)?);
        let keeps_up = wide.ported >= 20 && wide.ported * 3 >= wide.seen * 2;
        (keeps_up && record.seen >= 4 && record.ported * 4 < record.seen).then_some(record)
    }

    pub fn get(&self, origin: Index) -> Option<&Debt> {
        self.debts.get(&origin).map(Arc::as_ref)
    }

    pub fn get_mut(&mut self, origin: Index) -> Option<&mut Debt> {
        self.debts.get_mut(&origin).map(Arc::make_mut)
    }

    pub fn state(&self, origin: Index) -> Option<LedgerState> {
        self.get(origin).map(|debt| debt.entry.state)
    }

    /// The origins that still wait for a change to a file in `role`.
    pub fn waiting_on(&self, role: Role) -> impl Iterator<Item = Index> {
        self.waiting.range((role.name, 0)..=(role.name, Index::MAX)).map(|&(_, origin)| origin)
    }

    /// Adds an entry, which [`Self::set`] must give its first state.
    pub fn insert(&mut self, origin: Index, debt: Debt) {
        if let Some(class) = debt.class {
            self.records.entry(class).or_default().seen += 1;
        }
        self.debts.insert(origin, Arc::new(debt));
    }

    /// Records the state that commit `at` leaves an entry in.
    pub fn set(&mut self, origin: Index, at: &Commit, state: LedgerState, confidence: Confidence, reason: String) {
        let Some(debt) = self.debts.get_mut(&origin).map(Arc::make_mut) else { return };
        let entry = &mut debt.entry;
        let was_ported = entry.history.iter().any(|step| step.state == LedgerState::Ported);
        if let Some(class) = debt.class.filter(|_| state == LedgerState::Ported && !was_ported) {
            self.records.entry(class).or_default().ported += 1;
        }
        entry.history.pop_if(|step| step.commit == at.sha);
        if entry.history.last().is_none_or(|step| step.state != state) {
            entry.history.push(Step { commit: at.sha, state });
        }
        (entry.state, entry.confidence, entry.reason) = (state, confidence, reason);
        let waits = debt.is_open() || debt.is_passed_over();
        for key in debt.parts.iter().map(|part| (part.role.name, origin)) {
            _ = if waits { self.waiting.insert(key) } else { self.waiting.remove(&key) };
        }
    }
}

pub(super) fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
