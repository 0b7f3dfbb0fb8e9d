//! Closes debts by what the files show: the port has the change, or the sibling has it no longer.

use std::collections::BTreeSet;

use portbot_model::LedgerState;

use super::book::{Need, Part, add_once};
use super::{Changed, Current, Fold};
use crate::entry::Confidence;
use crate::history::Index;
use crate::layout::PortId;

impl Fold {
    pub(super) fn find_changes_made(&mut self, current: &Current<'_>) {
        let ports: Vec<PortId> = self.books.keys().copied().collect();
        for port in ports {
            let book = &self.books[&port];
            let waiting: BTreeSet<Index> =
                current.changes.iter().flat_map(|changed| book.waiting_on(changed.file.role)).collect();
            for origin in waiting {
                self.settle_parts(current, port, origin);
            }
        }
    }

    fn settle_parts(&mut self, current: &Current<'_>, port: PortId, origin: Index) {
        let Some(debt) = self.books[&port].get(origin) else { return };
        let settle =
            |part: &Part| part.settled.is_none().then(|| self.settlement(current, port, part, debt.is_open()))?;
        let settled: Vec<_> =
            debt.parts.iter().enumerate().filter_map(|(at, part)| Some((at, settle(part)?))).collect();
        if settled.is_empty() {
            return;
        }
        let debt = self.debt(current, port, origin);
        for &(at, state) in &settled {
            debt.parts[at].settled = Some((current.index, state));
        }
        let short = current.sha.short();
        let Some(all) = debt.parts.iter().map(|part| part.settled).collect::<Option<Vec<_>>>() else {
            if settled.iter().any(|&(_, state)| state == LedgerState::Ported)
                && !debt.entry.fixed_by.contains(&current.sha)
            {
                add_once(&mut debt.entry.suggested, current.sha);
            }
            return;
        };
        let makers: BTreeSet<Index> =
            all.iter().filter(|(_, state)| *state == LedgerState::Ported).map(|&(by, _)| by).collect();
        if makers.is_empty() && debt.is_open() {
            let reason = format!("{short} replaced or removed the code that it changed.");
            self.set(current, port, origin, LedgerState::Moot, Confidence::Medium, reason);
        }
        for &by in makers.iter().rev() {
            let reason = format!("{} made the same change in the port's files.", self.history[by].sha.short());
            self.pay(current, port, origin, by, Confidence::Medium, reason);
        }
    }

    /// What the current commit makes of one owed file, if it settles it.
    fn settlement(&self, current: &Current<'_>, port: PortId, part: &Part, is_open: bool) -> Option<LedgerState> {
        let own = || current.changes_of(port).filter(|changed| changed.file.role.name == part.role.name);
        let sibling = current.changes.iter().find(|changed| changed.change.file == part.sibling);
        let is_made = |changed: &Changed| {
            let is_finished =
                || changed.change.new.is_some() && (part.imprint.has_stub || current.stubs_in(changed) == 0);
            let has_change =
                |changed: &Changed| current.imprint(changed).is_some_and(|made| part.imprint.is_made_by(made));
            match part.need {
                Need::Delete => changed.change.new.is_none(),
                Need::Create => changed.change.is_addition() && is_finished(),
                // What the sibling gets as well is this commit's own change.
                _ if sibling.is_some_and(|sibling| changed.change.is_as_large_as(&sibling.change, current.repo)) => {
                    false
                }
                Need::Change | Need::Finish => has_change(changed) && !sibling.is_some_and(has_change) && is_finished(),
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
            && self.files.counterparts(part.role, port, exists).is_empty();
        let has_moved = |from: &Changed| {
            let mut others = current
                .changes
                .iter()
                .filter(|to| to.file.owners == from.file.owners && to.change.file != from.change.file);
            others.any(|to| current.imprint(to).is_some_and(|to| part.imprint.is_carried_by(to)))
        };
        let is_needless = sibling.is_some_and(|sibling| match part.need {
            Need::Create => sibling.change.new.is_none(),
            Need::Delete => sibling.change.is_addition(),
            // Rewritten in the sibling alone, it is still the first step of what the port must do.
            Need::Change | Need::Finish => current.imprint(sibling).is_some_and(|later| {
                let is_undone = part.imprint.is_restored_by(later) && part.imprint.is_same_size(later);
                part.imprint.is_erased_by(later) && (is_undone || own().next().is_some()) && !has_moved(sibling)
            }),
        });
        (is_file_gone || is_needless).then_some(LedgerState::Moot)
    }
}
