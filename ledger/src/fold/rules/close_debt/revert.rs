//! Closes a debt when its origin is reverted, and reopens a debt when its port commit is reverted.

use portbot_model::LedgerState;

use crate::commits::{CommitIndex, LookupKey};
use crate::entry::Confidence;
use crate::fold::commit::CurrentCommit;
use crate::fold::debts::{Debt, DebtPart};
use crate::fold::state::Fold;
use crate::message::{CitationKind, Title};
use crate::ports::PortId;
use crate::thresholds::REVERTED_TITLE_LOOKBACK;

impl Fold {
    /// Returns the commits that the current one undoes: those that it reverts, or the revert that it relands.
    pub(in crate::fold) fn close_for_reverts(&mut self, current: &CurrentCommit<'_>) -> Vec<CommitIndex> {
        let mut undone = Vec::new();
        for citation in &current.message.citations {
            for cited in self.resolve(&citation.reference, current.index) {
                let joins = match citation.kind {
                    CitationKind::Revert => !self.chains.is_reverted(cited),
                    CitationKind::Reland => self.chains.is_reverted(cited) != self.chains.is_revert(cited),
                    _ => false,
                };
                if joins {
                    undone.extend(self.undo(current, cited));
                }
            }
        }
        if undone.is_empty() {
            undone.extend(self.undone_by_title(current).and_then(|earlier| self.undo(current, earlier)));
        }
        undone
    }

    /// For a revert or a reland that cites no commit: the latest commit with the same title, if this one undoes it.
    fn undone_by_title(&self, current: &CurrentCommit<'_>) -> Option<CommitIndex> {
        let same_title =
            self.history.find(LookupKey::TitleKey(&current.title.key())).iter().rev().take(REVERTED_TITLE_LOOKBACK);
        let mut titled = same_title.map(|&index| (index, Title::read(&self.history[index].title)));
        let (earlier, title) = titled.find(|(_, title)| current.title.is_same_change(title))?;
        let undoes = title.undoes != self.chains.is_reverted(earlier);
        let is_known = current.title.undoes || self.chains.head(earlier) != earlier || self.chains.is_revert(earlier);
        (undoes != current.title.undoes && is_known).then_some(earlier)
    }

    /// Adds the current commit to the chain of `member`, and returns the commit that it undoes: the chain's previous
    /// head.
    fn undo(&mut self, current: &CurrentCommit<'_>, member: CommitIndex) -> Option<CommitIndex> {
        let head = self.chains.head(member);
        let undone = self.touched[head as usize] & self.files.live_ports();
        let is_reland = self.chains.is_revert(head);
        // A revert's port commit quotes the same message, so also require that the same ports are touched.
        let fits = if is_reland {
            undone.is_empty() || !(undone & current.touched).is_empty()
        } else {
            undone & current.touched == undone
        };
        if head == current.index || !fits {
            return None;
        }
        let members = self.chains.join(member, current.index);
        let ports: Vec<PortId> = self.debts.keys().copied().collect();
        for port in ports {
            // A partial revert, which leaves one of the owed files alone, does not close the debt.
            let is_taken_back = |part: &DebtPart| {
                current.changes.iter().any(|changed| changed.file.path_key.name == part.path_key.name)
            };
            let is_whole = |debt: &Debt| {
                is_reland || self.touched[head as usize].is_empty() || debt.parts.iter().all(is_taken_back)
            };
            if self.debts[&port].get(head).is_some_and(|debt| debt.is_open() && is_whole(debt)) {
                let verb = if is_reland { "landed the change again" } else { "reverted it" };
                let reason = format!("{} {verb} before it was ported.", current.sha.short());
                self.set_state(current, port, head, LedgerState::Moot, Confidence::High, reason);
            }
        }
        for member in members {
            for (port, origin) in self.ported_origins.get(&member).cloned().unwrap_or_default() {
                self.recheck_port(current, port, origin, member);
            }
        }
        Some(head)
    }

    /// Reopens or closes an entry after its port commit `by` was reverted or relanded.
    fn recheck_port(&mut self, current: &CurrentCommit<'_>, port: PortId, origin: CommitIndex, by: CommitIndex) {
        let short = current.sha.short();
        if !self.chains.is_reverted(by) {
            let reason = format!("{short} landed its port again.");
            return self.close_as_ported(current, port, origin, current.index, Confidence::High, reason);
        }
        let debt = self.debt_or_insert(current, port, origin);
        let was_met = debt.awaited.is_met(true);
        debt.awaited.forget(by);
        // Several commits may have made the port together. A citation stands by itself.
        let is_partial = was_met && !debt.awaited.is_met(true) && debt.entry.confidence < Confidence::High;
        let is_port = |index: CommitIndex| {
            self.ported_origins.get(&index).is_some_and(|ported_origins| ported_origins.contains(&(port, origin)))
        };
        let stands =
            |sha: &_| self.history.index(*sha).is_some_and(|index| is_port(index) && !self.chains.is_reverted(index));
        if !is_partial && self.debts[&port].get(origin).is_some_and(|debt| debt.entry.ported_by.iter().any(stands)) {
            return;
        }
        self.debt_or_insert(current, port, origin).parts.iter_mut().for_each(|part| part.resolved = None);
        let head = self.chains.head(origin);
        if !self.chains.is_reverted(origin) {
            let reason = format!("{short} reverted its port.");
            return self.set_state(current, port, head, LedgerState::Open, Confidence::High, reason);
        }
        let reason = "Both it and its port were reverted.".to_owned();
        self.set_state(current, port, origin, LedgerState::Moot, Confidence::High, reason);
        if self.debts[&port].state(head) == Some(LedgerState::Open) {
            let reason = format!("{short} reverted the port as well.");
            self.close_as_ported(current, port, head, current.index, Confidence::High, reason);
        }
    }
}
