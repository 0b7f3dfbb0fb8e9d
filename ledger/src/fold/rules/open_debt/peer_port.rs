//! Opens a debt when another port (a peer) ports a commit, which suggests that this port needs it too.

use std::sync::Arc;

use portbot_model::LedgerState;

use crate::commits::CommitIndex;
use crate::entry::{Confidence, OwedFile};
use crate::fold::commit::CurrentCommit;
use crate::fold::debts::{DebtPart, Need};
use crate::fold::state::Fold;
use crate::ports::{PortId, PortSet};

impl Fold {
    /// Call this when the current commit ports `origin`. If it ports nothing else (`is_alone`), the files that it
    /// changes are taken as the files that other ports owe.
    pub(in crate::fold) fn open_for_peer_port(
        &mut self,
        current: &CurrentCommit<'_>,
        origin: CommitIndex,
        is_alone: bool,
    ) {
        let Some(peer) = (current.named & current.touched).iter().chain(current.touched.iter()).next() else { return };
        if self.chains.is_reverted(origin) {
            return;
        }
        let ports = &current.settings.layout.ports;
        let origin = self.chains.head(origin);
        let touched = self.touched[origin as usize];
        for port in self.tracked(current.existing_ports).iter().filter(|&port| !current.touched.contains(port)) {
            if ports[port].follows.is_empty() || self.debts[&port].since.is_none_or(|since| origin <= since) {
                continue;
            }
            // The peer's commit is evidence only if the origin changed no backend, or if both ports follow a common
            // port and the origin changed neither the peer nor a port that the peer follows.
            let shares_leader = !(ports[port].follows & ports[peer].follows).is_empty();
            let is_evidence = touched.is_empty()
                || (shares_leader && (touched & (ports[peer].follows | PortSet::of(peer))).is_empty());
            let reason = format!("{} ported it in {}, and this port has not.", ports[peer].name, current.sha.short());
            match self.debts[&port].get(origin) {
                Some(debt) if debt.is_open() => {
                    self.debt_or_insert(current, port, origin).entry.confidence = Confidence::High;
                }
                Some(debt) if debt.is_presumed_moot() => {
                    self.set_state(current, port, origin, LedgerState::Open, Confidence::Medium, reason);
                }
                None if is_alone && is_evidence && !touched.contains(port) => {
                    self.open_with_peer_files(current, port, origin, reason);
                }
                _ => {}
            }
        }
    }

    /// Opens an entry for the files that the peer had to change.
    fn open_with_peer_files(&mut self, current: &CurrentCommit<'_>, port: PortId, origin: CommitIndex, reason: String) {
        let mut debt = self.new_debt(port, origin);
        for changed in &current.changes {
            let own = self.files.counterparts(changed.file.path_key, port, |id| self.files[id].content.is_some());
            let (Some(&own), Some(fingerprint)) = (own.first(), current.fingerprint(changed)) else { continue };
            if current.edit(changed).is_some_and(|edit| edit.size() > 0)
                && debt.parts.iter().all(|part| part.path_key != changed.file.path_key)
            {
                let path_key = changed.file.path_key;
                let fingerprint = Arc::new(fingerprint.clone());
                debt.parts.push(DebtPart {
                    sibling: changed.change.file,
                    path_key,
                    need: Need::Change,
                    fingerprint,
                    resolved: None,
                });
                debt.entry
                    .files
                    .push(OwedFile { sibling: changed.file.path.to_string(), path: self.files[own].path.to_string() });
            }
        }
        if !debt.parts.is_empty() {
            self.debts_mut(port).insert(origin, debt);
            self.set_state(current, port, origin, LedgerState::Open, Confidence::Low, reason);
        }
    }
}
