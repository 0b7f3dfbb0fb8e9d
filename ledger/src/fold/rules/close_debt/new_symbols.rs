//! Closes a debt when the port gains the symbols that the origin brought to a sibling, or fills the origin's stubs.

use std::collections::BTreeSet;

use crate::code::Language;
use crate::commits::CommitIndex;
use crate::entry::Confidence;
use crate::fold::awaited::SymbolKind;
use crate::fold::commit::CurrentCommit;
use crate::fold::debts::{Debt, add_once};
use crate::fold::files::text;
use crate::fold::state::Fold;
use crate::fold::stubs;
use crate::fold::symbols::{self, ChangedSymbols, Symbol};
use crate::ports::PortId;

impl Fold {
    /// `cited` are the origins that the commit says it ports.
    pub(in crate::fold) fn close_for_symbols(&mut self, current: &CurrentCommit<'_>, cited: &[CommitIndex]) {
        for port in self.tracked(current.touched).iter() {
            let brought = implemented_symbols(current, port);
            let debts = &self.debts[&port];
            let origins: BTreeSet<CommitIndex> = brought.iter().flat_map(|&symbol| debts.waiting_on(symbol)).collect();
            for origin in origins {
                self.count_symbols(current, port, origin, &brought, !cited.is_empty());
            }
        }
    }

    fn count_symbols(
        &mut self,
        current: &CurrentCommit<'_>,
        port: PortId,
        origin: CommitIndex,
        brought: &BTreeSet<Symbol>,
        ports_another: bool,
    ) {
        let is_related = self.debts[&port].get(origin).is_some_and(|debt| self.is_related(current, port, origin, debt));
        let debt = self.debt_or_insert(current, port, origin);
        for (symbol, by) in &mut debt.awaited.symbols {
            *by = by.or(brought.contains(symbol).then_some(current.index));
        }
        let mut ported_by: BTreeSet<CommitIndex> = debt.awaited.arrivals().collect();
        if !ported_by.contains(&current.index) || debt.entry.fixed_by.contains(&current.sha) {
            return;
        }
        // The port of one origin may be the first to use the names of another.
        if !debt.awaited.is_met(is_related) || (ports_another && debt.awaited.kind != SymbolKind::Stub) {
            if is_related || debt.awaited.kind != SymbolKind::Own {
                add_once(&mut debt.entry.suggested, current.sha);
            }
            return;
        }
        let short = current.sha.short();
        let reason = match debt.awaited.kind {
            SymbolKind::Stub => format!("{short} filled in the stub that it left."),
            SymbolKind::Case => format!("With {short}, the port has the cases that it added."),
            SymbolKind::Own | SymbolKind::Shared => format!("With {short}, the port uses the same new names."),
        };
        let fixes = debt.entry.fixed_by.clone();
        ported_by.retain(|&by| !fixes.contains(&self.history[by].sha));
        for &by in ported_by.iter().rev() {
            self.close_as_ported(current, port, origin, by, Confidence::Medium, reason.clone());
        }
    }

    /// Whether the commit changes a file that is owed, and either follows soon or shares a keyword with the origin.
    fn is_related(&self, current: &CurrentCommit<'_>, port: PortId, origin: CommitIndex, debt: &Debt) -> bool {
        let is_owed = |file| debt.parts.iter().any(|part| part.is_owed_in(file));
        let shares_keyword = || current.keywords.iter().any(|keyword| debt.keywords.contains(keyword));
        current.changes_of(port).any(|changed| is_owed(&changed.file))
            && (self.follows_soon(current, origin) || shares_keyword())
    }
}

/// The symbols that the commit adds to the port outside stubs, those that it removes, and the stubs that it fills.
fn implemented_symbols(current: &CurrentCommit<'_>, port: PortId) -> BTreeSet<Symbol> {
    let mut symbols = BTreeSet::new();
    for changed in current.changes_of(port) {
        let (hunks, owner) = (current.hunks(changed), current.owner(changed));
        let language = Language::of(&changed.file.path);
        let stubs = hunks.iter().filter(|hunk| stubs::is_mostly_stubs(hunk, current.settings));
        let in_stubs = ChangedSymbols::of(stubs, language, owner);
        symbols.extend(current.symbols(changed).added.difference(&in_stubs.added));
        symbols.extend(current.symbols(changed).removed.iter().copied().map(symbols::removal));
        for stub in hunks.iter().flat_map(|hunk| stubs::added(hunk, current.settings, owner)) {
            symbols.remove(&stub);
        }
        let file = text(current.repo, changed.change.new).unwrap_or_default();
        symbols
            .extend(stubs::filled(hunks, &file, language, current.settings, owner).into_iter().map(symbols::filling));
    }
    symbols
}
