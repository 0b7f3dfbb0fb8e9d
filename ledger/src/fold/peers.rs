//! Takes one port's port of a commit as evidence that the others owe it too.

use std::sync::Arc;

use portbot_model::LedgerState;

use super::book::{Need, Part};
use super::{Current, Fold};
use crate::entry::{Confidence, OwedFile};
use crate::history::Index;
use crate::layout::{PortId, PortSet};

impl Fold {
    /// The current commit ports `origin`, and if `is_alone` nothing else, so that its files show what is owed.
    pub(super) fn follow_peer(&mut self, current: &Current<'_>, origin: Index, is_alone: bool) {
        let Some(peer) = (current.named & current.touched).iter().chain(current.touched.iter()).next() else { return };
        if self.chains.is_reverted(origin) {
            return;
        }
        let (ports, origin) = (&current.rules.layout.ports, self.chains.head(origin));
        let touched = self.touched[origin as usize];
        for port in self.own(current.settled_ports).iter().filter(|&port| !current.touched.contains(port)) {
            if ports[port].follows.is_empty() || self.books[&port].since.is_none_or(|since| origin <= since) {
                continue;
            }
            // A peer that only keeps up with a backend which this port does not follow proves nothing.
            let shares_leader = !(ports[port].follows & ports[peer].follows).is_empty();
            let is_telling = touched.is_empty()
                || (shares_leader && (touched & (ports[peer].follows | PortSet::of(peer))).is_empty());
            let reason = format!("{} ported it in {}, and this port has not.", ports[peer].name, current.sha.short());
            match self.books[&port].get(origin) {
                Some(debt) if debt.is_open() => self.debt(current, port, origin).entry.confidence = Confidence::High,
                Some(debt) if debt.is_passed_over() => {
                    self.set(current, port, origin, LedgerState::Open, Confidence::Medium, reason);
                }
                None if is_alone && is_telling && !touched.contains(port) => {
                    self.owe_as_peer(current, port, origin, reason);
                }
                _ => {}
            }
        }
    }

    /// Opens an entry for the files that the peer had to change.
    fn owe_as_peer(&mut self, current: &Current<'_>, port: PortId, origin: Index, reason: String) {
        let mut debt = self.blank(port, origin);
        for changed in &current.changes {
            let own = self.files.counterparts(changed.file.role, port, |id| self.files[id].content.is_some());
            let (Some(&own), Some(imprint)) = (own.first(), current.imprint(changed)) else { continue };
            if current.edit(changed).is_some_and(|edit| edit.size() > 0)
                && debt.parts.iter().all(|part| part.role != changed.file.role)
            {
                let (role, imprint) = (changed.file.role, Arc::new(imprint.clone()));
                debt.parts.push(Part {
                    sibling: changed.change.file,
                    role,
                    need: Need::Change,
                    imprint,
                    settled: None,
                });
                debt.entry
                    .files
                    .push(OwedFile { sibling: changed.file.path.to_string(), path: self.files[own].path.to_string() });
            }
        }
        if !debt.parts.is_empty() {
            self.book(port).insert(origin, debt);
            self.set(current, port, origin, LedgerState::Open, Confidence::Low, reason);
        }
    }
}
