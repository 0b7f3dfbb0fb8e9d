//! Opens a debt when the port gains the file that a change was for, but not the change.

use portbot_model::LedgerState;

use crate::entry::Confidence;
use crate::fold::awaited::SymbolKind;
use crate::fold::commit::CurrentCommit;
use crate::fold::debts::Debt;
use crate::fold::state::Fold;

impl Fold {
    pub(in crate::fold) fn open_for_new_files(&mut self, current: &CurrentCommit<'_>) {
        for changed in current.changes.iter().filter(|changed| changed.change.is_addition()) {
            for port in self.tracked(changed.file.owners).iter() {
                // A new file is written from the sibling's latest, so only missing symbols show that it lacks a change.
                let is_missing = |debt: &Debt| {
                    debt.is_presumed_moot()
                        && !debt.is_settled
                        && debt.awaited.kind != SymbolKind::Own
                        && debt.awaited.arrivals().next().is_none()
                };
                let debts = &self.debts[&port];
                let waiting = debts.waiting_on(changed.file.path_key.name);
                for origin in Vec::from_iter(waiting.filter(|&origin| debts.get(origin).is_some_and(is_missing))) {
                    let reason =
                        format!("{} added {}, but without this change.", current.sha.short(), changed.file.path);
                    self.set_state(current, port, origin, LedgerState::Open, Confidence::Medium, reason);
                }
            }
        }
    }
}
