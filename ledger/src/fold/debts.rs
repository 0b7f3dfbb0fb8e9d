//! One port's entries, with the details that the rules need in order to close them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use portbot_git::BlobId;
use portbot_model::{LedgerState, Sha};
use serde::{Deserialize, Serialize};

use super::awaited::Awaited;
use super::files::{File, FileId, PathKey};
use super::fingerprint::Fingerprint;
use super::symbols::Symbol;
use crate::commits::{Commit, CommitIndex};
use crate::entry::{Confidence, Entry, Step};
use crate::thresholds::{HABIT_SHARE, MIN_CITED_ORIGINS, MIN_HABIT_CHANGES, SKIPPED_SHARE};

/// The part of a debt that concerns one file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct DebtPart {
    pub sibling: FileId,
    /// The content of the sibling's file before the change.
    pub before: Option<BlobId>,
    pub path_key: PathKey,
    /// The names of the port's files that need it. Usually that is just the name in `path_key`.
    pub own_names: Vec<u64>,
    pub need: Need,
    pub fingerprint: Arc<Fingerprint>,
    /// The commit that resolved this part: `Ported` if it made the change, `Moot` if it made the change unnecessary.
    pub resolved: Option<(CommitIndex, LedgerState)>,
}

/// What the port must do to the file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Need {
    Change,
    /// The origin put a stub in the port's file, and it must be replaced with real code.
    ReplaceStub,
    Create,
    Delete,
}

/// The best evidence that a port needs a change, from none to certain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Evidence {
    None,
    /// The sibling's change uses symbols that are new to a shared file, though not to the port.
    SharedCode,
    /// The same file changed in several backends.
    SameFile,
    /// The change could be made in the port as it stands.
    Applies,
    /// It changes a function that is still a stub in the port.
    StubbedFunction,
    /// It adds a case to a function that the port has too.
    NewCase,
    /// The same function changed in several backends, and the port has it too.
    SameFunction,
    /// The same symbols came to, or left, both shared code and the sibling.
    SharedSymbols,
    /// The same symbols came to several backends.
    SpreadSymbols,
    /// It reverts a change that the port has.
    UndoesPort,
    /// It left a stub in the port.
    Stub,
}

/// The changes of one class are expected to fare alike with a port.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Class {
    pub evidence: Evidence,
    /// Whether the title names other ports, and not this one.
    pub is_for_others: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Debt {
    pub entry: Entry,
    /// One for each of the entry's files.
    pub parts: Vec<DebtPart>,
    /// The keywords of the origin's title.
    pub keywords: Vec<u32>,
    /// `None` if the port could not have taken the change, so that it says nothing of the port's habits.
    pub class: Option<Class>,
    pub awaited: Awaited,
    /// The port's functions that the origin changed in several siblings.
    pub wide_functions: Vec<Symbol>,
    /// Whether the port has the change, or a standing rule excuses it. No later evidence opens such an entry.
    pub is_settled: bool,
    /// Whether the port had none of the files, functions or lines that the origin changed.
    pub lacks_code: bool,
}

impl DebtPart {
    /// Whether `file`, one of the port's, is where this part is owed.
    pub fn is_owed_in(&self, file: &File) -> bool {
        self.path_key.name == file.path_key.name || self.own_names.contains(&file.path_key.name)
    }
}

/// How many changes of one class a port has been owed, and how many of those it ported.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct PortRate {
    pub seen: usize,
    pub ported: usize,
}

/// One port's debts. Clones share each debt until it changes, which keeps a ledger cheap to clone.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct PortDebts {
    pub by_origin: BTreeMap<CommitIndex, Arc<Debt>>,
    /// The origins of the open and presumed-moot entries, by each file name and symbol that they wait for.
    waiting: BTreeSet<(u64, CommitIndex)>,
    port_rates: BTreeMap<Class, PortRate>,
    /// How many origins the port has said that it ports.
    pub cited: usize,
    /// The latest commit that made an open debt moot.
    pub last_lapse: Option<Sha>,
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
    /// How many changes of a class the port has been shown, and how many of them it ported.
    pub fn rate(&self, class: Class) -> PortRate {
        self.port_rates.get(&class).copied().unwrap_or_default()
    }

    pub fn usually_takes(&self, class: Class) -> bool {
        let PortRate { seen, ported } = self.rate(class);
        ported >= MIN_HABIT_CHANGES && HABIT_SHARE.is_reached(ported, seen)
    }

    /// Only a port that cites its origins shows all that it takes, and so what it skips.
    pub fn usually_skips(&self, class: Class) -> bool {
        let PortRate { seen, ported } = self.rate(class);
        self.cited >= MIN_CITED_ORIGINS && seen >= MIN_HABIT_CHANGES && !SKIPPED_SHARE.is_reached(ported, seen)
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

    /// The origins of the open and presumed-moot entries that wait for this symbol, or for a file with this name.
    pub fn waiting_on(&self, key: u64) -> impl Iterator<Item = CommitIndex> {
        self.waiting.range((key, 0)..=(key, CommitIndex::MAX)).map(|&(_, origin)| origin)
    }

    /// The earliest change to the `sibling` file that is still owed.
    pub fn first_open_part(&self, path_key: PathKey, sibling: FileId) -> Option<&DebtPart> {
        let open = self.waiting_on(path_key.name).filter_map(|origin| self.get(origin)).filter(|debt| debt.is_open());
        open.flat_map(|debt| &debt.parts).find(|part| part.sibling == sibling)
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
        if entry.state == LedgerState::Open && state == LedgerState::Moot {
            self.last_lapse = Some(at.sha);
        }
        entry.history.pop_if(|step| step.commit == at.sha);
        if entry.history.last().is_none_or(|step| step.state != state) {
            entry.history.push(Step { commit: at.sha, state });
        }
        entry.state = state;
        entry.confidence = confidence;
        entry.reason = reason;
        let waits = debt.is_open() || debt.is_presumed_moot();
        let names = debt.parts.iter().flat_map(|part| part.own_names.iter().chain([&part.path_key.name]));
        for key in names.chain(debt.awaited.symbols.iter().map(|(symbol, _)| symbol)).map(|&key| (key, origin)) {
            _ = if waits { self.waiting.insert(key) } else { self.waiting.remove(&key) };
        }
    }
}

pub(super) fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
