//! Works out, file by file, what a port would have to do to keep up with a commit.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::fit::{Fit, fit_of};
use super::standing_rule::excuse;
use crate::code::{Hunk, Language, contains_text, is_significant};
use crate::entry::OwedFile;
use crate::fold::commit::{ChangedFile, CurrentCommit};
use crate::fold::debts::{DebtPart, Need};
use crate::fold::files::{FileId, extension, text};
use crate::fold::state::Fold;
use crate::fold::stubs;
use crate::fold::symbols::{self, Symbol};
use crate::ports::{PortId, PortSet};
use crate::thresholds;

/// A change that the port may owe in one file.
pub(super) struct OwedChange<'c> {
    /// The sibling's change.
    pub changed: &'c ChangedFile,
    pub part: DebtPart,
    pub file: OwedFile,
    pub fit: Fit,
    /// The stubs that the commit put in the port's file.
    pub stubs: Vec<Symbol>,
    /// The ports whose file of this name the commit changed.
    pub changed_in: PortSet,
    /// The symbols that are gone from the sibling's file, and still in the port's.
    pub dropped: Vec<Symbol>,
    /// The standing rule that excuses it, as a sentence.
    pub excuse: Option<String>,
}

impl Fold {
    pub(super) fn owed_changes<'c>(&self, current: &'c CurrentCommit<'_>, port: PortId) -> Vec<OwedChange<'c>> {
        let follows = current.settings.layout.ports[port].follows;
        let mut owed: Vec<OwedChange<'_>> = Vec::new();
        for changed in current.changes.iter().filter(|changed| !(changed.file.owners & follows).is_empty()) {
            let is_from_other_sibling = |it: &OwedChange<'_>| {
                it.part.path_key == changed.file.path_key && it.changed.file.owners != changed.file.owners
            };
            if !owed.iter().any(|it| is_from_other_sibling(it) && it.fit > Fit::MissingFunctions) {
                owed.extend(self.owed_change(current, port, changed));
            }
        }
        for changed in widespread_changes(current, port) {
            if !owed.iter().any(|it| it.part.path_key == changed.file.path_key) {
                owed.extend(self.owed_change(current, port, changed).filter(|it| it.fit == Fit::Applies));
            }
        }
        owed
    }

    /// What the port owes for one sibling's file, if anything.
    fn owed_change<'c>(
        &self,
        current: &CurrentCommit<'_>,
        port: PortId,
        changed: &'c ChangedFile,
    ) -> Option<OwedChange<'c>> {
        let layout = &current.settings.layout;
        let file = &changed.file;
        let sibling = (file.owners & current.existing_ports).iter().next()?;
        if file.owners.contains(port) || current.edit(changed).is_some_and(|edit| edit.hunks.is_empty()) {
            return None;
        }
        let own = self.counterparts(current, port, changed);
        let made: Vec<&ChangedFile> = own.iter().filter_map(|&id| current.change_to(id)).collect();
        let stubs = stubs_left(current, changed, &made);
        let siblings = || self.files.counterparts(file.path_key, sibling, |id| self.files[id].content.is_some()).len();
        let need = match (changed.change.is_addition(), changed.change.new) {
            _ if !stubs.is_empty() => Need::ReplaceStub,
            _ if !made.is_empty() => is_unfinished(current, changed, &made).then_some(Need::Change)?,
            (true, _) if own.is_empty() => needs_new_file(current, port, changed).then_some(Need::Create)?,
            // The sibling is adding a file that the port already has.
            (true, _) if siblings() == 1 => return None,
            (_, None) => (!own.is_empty() && siblings() == 0).then_some(Need::Delete)?,
            _ => Need::Change,
        };
        let path = match own.first() {
            Some(&id) => self.files[id].path.to_string(),
            None => layout.counterparts(&file.path, &layout.ports[port].name).into_iter().next()?,
        };
        let own_names = own.iter().map(|&id| self.files[id].path_key.name);
        let mut owed = OwedChange {
            changed,
            part: DebtPart {
                sibling: changed.change.file,
                before: changed.change.old[0],
                path_key: file.path_key,
                own_names: own_names.filter(|&name| name != file.path_key.name).collect(),
                need,
                fingerprint: Arc::default(),
                resolved: None,
            },
            file: OwedFile { sibling: file.path.to_string(), path },
            fit: Fit::CodeDiffers,
            stubs,
            changed_in: changed_in(current, changed),
            dropped: Vec::new(),
            excuse: excuse(current, &current.message.title, &layout.ports[port], changed),
        };
        match need {
            _ if owed.excuse.is_some() => owed.fit = Fit::Excused,
            Need::Change if own.is_empty() => owed.fit = Fit::MissingFile,
            Need::Create if !self.files.has_root_of(file, port) => owed.fit = Fit::MissingFile,
            Need::Create | Need::Delete if self.files.mirrors(port, sibling, file) => {
                self.compare(current, sibling, port, &own, &mut owed);
                owed.fit = Fit::Applies;
            }
            _ => self.compare(current, sibling, port, &own, &mut owed),
        }
        Some(owed)
    }

    /// Fills in what `owed` learns from the text of the port's `own` files. A file that is not text is judged by path.
    fn compare(
        &self,
        current: &CurrentCommit<'_>,
        sibling: PortId,
        port: PortId,
        own: &[FileId],
        owed: &mut OwedChange<'_>,
    ) {
        let (layout, changed) = (&current.settings.layout, owed.changed);
        let texts: Option<Vec<_>> = own.iter().map(|&id| text(current.repo, self.files[id].content)).collect();
        let (Some(edit), Some(whole), Some([old, new]), Some(texts)) =
            (current.edit(changed), current.fingerprint(changed), changed.change.texts(current.repo), texts)
        else {
            owed.fit = Fit::Applies;
            return;
        };
        let has = |line: &str| {
            let line = layout.translate(line, sibling, port);
            texts.iter().any(|text| contains_text(text, &line))
        };
        let mut fingerprint = whole.owed(edit, &layout.ports[sibling], &old, &has);
        fingerprint.has_stub = current.stubs_added(changed) > 0;
        owed.part.fingerprint = Arc::new(fingerprint);
        if owed.part.need == Need::Change {
            let before_debts = self.debts[&port].first_open_part(owed.part.path_key, owed.part.sibling);
            let before_debts = before_debts.and_then(|part| text(current.repo, Some(part.before?)));
            owed.fit = fit_of(edit, [&old, &new], before_debts.as_deref(), &has);
        }
        let removed = edit.removed().flat_map(|line| symbols::symbols_in(line, Language::of(&changed.file.path)));
        let removed: BTreeSet<&str> =
            removed.filter(|name| current.symbols(changed).removed.contains(&symbols::of_name(name))).collect();
        let dropped = removed.into_iter().take(thresholds::FINGERPRINT_SIZE);
        owed.dropped = dropped.filter(|name| !contains_text(&new, name) && has(name)).map(symbols::of_name).collect();
    }
}

