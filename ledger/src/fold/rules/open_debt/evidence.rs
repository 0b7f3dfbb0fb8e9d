//! Finds the strongest evidence that a port needs a sibling's change.

use std::collections::BTreeSet;

use super::fit::Fit;
use super::owed_files::OwedChange;
use crate::code::Language;
use crate::fold::awaited::{Awaited, SymbolKind};
use crate::fold::commit::CurrentCommit;
use crate::fold::debts::Evidence;
use crate::fold::files::text;
use crate::fold::state::Fold;
use crate::fold::stubs;
use crate::fold::symbols::{self, Symbol};
use crate::ports::PortId;
use crate::thresholds::WIDE_CHANGE_PORTS;

impl Fold {
    /// Also returns the symbols to wait for. `known` is what the caller has found already.
    pub(super) fn evidence(
        &self,
        current: &CurrentCommit<'_>,
        port: PortId,
        owed: &[OwedChange<'_>],
        known: Option<Evidence>,
    ) -> (Evidence, Awaited) {
        let stubs: BTreeSet<Symbol> =
            owed.iter().flat_map(|found| &found.stubs).copied().map(symbols::filling).collect();
        if !stubs.is_empty() {
            return (Evidence::Stub, Awaited::new(SymbolKind::Stub, stubs));
        }
        let new = self.new_symbols(current, port, owed);
        // A commit that renames what the port still owed takes the debt over.
        let takes_over = self.debts[&port].last_lapse == Some(current.sha);
        let shared = if takes_over { new.in_shared_code.clone() } else { &new.in_shared_code - &new.replacements };
        let is_spread =
            |&symbol: &Symbol| shared.contains(&symbol) || current.adders(symbol).len() >= WIDE_CHANGE_PORTS;
        let uses_shared_code = |found: &OwedChange<'_>| {
            current.parents.len() == 1 && !current.symbols(found.changed).added.is_disjoint(&current.shared.introduced)
        };
        let evidence = if new.in_peers.iter().any(is_spread) {
            Evidence::SpreadSymbols
        } else if !shared.is_empty() {
            Evidence::SharedSymbols
        } else if let Some(known) = known {
            known
        } else if !new.cases.is_empty() {
            Evidence::NewCase
        } else if let stubbed = self.stubbed_functions(current, port, owed)
            && !stubbed.is_empty()
        {
            return (Evidence::StubbedFunction, Awaited::new(SymbolKind::Stub, stubbed));
        } else if owed.iter().any(|found| found.fit == Fit::Applies) {
            Evidence::Applies
        } else if owed.iter().any(|found| found.changed_in.len() >= WIDE_CHANGE_PORTS) {
            Evidence::SameFile
        } else if owed.iter().any(uses_shared_code) {
            Evidence::SharedCode
        } else {
            Evidence::None
        };
        let evidence = evidence.max(known.unwrap_or(Evidence::None));
        (evidence, self.awaited(current, new, evidence >= Evidence::SameFunction))
    }

    /// The functions that the commit changed in a sibling, and that are no more than a stub in the port.
    fn stubbed_functions(
        &self,
        current: &CurrentCommit<'_>,
        port: PortId,
        owed: &[OwedChange<'_>],
    ) -> BTreeSet<Symbol> {
        let mut stubbed = BTreeSet::new();
        for found in owed {
            let changed = current.functions(found.changed);
            let files: BTreeSet<_> = changed.iter().flat_map(|&it| self.definitions.files(port, it)).collect();
            for file in files.into_iter().map(|&id| &self.files[id]).filter(|file| file.is_like(&found.changed.file)) {
                let text = text(current.repo, file.content).unwrap_or_default();
                let stubs = stubs::stubbed_functions(&text, Language::of(&file.path), current.settings);
                let whole = stubs.iter().filter(|(_, is_whole)| *is_whole);
                let symbols = whole.map(|(name, _)| symbols::of_function(name, &current.settings.layout.ports[port]));
                stubbed.extend(symbols.filter(|function| changed.contains(function)).map(symbols::filling));
            }
        }
        stubbed
    }

    /// The functions that the commit changed in several ports, and left alone in this one.
    pub(super) fn wide_functions(
        &self,
        current: &CurrentCommit<'_>,
        port: PortId,
        owed: &[OwedChange<'_>],
    ) -> Vec<Symbol> {
        let functions: BTreeSet<&Symbol> = owed.iter().flat_map(|found| current.functions(found.changed)).collect();
        let is_wide = |function: &Symbol| {
            let changed_in = current.ports_where(|changed| current.functions(changed).contains(function));
            changed_in.len() >= WIDE_CHANGE_PORTS
                && !changed_in.contains(port)
                && !self.definitions.files(port, *function).is_empty()
        };
        functions.into_iter().copied().filter(is_wide).collect()
    }
}
