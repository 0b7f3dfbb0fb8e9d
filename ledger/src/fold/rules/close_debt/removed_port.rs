//! Closes all of a port's debts when its last file is deleted.

use portbot_model::LedgerState;

use crate::entry::Confidence;
use crate::fold::commit::CurrentCommit;
use crate::fold::state::Fold;

impl Fold {
    /// Notes when each port's files first appear, and makes its open debts moot when they are all gone.
    pub(in crate::fold) fn close_for_removed_ports(&mut self, current: &CurrentCommit<'_>) {
        let live = self.files.live_ports();
        for (&port, debts) in &mut self.debts {
            if live.contains(port) {
                debts.since.get_or_insert(current.index);
            } else if debts.since.take().is_some() {
                let open: Vec<_> =
                    debts.by_origin.iter().filter(|(_, debt)| debt.is_open()).map(|(&origin, _)| origin).collect();
                for origin in open {
                    let reason = format!("{} removed the port.", current.sha.short());
                    debts.set_state(origin, &self.history[current.index], LedgerState::Moot, Confidence::High, reason);
                }
            }
        }
    }
}
