//! Opens a debt when a commit changes a file of a sibling that the port follows, but not the port's counterpart.

use std::sync::Arc;

use portbot_model::LedgerState;
use portbot_model::text::count;

use super::fit::{Fit, fit_of};
use crate::code::{contains_text, is_significant, sampled_scopes};
use crate::commits::CommitIndex;
use crate::entry::{Confidence, OwedFile};
use crate::fold::commit::{ChangedFile, CurrentCommit};
use crate::fold::debts::{ChangeClass, DebtPart, Need};
use crate::fold::files::{FileId, text};
use crate::fold::fingerprint::Fingerprint;
use crate::fold::state::Fold;
use crate::ports::{PortId, PortSet};
use crate::thresholds;

/// A change that the port may owe in one file.
struct OwedChange {
    part: DebtPart,
    file: OwedFile,
    fit: Fit,
    /// The ports in which the commit changed this file.
    changed_in: PortSet,
}

impl Fold {
    /// `undone` are the commits that the current one reverts, and `ported` those that it says it ports.
    pub(in crate::fold) fn open_for_sibling_changes(
        &mut self,
        current: &CurrentCommit<'_>,
        undone: &[CommitIndex],
        ported: &[CommitIndex],
    ) {
        // A commit that ports another opens no debt of its own, since the debt belongs to its origin.
        let is_port =
            !ported.is_empty() || (self.ported_origins.contains_key(&current.index) && current.touched.len() == 1);
        let is_undoing_port =
            undone.iter().any(|earlier| self.ported_origins.contains_key(earlier)) && self.is_follow_up(current);
        if current.changes.is_empty() || is_undoing_port {
            return;
        }
        for port in self.tracked(current.existing_ports).iter() {
            let follows = current.settings.layout.ports[port].follows;
            let origin_has = |&origin: &CommitIndex| {
                self.debts[&port].get(origin).is_some() || self.touched[origin as usize].contains(port)
            };
            if follows.is_empty() || self.never_ported(port, undone) || (is_port && ported.iter().all(origin_has)) {
                continue;
            }
            let mut owed_changes: Vec<OwedChange> = Vec::new();
            let followed = current.changes.iter().filter(|changed| !(changed.file.owners & follows).is_empty());
            for changed in followed {
                if !owed_changes
                    .iter()
                    .any(|found| found.part.path_key == changed.file.path_key && found.fit > Fit::MissingFunctions)
                {
                    owed_changes.extend(self.owed_change(current, port, changed));
                }
            }
            for changed in widespread_changes(current, port) {
                if !owed_changes.iter().any(|found| found.part.path_key == changed.file.path_key) {
                    owed_changes
                        .extend(self.owed_change(current, port, changed).filter(|found| found.fit == Fit::LinesMatch));
                }
            }
            if !owed_changes.is_empty() && !self.is_silent_revert(current, port, &owed_changes) {
                self.add_entry(current, port, owed_changes);
            }
        }
    }

    /// Whether the port can ignore a revert of `undone`, because it never ported those commits.
    fn never_ported(&self, port: PortId, undone: &[CommitIndex]) -> bool {
        let never_followed = |&earlier: &CommitIndex| {
            self.debts[&port]
                .get(earlier)
                .is_some_and(|debt| debt.entry.state == LedgerState::Moot && !debt.parts.is_empty())
        };

        !undone.is_empty() && undone.iter().all(never_followed)
    }

    /// Whether the commit only reverts, without saying so, changes that the port never had.
    fn is_silent_revert(&self, current: &CurrentCommit<'_>, port: PortId, owed_changes: &[OwedChange]) -> bool {
        let debts = &self.debts[&port];
        let recent =
            || debts.by_origin.values().rev().take(thresholds::SILENT_REVERT_LOOKBACK).flat_map(|debt| &debt.parts);
        owed_changes.iter().all(|found| {
            recent().any(|part| {
                part.resolved == Some((current.index, LedgerState::Moot)) && part.sibling == found.part.sibling
            })
        })
    }

