//! Closes a debt when the port catches up, soon and in its own way, on the functions that several siblings changed.

use std::collections::BTreeSet;

use portbot_model::DAY_MS;

use crate::commits::CommitIndex;
use crate::entry::Confidence;
use crate::fold::awaited::SymbolKind;
use crate::fold::commit::CurrentCommit;
use crate::fold::debts::Debt;
use crate::fold::state::Fold;
use crate::fold::symbols::Symbol;
use crate::thresholds::{FOLLOW_UP_DAYS, FOLLOW_UP_LOOKBACK, HALF};

impl Fold {
    pub(in crate::fold) fn close_for_follow_up(&mut self, current: &CurrentCommit<'_>) {
        // A commit that cites another says itself what it is for.
        if !self.is_follow_up(current) || !current.message.citations.is_empty() || current.title.undoes {
            return;
        }
        for port in self.tracked(current.touched).iter() {
            let finished = current.changes_of(port).filter(|changed| current.stubs_added(changed) == 0);
            let changed: BTreeSet<Symbol> = finished.flat_map(|changed| current.functions(changed)).copied().collect();
            let is_covered = |debt: &Debt| {
                let covered = debt.wide_functions.iter().filter(|function| changed.contains(function)).count();
                debt.is_open()
                    && debt.awaited.kind == SymbolKind::Own
                    && HALF.is_exceeded(covered, debt.wide_functions.len())
            };
            let debts = self.debts[&port].by_origin.iter().rev();
            let recent = debts.take(FOLLOW_UP_LOOKBACK).filter(|&(&origin, _)| self.follows_soon(current, origin));
            for origin in Vec::from_iter(recent.filter(|(_, debt)| is_covered(debt)).map(|(&origin, _)| origin)) {
                let reason = format!("Soon after it, {} changed the same functions of the port.", current.sha.short());
                self.close_as_ported(current, port, origin, current.index, Confidence::Low, reason);
            }
        }
    }

    pub(in crate::fold) fn follows_soon(&self, current: &CurrentCommit<'_>, origin: CommitIndex) -> bool {
        self.history[current.index].time <= self.history[origin].time.saturating_add(FOLLOW_UP_DAYS * DAY_MS)
    }
}
