//! Closes a debt by comparing code: the port has made the same change, or the sibling no longer has it.

use std::collections::BTreeSet;

use portbot_model::LedgerState;

use crate::commits::CommitIndex;
use crate::entry::Confidence;
use crate::fold::commit::{ChangedFile, CurrentCommit};
use crate::fold::debts::{DebtPart, Need, add_once};
use crate::fold::state::Fold;
use crate::ports::PortId;

impl Fold {
    pub(in crate::fold) fn close_for_same_changes(&mut self, current: &CurrentCommit<'_>) {
        let ports: Vec<PortId> = self.debts.keys().copied().collect();
        for port in ports {
            let debts = &self.debts[&port];
            let waiting: BTreeSet<CommitIndex> =
                current.changes.iter().flat_map(|changed| debts.waiting_on(changed.file.path_key.name)).collect();
            // Only the port's own commit can close an entry that is not open.
            let may_close = |origin: &CommitIndex| {
                current.touched.contains(port) || debts.state(*origin) == Some(LedgerState::Open)
            };
            for origin in Vec::from_iter(waiting.into_iter().filter(may_close)) {
                self.resolve_parts(current, port, origin);
            }
        }
    }

    fn resolve_parts(&mut self, current: &CurrentCommit<'_>, port: PortId, origin: CommitIndex) {
        let Some(debt) = self.debts[&port].get(origin) else { return };
        let is_late = !self.follows_soon(current, origin);
        let resolve = |part: &DebtPart| {
            part.resolved.is_none().then(|| self.resolution(current, port, part, debt.is_open(), is_late))?
        };
        let resolved: Vec<_> =
            debt.parts.iter().enumerate().filter_map(|(at, part)| Some((at, resolve(part)?))).collect();
        if resolved.is_empty() {
            return;
        }
        let debt = self.debt_or_insert(current, port, origin);
        for &(at, state) in &resolved {
            debt.parts[at].resolved = Some((current.index, state));
        }
        let short = current.sha.short();
        let Some(all) = debt.parts.iter().map(|part| part.resolved).collect::<Option<Vec<_>>>() else {
            if resolved.iter().any(|&(_, state)| state == LedgerState::Ported)
                && !debt.entry.fixed_by.contains(&current.sha)
            {
                add_once(&mut debt.entry.suggested, current.sha);
            }
            return;
        };
        let ported_by: BTreeSet<CommitIndex> =
            all.iter().filter(|(_, state)| *state == LedgerState::Ported).map(|&(by, _)| by).collect();
        if ported_by.is_empty() && debt.is_open() {
            let reason = format!("{short} replaced or removed the code that it changed.");
            self.set_state(current, port, origin, LedgerState::Moot, Confidence::Medium, reason);
        }
        for &by in ported_by.iter().rev() {
            let reason = format!("{} made the same change in the port's files.", self.history[by].sha.short());
            self.close_as_ported(current, port, origin, by, Confidence::Medium, reason);
        }
    }

    /// `Ported` if the current commit makes the change in this file, `Moot` if it makes the change unnecessary, and
    /// otherwise `None`.
    fn resolution(
        &self,
        current: &CurrentCommit<'_>,
        port: PortId,
        part: &DebtPart,
        is_open: bool,
        is_late: bool,
    ) -> Option<LedgerState> {
        let own = || current.changes_of(port).filter(|changed| part.is_owed_in(&changed.file));
        let sibling = current.change_to(part.sibling);
        let is_made = |changed: &ChangedFile| {
            let is_finished =
                || changed.change.new.is_some() && (part.fingerprint.has_stub || current.stubs_added(changed) == 0);
            let has_change = |changed: &ChangedFile| {
                current.fingerprint(changed).is_some_and(|made| {
                    part.fingerprint.is_made_by(made) || (is_open && part.fingerprint.is_reworked_by(made))
                })
            };
            match part.need {
                Need::Delete => changed.change.new.is_none(),
                Need::Create => changed.change.is_addition() && is_finished(),
                // If the sibling gets the same edit, that is a new change and not a port of the old one.
                Need::Change | Need::ReplaceStub => {
                    has_change(changed) && !sibling.is_some_and(has_change) && is_finished()
                }
            }
        };
        if own().any(is_made) {
            return Some(LedgerState::Ported);
        }
        if !is_open {
            return None;
        }
        let exists = |id: usize| self.files[id].content.is_some();
        let is_file_gone = own().any(|changed| changed.change.new.is_none())
            && self.files.counterparts(part.path_key, port, exists).is_empty();
        let has_moved = |from: &ChangedFile| {
            let mut others = current
                .changes
                .iter()
                .filter(|to| to.file.owners == from.file.owners && to.change.file != from.change.file);
            others.any(|to| current.fingerprint(to).is_some_and(|to| part.fingerprint.is_moved_to(to)))
        };
        let is_needless = sibling.is_some_and(|sibling| match part.need {
            Need::Create => sibling.change.new.is_none(),
            Need::Delete => sibling.change.is_addition(),
            // If only the sibling rewrote the code, and soon, the port still needs the original change as a first step.
            Need::Change | Need::ReplaceStub => current.fingerprint(sibling).is_some_and(|later| {
                let is_undone = part.fingerprint.is_restored_by(later) && part.fingerprint.is_same_size(later);
                part.fingerprint.is_erased_by(later)
                    && (is_undone || is_late || own().next().is_some())
                    && !has_moved(sibling)
            }),
        });
        (is_file_gone || is_needless).then_some(LedgerState::Moot)
    }
}