    /// What the port owes for one sibling's file, if anything.
    fn owed_change(&self, current: &CurrentCommit<'_>, port: PortId, changed: &ChangedFile) -> Option<OwedChange> {
        let layout = &current.settings.layout;
        let file = &changed.file;
        let sibling = (file.owners & current.existing_ports).iter().next()?;
        if file.owners.contains(port) || layout.ports[port].ignore.is_match(&*file.path) {
            return None;
        }
        let is_changed = |id: FileId| current.changes.iter().find(|changed| changed.change.file == id);
        let own = self
            .files
            .counterparts(file.path_key, port, |id| self.files[id].content.is_some() || is_changed(id).is_some());
        let made: Vec<&ChangedFile> = own.iter().filter_map(|&id| is_changed(id)).collect();
        let siblings = || self.files.counterparts(file.path_key, sibling, |id| self.files[id].content.is_some()).len();
        let need = match (changed.change.is_addition(), changed.change.new) {
            _ if !made.is_empty() => remaining_need(current, changed, &made)?,
            (true, _) if own.is_empty() => needs_new_file(current, port, changed).then_some(Need::Create)?,
            _ if own.is_empty() => return None,
            // The sibling is adding a file that the port already has.
            (true, _) if siblings() == 1 => return None,
            (_, None) => (siblings() == 0).then_some(Need::Delete)?,
            _ => Need::Change,
        };
        let edit = current.edit(changed);
        if edit.is_some_and(|edit| edit.hunks.is_empty()) {
            return None;
        }
        let path = match own.first() {
            Some(&id) => self.files[id].path.to_string(),
            None => layout.counterparts(&file.path, &layout.ports[port].name).into_iter().next()?,
        };
        let texts: Option<Vec<_>> = own.iter().map(|&id| text(current.repo, self.files[id].content)).collect();
        let mut fit = Fit::Unknown;
        let mut fingerprint = Fingerprint::default();
        if let (Some(edit), Some([old, new]), Some(texts)) = (edit, changed.change.texts(current.repo), texts) {
            let has = |line: &str| {
                let line = layout.translate(line, sibling, port);
                texts.iter().any(|text| contains_text(text, &line))
            };
            fingerprint = Fingerprint::owed(current.fingerprint(changed)?, edit, [&old, &new], &has);
            fingerprint.has_stub = current.stubs_added(changed) > 0;
            if need == Need::Change {
                fit = fit_of(edit, [&old, &new], &has);
            }
        }
        Some(OwedChange {
            part: DebtPart {
                sibling: changed.change.file,
                path_key: file.path_key,
                need,
                fingerprint: Arc::new(fingerprint),
                resolved: None,
            },
            file: OwedFile { sibling: file.path.to_string(), path },
            fit,
            changed_in: changed_in(current, changed),
        })
    }

    fn add_entry(&mut self, current: &CurrentCommit<'_>, port: PortId, mut owed_changes: Vec<OwedChange>) {
        let fit = owed_changes.iter().map(|found| found.fit).max().unwrap_or(Fit::Unknown);
        owed_changes.retain(|found| found.fit > Fit::MissingFunctions || found.fit == fit);
        owed_changes.sort_by_key(|found| std::cmp::Reverse((found.fit, found.changed_in.len())));
        let ports = owed_changes.iter().map(|found| found.changed_in.len()).max().unwrap_or(0);
        let class = if ports >= thresholds::WIDE_CHANGE_PORTS {
            ChangeClass::Wide
        } else {
            ChangeClass::Narrow { ports, lines_match: fit == Fit::LinesMatch }
        };
        let first = &owed_changes[0];
        let sibling = &first.file.sibling;
        let path = &first.file.path;
        let is_touched = |found: &OwedChange| found.changed_in.contains(port);
        let skip_rate =
            self.debts[&port].rate_if_usually_skipped(class).filter(|_| first.part.need != Need::ReplaceStub);
        let (state, confidence, reason) = match (fit, skip_rate) {
            (Fit::AlreadyPresent, _) => {
                (LedgerState::Ported, Confidence::Medium, format!("{path} has the change already."))
            }
            (Fit::MissingFunctions, _)
                if class != ChangeClass::Wide && self.shares_function_names(current, port, first) =>
            {
                let reason = format!("It changed {sibling} only in functions that {path} does not have.");
                (LedgerState::Moot, Confidence::Medium, reason)
            }
            (Fit::LinesDiffer, _)
                if current.touched.contains(port) && owed_changes.iter().all(|found| !is_touched(found)) =>
            {
                let reason =
                    format!("It changed the port too, and {path} has none of the lines that it replaced in {sibling}.");
                (LedgerState::Moot, Confidence::Low, reason)
            }
            (_, Some(rate)) => {
                let backends = count(ports, "backend");
                let ported = rate.ported;
                let seen = rate.seen;
                let reason = format!(
                    "It changed {sibling} in only {backends}, and only {ported} of {seen} earlier changes like it were ported."
                );
                (LedgerState::Moot, Confidence::Low, reason)
            }
            _ => (LedgerState::Open, confidence(class, fit), reason_owed(first, owed_changes.len() - 1)),
        };
        let mut debt = self.new_debt(port, current.index);
        debt.keywords = current.title.keywords(&current.settings.layout);
        debt.class = Some(class).filter(|_| fit != Fit::AlreadyPresent);
        (debt.parts, debt.entry.files) = owed_changes.into_iter().map(|found| (found.part, found.file)).unzip();
        self.debts_mut(port).insert(current.index, debt);
        self.set_state(current, port, current.index, state, confidence, reason);
    }

