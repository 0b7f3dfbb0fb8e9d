//! Closes a debt that is ported inside a merge, as when a fix comes from a stable branch that lacks the port.

use crate::commits::CommitIndex;
use crate::entry::Confidence;
use crate::fold::commit::CurrentCommit;
use crate::fold::state::Fold;

impl Fold {
    /// Returns the merged commit that the merge's own lines adapt: the latest that changed the same functions.
    pub(in crate::fold) fn close_for_merge(&mut self, current: &CurrentCommit<'_>) -> Option<CommitIndex> {
        if current.parents.len() < 2 || current.changes.iter().all(|changed| current.hunks(changed).is_empty()) {
            return None;
        }
        let mut brought = self.brought_by(current.repo, current.index);
        brought.retain(|origin| self.merged_functions.contains_key(origin));
        let mut adapted = None;
        for changed in &current.changes {
            let is_adapted =
                |origin: &&CommitIndex| !current.functions(changed).is_disjoint(&self.merged_functions[origin]);
            let Some(&origin) = brought.iter().find(is_adapted) else { continue };
            adapted = adapted.max(Some(origin));
            for port in self.tracked(changed.file.owners).iter() {
                let is_owed = self.debts[&port].get(origin).is_some_and(|it| it.is_open() || it.is_presumed_moot());
                if is_owed && current.stubs_added(changed) == 0 {
                    let reason =
                        format!("{} merged it, and changed the same function of the port.", current.sha.short());
                    self.close_as_ported(current, port, origin, current.index, Confidence::Medium, reason);
                }
            }
        }
        // Where only one merged commit changed any port, the merge's own lines are for that one.
        adapted.or(brought.first().copied().filter(|_| brought.len() == 1))
    }
}
