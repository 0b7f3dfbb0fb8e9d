//! Opens a debt when another port (a peer) ports a commit, which suggests that this port needs it too.

use std::sync::Arc;

use portbot_model::LedgerState;

use super::standing_rule::excuse;
use crate::commits::CommitIndex;
use crate::entry::{Confidence, OwedFile};
use crate::fold::awaited::SymbolKind;
use crate::fold::commit::CurrentCommit;
use crate::fold::debts::{Debt, DebtPart, Need};
use crate::fold::state::Fold;
use crate::ports::{PortId, PortSet};

/// How a peer's commit is known to port an origin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::fold) enum PeerPort {
    Uncited,
    OneOfSeveralCited,
    /// The commit ports nothing else, so the files that it changes are those that other ports owe.
    OnlyCited,
}

impl Fold {
    /// Applies [`Self::open_for_peer_port`] to the origins that the commit was found to port, but does not cite.
    pub(in crate::fold) fn open_for_peers_of_uncited_ports(
        &mut self,
        current: &CurrentCommit<'_>,
        cited: &[CommitIndex],
    ) {
        for origin in self.origins_closed_by(current.index).into_iter().filter(|origin| !cited.contains(origin)) {
            self.open_for_peer_port(current, origin, PeerPort::Uncited);
        }
    }

    /// Call this when the current commit ports `origin`.
    pub(in crate::fold) fn open_for_peer_port(
        &mut self,
        current: &CurrentCommit<'_>,
        origin: CommitIndex,
        how: PeerPort,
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
            // Long after, a peer may come to have the same lines by copying a file.
            let is_telling = |debt: &Debt| match debt.awaited.kind {
                _ if how != PeerPort::Uncited => true,
                SymbolKind::Case => true,
                _ if debt.lacks_code || touched.contains(port) => false,
                SymbolKind::Own => self.follows_soon(current, origin),
                SymbolKind::Shared | SymbolKind::Stub => true,
            };
            match self.debts[&port].get(origin) {
                Some(debt) if debt.is_open() => {
                    let is_sure = how != PeerPort::Uncited || debt.entry.confidence > Confidence::Low;
                    let entry = &mut self.debt_or_insert(current, port, origin).entry;
                    entry.confidence = if is_sure { Confidence::High } else { Confidence::Medium };
                }
                Some(debt) if debt.is_presumed_moot() && !debt.is_settled && is_telling(debt) => {
                    self.set_state(current, port, origin, LedgerState::Open, Confidence::Medium, reason);
                }
                None if how == PeerPort::OnlyCited && is_evidence && !touched.contains(port) => {
                    self.open_with_peer_files(current, port, origin, reason);
                }
                _ => {}
            }
        }
    }

    /// Opens an entry for the files that the peer had to change.
    fn open_with_peer_files(&mut self, current: &CurrentCommit<'_>, port: PortId, origin: CommitIndex, reason: String) {
        let mut debt = self.new_debt(port, origin);
        let (title, rules) = (&self.history[origin].title, &current.settings.layout.ports[port]);
        for changed in current.changes.iter().filter(|changed| excuse(current, title, rules, changed).is_none()) {
            let own = self.files.counterparts(changed.file.path_key, port, |id| self.files[id].content.is_some());
            let (Some(&own), Some(fingerprint)) = (own.first(), current.fingerprint(changed)) else { continue };
            if current.edit(changed).is_some_and(|edit| edit.size() > 0)
                && debt.parts.iter().all(|part| part.path_key != changed.file.path_key)
            {
                let path_key = changed.file.path_key;
                let fingerprint = Arc::new(fingerprint.clone());
                debt.parts.push(DebtPart {
                    sibling: changed.change.file,
                    before: changed.change.old[0],
                    path_key,
                    own_names: Vec::new(),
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