/// The changes to files that the commit changed in most backends. Empty if it touches `port` or a port that `port`
/// follows.
fn widespread_changes<'c>(current: &'c CurrentCommit<'_>, port: PortId) -> impl Iterator<Item = &'c ChangedFile> {
    let own_and_followed = current.settings.layout.ports[port].follows | PortSet::of(port);
    current.changes.iter().filter(move |changed| {
        (current.touched & own_and_followed).is_empty()
            && thresholds::HALF.is_exceeded(changed_in(current, changed).len(), current.existing_ports.len().max(2))
    })
}

/// The stubs and empty functions that the commit put in the port's files (`made`), where the sibling got real code.
fn stubs_left(current: &CurrentCommit<'_>, sibling: &ChangedFile, made: &[&ChangedFile]) -> Vec<Symbol> {
    if made.is_empty() {
        return Vec::new();
    }
    let (theirs, sibling_port) = (current.hunks(sibling), current.owner(sibling));
    let has_body = |function: &str| {
        let is_empty = theirs.iter().flat_map(stubs::empty_functions).any(|empty| empty == function);
        let lines = theirs.iter().flat_map(|hunk| (0..hunk.added.len()).map(|at| hunk.scope_of(at)));
        !is_empty && lines.filter(|scope| *scope == Some(function)).count() > thresholds::LINES_PER_STUB
    };
    let mut left = Vec::new();
    for own in made {
        let port = current.owner(own);
        let removed: Vec<_> = current
            .changes
            .iter()
            .filter(|it| it.file.owners == own.file.owners)
            .flat_map(|it| current.hunks(it))
            .flat_map(|hunk| &hunk.removed)
            .collect();
        // A stub that comes from another of the port's files is an old one.
        let has_moved = |hunk: &&Hunk| {
            !hunk.definitions.is_empty() && hunk.definitions.iter().all(|&(at, _)| removed.contains(&&hunk.added[at]))
        };
        for hunk in current.hunks(own).iter().filter(|hunk| !has_moved(hunk)) {
            if current.stubs_added(own) > current.stubs_added(sibling) {
                left.extend(stubs::added(hunk, current.settings, port));
            }
            let empty = stubs::empty_functions(hunk).filter(|function| has_body(function));
            left.extend(empty.map(|function| symbols::of_function(function, port)));
        }
    }
    let in_both: Vec<_> = theirs.iter().flat_map(|hunk| stubs::added(hunk, current.settings, sibling_port)).collect();
    left.retain(|stub| !in_both.contains(stub));
    left
}

