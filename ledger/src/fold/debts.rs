//! One port's entries, with the details that the rules need in order to close them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use portbot_model::LedgerState;

use super::files::{FileId, PathKey};
use super::fingerprint::Fingerprint;
use crate::commits::{Commit, CommitIndex};
use crate::entry::{Confidence, Entry, Step};
use crate::thresholds;

/// The part of a debt that concerns one file.
#[derive(Debug, Clone)]
pub(super) struct DebtPart {
    pub sibling: FileId,
    pub path_key: PathKey,
    pub need: Need,
    pub fingerprint: Arc<Fingerprint>,
    /// The commit that resolved this part: `Ported` if it made the change, `Moot` if it made the change unnecessary.
    pub resolved: Option<(CommitIndex, LedgerState)>,
}

/// What the port must do to the file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Change,
    /// The origin put a stub in the port's file, and it must be replaced with real code.
    ReplaceStub,
    Create,
    Delete,
}

/// A class of changes. How often a port has ported a class predicts whether it needs the next change of that class.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ChangeClass {
    /// It changed the same file in many ports.
    Wide,
    Narrow {
        ports: usize,
        /// Whether it removes lines that the port has too.
        lines_match: bool,
    },
}

#[derive(Debug, Clone)]
pub(super) struct Debt {
    pub entry: Entry,
    /// One for each of the entry's files.
    pub parts: Vec<DebtPart>,
    /// The keywords of the origin's title.
    pub keywords: Vec<u32>,
    pub class: Option<ChangeClass>,
}

/// How many changes of one class a port has been owed, and how many of those it ported.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct PortRate {
    pub seen: usize,
    pub ported: usize,
}

/// One port's debts. Clones share each debt until it changes, which keeps a ledger cheap to clone.
#[derive(Debug, Clone, Default)]
pub(super) struct PortDebts {
    pub by_origin: BTreeMap<CommitIndex, Arc<Debt>>,
    /// The origins of the open and presumed-moot entries, indexed by the name of each file that they concern.
    waiting: BTreeSet<(u64, CommitIndex)>,
    pub port_rates: BTreeMap<ChangeClass, PortRate>,
    /// The commit that added the port's first file. `None` while the port has no files.
    pub since: Option<CommitIndex>,
}

impl Debt {
    pub fn is_open(&self) -> bool {
        self.entry.state == LedgerState::Open
    }

    /// Whether the entry was created as moot and is still in that first state. Later evidence may open or close it.
    pub fn is_presumed_moot(&self) -> bool {
        !self.parts.is_empty() && self.entry.state == LedgerState::Moot && self.entry.history.len() == 1
    }
}

impl PortDebts {
    /// The port's rate for `class`, if the port is maintained and yet usually skips such changes.
    pub fn rate_if_usually_skipped(&self, class: ChangeClass) -> Option<PortRate> {
        let wide = self.port_rates.get(&ChangeClass::Wide)?;
        let rate = *self.port_rates.get(&class)?;
        let is_maintained = wide.ported >= thresholds::MAINTAINED_PORTED
            && thresholds::MAINTAINED_SHARE.is_reached(wide.ported, wide.seen);
        let is_skipped = rate.seen >= thresholds::SKIPPED_CLASS_SEEN
            && !thresholds::SKIPPED_CLASS_SHARE.is_reached(rate.ported, rate.seen);
        (is_maintained && is_skipped).then_some(rate)
    }

    pub fn get(&self, origin: CommitIndex) -> Option<&Debt> {
        self.by_origin.get(&origin).map(Arc::as_ref)
    }

    pub fn get_mut(&mut self, origin: CommitIndex) -> Option<&mut Debt> {
        self.by_origin.get_mut(&origin).map(Arc::make_mut)
    }

    pub fn state(&self, origin: CommitIndex) -> Option<LedgerState> {
        self.get(origin).map(|debt| debt.entry.state)
    }

    /// The origins of the open and presumed-moot entries that concern a file with this name.
    pub fn waiting_on(&self, path_key: PathKey) -> impl Iterator<Item = CommitIndex> {
        self.waiting.range((path_key.name, 0)..=(path_key.name, CommitIndex::MAX)).map(|&(_, origin)| origin)
    }

    /// Adds an entry. The caller must then call [`Self::set_state`].
    pub fn insert(&mut self, origin: CommitIndex, debt: Debt) {
        if let Some(class) = debt.class {
            self.port_rates.entry(class).or_default().seen += 1;
        }
        self.by_origin.insert(origin, Arc::new(debt));
    }

    /// Changes an entry's state, and records `at` as the commit that caused the change.
    pub fn set_state(
        &mut self,
        origin: CommitIndex,
        at: &Commit,
        state: LedgerState,
        confidence: Confidence,
        reason: String,
    ) {
        let Some(debt) = self.by_origin.get_mut(&origin).map(Arc::make_mut) else { return };
        let entry = &mut debt.entry;
        let was_ported = entry.history.iter().any(|step| step.state == LedgerState::Ported);
        if let Some(class) = debt.class.filter(|_| state == LedgerState::Ported && !was_ported) {
            self.port_rates.entry(class).or_default().ported += 1;
        }
        entry.history.pop_if(|step| step.commit == at.sha);
        if entry.history.last().is_none_or(|step| step.state != state) {
            entry.history.push(Step { commit: at.sha, state });
        }
        entry.state = state;
        entry.confidence = confidence;
        entry.reason = reason;
        let waits = debt.is_open() || debt.is_presumed_moot();
        for key in debt.parts.iter().map(|part| (part.path_key.name, origin)) {
            _ = if waits { self.waiting.insert(key) } else { self.waiting.remove(&key) };
        }
    }
}

pub(super) fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
