//! Sorts the symbols that a commit brings to a port's siblings by where else they appear.

use std::collections::BTreeSet;

use super::fit::Fit;
use super::owed_files::OwedChange;
use crate::code::{Hunk, Language};
use crate::fold::awaited::{Awaited, SymbolKind};
use crate::fold::commit::CurrentCommit;
use crate::fold::debts::Need;
use crate::fold::state::Fold;
use crate::fold::symbols::{self, ChangedSymbols, Symbol};
use crate::ports::{PortId, PortSet};

/// The symbols of a change that the port has never had.
pub(super) struct NewSymbols {
    /// Those that are new to the sibling too.
    all: BTreeSet<Symbol>,
    /// Those of `all` that came to several ports at once.
    pub in_peers: BTreeSet<Symbol>,
    /// Those of `all` that are new to shared code, and the removals from both of symbols that the port still uses.
    pub in_shared_code: BTreeSet<Symbol>,
    /// Those of `all` that only stand in for code of the sibling's own, which the port does not miss.
    pub replacements: BTreeSet<Symbol>,
    /// The cases that were added to a function that the port has, or to a file that it may come to have.
    pub cases: BTreeSet<Symbol>,
}

impl Fold {
    pub(super) fn new_symbols(&self, current: &CurrentCommit<'_>, port: PortId, owed: &[OwedChange<'_>]) -> NewSymbols {
        let port_has = |symbol: Symbol| (self.symbols.users(symbol) | current.adders(symbol)).contains(port);
        let (mut all, mut cases) = (BTreeSet::new(), BTreeSet::new());
        for found in owed {
            let symbols = current.symbols(found.changed);
            let sibling_had = |symbol| self.symbols.users(symbol) & found.changed.file.owners != PortSet::default();
            all.extend(symbols.added.iter().filter(|&&symbol| !sibling_had(symbol) && !port_has(symbol)));
            for &(case, function) in symbols.cases.iter().filter(|_| found.part.need != Need::Delete) {
                let has_place = found.fit == Fit::MissingFile || !self.definitions.files(port, function).is_empty();
                cases.extend((has_place && !port_has(case)).then_some(case));
            }
        }
        let dropped = owed.iter().flat_map(|found| &found.dropped).filter(|it| current.shared.dropped.contains(it));
        let introduced = all.iter().filter(|symbol| current.shared.introduced.contains(symbol));
        let in_shared_code: BTreeSet<_> = introduced.copied().chain(dropped.copied().map(symbols::removal)).collect();
        let mut replacements = &all & &in_shared_code;
        for found in owed {
            if !replacements.is_empty() {
                replacements = &replacements - &symbols_of_new_code(current, found);
            }
        }
        let in_peers = all.iter().copied().filter(|&symbol| current.adders(symbol).len() > 1).collect();
        NewSymbols { all, in_peers, in_shared_code, replacements, cases }
    }

    /// The symbols by which the port's commit will be known. `is_general` says that the change concerns every port.
    pub(super) fn awaited(&self, current: &CurrentCommit<'_>, new: NewSymbols, is_general: bool) -> Awaited {
        let mut shared = &new.in_shared_code | &new.in_peers;
        if shared.is_empty() && !new.cases.is_empty() {
            return Awaited::new(SymbolKind::Case, new.cases);
        }
        let is_used_elsewhere =
            |symbol: &&Symbol| !self.symbols.users(**symbol).is_empty() || current.shared.changed.contains(symbol);
        if is_general || !new.in_shared_code.is_empty() {
            shared.extend(new.all.iter().filter(is_used_elsewhere));
            if !shared.is_empty() {
                return Awaited::new(SymbolKind::Shared, shared);
            }
        }
        Awaited::new(SymbolKind::Own, new.all)
    }
}

/// The symbols in the hunks that mostly add code, or in all of them if the change applies to the port.
fn symbols_of_new_code(current: &CurrentCommit<'_>, found: &OwedChange<'_>) -> BTreeSet<Symbol> {
    let changed = found.changed;
    let is_new = |hunk: &&Hunk| found.fit == Fit::Applies || hunk.mostly_adds();
    let hunks = current.hunks(changed).iter().filter(is_new);
    ChangedSymbols::of(hunks, Language::of(&changed.file.path), current.owner(changed)).added
}
