//! Finds the files in which a port has the code that a sibling's file has.

use super::commit::{ChangedFile, CurrentCommit};
use super::debts::add_once;
use super::files::{File, FileId, text};
use super::state::Fold;
use super::symbols;
use crate::code::{Language, defines};
use crate::ports::PortId;

impl Fold {
    /// The port's files that match the sibling's `changed` file: those of the same name, those that define the changed
    /// functions, and those that the port has split from it. Without any, the one that the sibling has split it from.
    pub(super) fn counterparts(&self, current: &CurrentCommit<'_>, port: PortId, changed: &ChangedFile) -> Vec<FileId> {
        let exists = |id: FileId| self.files[id].content.is_some() || current.change_to(id).is_some();
        let mut found = self.files.counterparts(changed.file.path_key, port, exists);
        found.retain(|&id| !self.files.has_nearer_counterpart(&self.files[id], &changed.file));
        if changed.change.is_addition() || changed.change.new.is_none() {
            return found;
        }
        let sibling = current.owner(changed);
        for name in current.edit(changed).iter().flat_map(|edit| &edit.hunks).flat_map(|hunk| &hunk.scope) {
            let function = symbols::of_function(name, sibling);
            let files = self.definitions.files(port, function);
            // If the sibling's file of that name has the function as well, the changed one is only a namesake.
            let is_namesake = |own: &File| {
                let theirs = self.files.with_name(own.path_key).map(|id| &self.files[id]);
                let mut texts = theirs
                    .filter(|it| it.owners == changed.file.owners)
                    .filter_map(|it| text(current.repo, it.content));
                texts.any(|text| defines(Language::of(&own.path), &text, name))
            };
            // A name that many files define, such as `new`, identifies none of them.
            let mut alike = files.iter().filter(|&&id| exists(id) && self.files[id].is_like(&changed.file));
            if let (Some(&id), None) = (alike.next(), alike.next())
                && !files.iter().any(|id| found.contains(id))
                && !is_namesake(&self.files[id])
            {
                found.push(id);
            }
        }
        let sibling_has =
            |own: &File| self.files.with_name(own.path_key).any(|id| self.files[id].owners == changed.file.owners);
        let parts = self.files.alike(&changed.file, port, |own| own.is_part_of(&changed.file) && !sibling_has(own));
        parts.filter(|&id| exists(id)).for_each(|id| add_once(&mut found, id));
        if found.is_empty() {
            found.extend(
                self.files.alike(&changed.file, port, |own| changed.file.is_part_of(own)).filter(|&id| exists(id)),
            );
        }
        found
    }
}