/// Whether the commit changed the port's files (`made`) only in comments, in part, or with conflict markers.
fn is_unfinished(current: &CurrentCommit<'_>, sibling: &ChangedFile, made: &[&ChangedFile]) -> bool {
    let changes_no_code = |changed: &&ChangedFile| {
        changed.change.new.is_some() && current.edit(changed).is_some_and(|edit| edit.hunks.is_empty())
    };
    made.iter().all(changes_no_code)
        || (made.iter().any(|changed| current.stubs_added(changed) > 0) && current.stubs_added(sibling) == 0)
        || skips_a_function(current, sibling, made) == Some(true)
}

/// Whether the commit removed lines from one of the sibling's functions, but left them in the port's function of that
/// name.
fn skips_a_function(current: &CurrentCommit<'_>, sibling: &ChangedFile, made: &[&ChangedFile]) -> Option<bool> {
    let [own] = made else { return None };
    let theirs = text(current.repo, sibling.change.new)?;
    let ours = text(current.repo, own.change.new)?;
    let done = &current.edit(own)?.hunks;
    let mut skipped = current.edit(sibling)?.hunks.iter().filter(|hunk| done.iter().all(|own| own.scope != hunk.scope));
    Some(skipped.any(|hunk| {
        let is_kept =
            |line: &String| is_significant(line) && contains_text(&ours, line) && !contains_text(&theirs, line);
        hunk.scope.as_ref().is_some_and(|function| contains_text(&ours, function))
            && hunk.removed.iter().take(thresholds::LINES_COMPARED).any(is_kept)
    }))
}

/// Whether the port needs a counterpart of a sibling's new file. False if the commit also added a file with that
/// extension to the port.
fn needs_new_file(current: &CurrentCommit<'_>, port: PortId, changed: &ChangedFile) -> bool {
    !current
        .changes_of(port)
        .any(|own| own.change.is_addition() && extension(&own.file.path) == extension(&changed.file.path))
}

/// The ports in which the commit changed a file with the same name as `changed`.
fn changed_in(current: &CurrentCommit<'_>, changed: &ChangedFile) -> PortSet {
    let alike = current.changes.iter().filter(|other| other.file.path_key.name == changed.file.path_key.name);
    alike.fold(PortSet::default(), |ports, other| ports | other.file.owners)
}
