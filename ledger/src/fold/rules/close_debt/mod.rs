//! The rules that close a debt as `ported` or `moot`, one file for each kind of evidence.

mod citation;
mod dropped_symbols;
mod early_port;
mod follow_up;
mod merge;
mod new_symbols;
mod removed_port;
mod revert;
mod same_change;

use portbot_model::LedgerState;

use crate::commits::CommitIndex;
use crate::entry::Confidence;
use crate::fold::commit::CurrentCommit;
use crate::fold::debts::add_once;
use crate::fold::state::Fold;
use crate::ports::PortId;

impl Fold {
    /// Marks `origin` as ported by the commit `by`.
    fn close_as_ported(
        &mut self,
        current: &CurrentCommit<'_>,
        port: PortId,
        origin: CommitIndex,
        by: CommitIndex,
        confidence: Confidence,
        reason: String,
    ) {
        let sha = self.history[by].sha;
        let entry = &mut self.debt_or_insert(current, port, origin).entry;
        add_once(&mut entry.ported_by, sha);
        entry.fixed_by.retain(|&fix| fix != sha);
        entry.suggested.retain(|&guess| guess != sha);
        if entry.state != LedgerState::Ported || entry.confidence < confidence {
            self.set_state(current, port, origin, LedgerState::Ported, confidence, reason);
        }
        add_once(self.ported_origins.entry(by).or_default(), (port, origin));
    }
}