    /// Whether the port mostly uses the sibling's function names. Only then is a missing function evidence.
    fn shares_function_names(&self, current: &CurrentCommit<'_>, port: PortId, owed: &OwedChange) -> bool {
        let own = self.files.counterparts(owed.part.path_key, port, |id| self.files[id].content.is_some());
        let own: Vec<_> = own.iter().filter_map(|&id| text(current.repo, self.files[id].content)).collect();
        let Some(sibling) = text(current.repo, self.files[owed.part.sibling].content) else { return false };
        let functions = sampled_scopes(&sibling);
        let shared = functions.iter().filter(|name| own.iter().any(|text| contains_text(text, name))).count();
        shared >= thresholds::MIN_SHARED_FUNCTIONS && thresholds::HALF.is_exceeded(shared, functions.len())
    }
}

fn confidence(class: ChangeClass, fit: Fit) -> Confidence {
    match (class, fit) {
        (ChangeClass::Wide, Fit::LinesMatch) => Confidence::High,
        (ChangeClass::Wide, Fit::LinesDiffer | Fit::Unknown) | (_, Fit::LinesMatch) => Confidence::Medium,
        _ => Confidence::Low,
    }
}

fn reason_owed(owed: &OwedChange, more_files: usize) -> String {
    let OwedFile { sibling, path } = &owed.file;
    let more = if more_files == 0 {
        String::new()
    } else {
        format!(", and {} owed", count(more_files, "more file") + if more_files == 1 { " is" } else { " are" })
    };
    match owed.part.need {
        Need::Change => format!("It changed the code in {sibling} but not in {path}{more}."),
        Need::ReplaceStub => format!("It changed {sibling} but put a stub in {path}{more}."),
        Need::Create => format!("It added {sibling} but no {path}{more}."),
        Need::Delete => format!("It deleted {sibling} but not {path}{more}."),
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

/// What is still owed when the commit also changed the port's files (`made`), but only with a stub, with comments or in
/// part.
fn remaining_need(current: &CurrentCommit<'_>, sibling: &ChangedFile, made: &[&ChangedFile]) -> Option<Need> {
    if made.iter().any(|changed| current.stubs_added(changed) > 0) && current.stubs_added(sibling) == 0 {
        return Some(Need::ReplaceStub);
    }
    let changes_no_code = |changed: &&ChangedFile| {
        changed.change.new.is_some() && current.edit(changed).is_some_and(|edit| edit.hunks.is_empty())
    };
    (made.iter().all(changes_no_code) || skips_a_function(current, sibling, made) == Some(true)).then_some(Need::Change)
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
    let ending = |changed: &ChangedFile| changed.file.path.rsplit_once('.').map(|(_, ending)| ending.to_owned());
    !current.changes_of(port).any(|own| own.change.is_addition() && ending(own) == ending(changed))
}

/// The ports in which the commit changed a file with the same name as `changed`.
fn changed_in(current: &CurrentCommit<'_>, changed: &ChangedFile) -> PortSet {
    let alike = current.changes.iter().filter(|other| other.file.path_key.name == changed.file.path_key.name);
    alike.fold(PortSet::default(), |ports, other| ports | other.file.owners)
}
