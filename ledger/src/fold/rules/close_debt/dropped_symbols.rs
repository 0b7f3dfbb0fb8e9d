//! Stops waiting for symbols that upstream has renamed or removed since, and closes a debt that has none left.

use std::collections::BTreeSet;

use portbot_model::LedgerState;

use crate::entry::Confidence;
use crate::fold::awaited::SymbolKind;
use crate::fold::commit::CurrentCommit;
use crate::fold::state::Fold;
use crate::fold::symbols::Symbol;
use crate::ports::PortId;

impl Fold {
    pub(in crate::fold) fn close_for_dropped_symbols(&mut self, current: &CurrentCommit<'_>) {
        let removed = current.changes.iter().flat_map(|changed| &current.symbols(changed).removed);
        let removed: BTreeSet<Symbol> = removed.copied().collect();
        for port in self.debts.keys().copied().collect::<Vec<PortId>>() {
            for &symbol in &removed {
                for origin in Vec::from_iter(self.debts[&port].waiting_on(symbol)) {
                    // A prompt rename is part of the same work, and the port will make both changes at once.
                    let debt = self.debts[&port].get(origin).filter(|_| !self.follows_soon(current, origin));
                    if !debt.is_some_and(|debt| debt.is_open() && debt.awaited.kind == SymbolKind::Shared)
                        || !current.shared.dropped.contains(&symbol)
                    {
                        continue;
                    }
                    let awaited = &mut self.debt_or_insert(current, port, origin).awaited.symbols;
                    awaited.retain(|&(other, by)| other != symbol || by.is_some());
                    if awaited.is_empty() {
                        let reason = format!("{} removed the names that it brought.", current.sha.short());
                        self.set_state(current, port, origin, LedgerState::Moot, Confidence::Medium, reason);
                    }
                }
            }
        }
    }
}
