//! Finds the debts that a commit leaves, file by file.

use std::sync::Arc;

use portbot_model::LedgerState;
use portbot_model::text::count;

use super::book::{Class, Need, Part};
use super::files::{FileId, text};
use super::imprint::Imprint;
use super::{Changed, Current, Fold};
use crate::code::{Edit, holds, is_telling, sampled_scopes};
use crate::entry::{Confidence, OwedFile};
use crate::history::Index;
use crate::layout::{PortId, PortSet};

/// How many lines of a change are looked for in the port's file.
const MAX_LINES_SOUGHT: usize = 24;

/// How a sibling's change fits the port's own code, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// The port has it already.
    Present,
    /// It is all in functions that the port does not have.
    Foreign,
    /// It takes out lines, none of which the port has.
    Unlike,
    /// Nothing speaks for or against it.
    Unknown,
    /// It takes out lines that the port has too.
    Alike,
}

struct Finding {
    part: Part,
    file: OwedFile,
    fit: Fit,
    /// The ports in which the commit changed this file.
    changed_in: PortSet,
}

impl Fold {
    /// `undone` are the commits that the current one undoes, and `ported` those that it says it ports.
    pub(super) fn judge(&mut self, current: &Current<'_>, undone: &[Index], ported: &[Index]) {
        // A port of a commit is not owed in its own right: its origin stands for it.
        let is_port = !ported.is_empty() || (self.paid.contains_key(&current.index) && current.touched.len() == 1);
        let is_undoing_port =
            undone.iter().any(|earlier| self.paid.contains_key(earlier)) && self.is_follow_up(current);
        if current.changes.is_empty() || is_undoing_port {
            return;
        }
        for port in self.own(current.settled_ports).iter() {
            let follows = current.rules.layout.ports[port].follows;
            let origin_has = |&origin: &Index| {
                self.books[&port].get(origin).is_some() || self.touched[origin as usize].contains(port)
            };
            if follows.is_empty() || self.cancels_out(port, undone) || (is_port && ported.iter().all(origin_has)) {
                continue;
            }
            let mut findings: Vec<Finding> = Vec::new();
            let followed = current.changes.iter().filter(|changed| !(changed.file.owners & follows).is_empty());
            for changed in followed {
                if !findings.iter().any(|found| found.part.role == changed.file.role && found.fit > Fit::Foreign) {
                    findings.extend(self.examine(current, port, changed));
                }
            }
            for changed in widespread(current, port) {
                if !findings.iter().any(|found| found.part.role == changed.file.role) {
                    findings.extend(self.examine(current, port, changed).filter(|found| found.fit == Fit::Alike));
                }
            }
            if !findings.is_empty() && !self.is_mere_undoing(current, port, &findings) {
                self.record(current, port, findings);
            }
        }
    }

    /// Whether the commit only takes back, without saying so, changes that the port never had.
    fn is_mere_undoing(&self, current: &Current<'_>, port: PortId, findings: &[Finding]) -> bool {
        let book = &self.books[&port];
        let recent = || book.debts.values().rev().take(200).flat_map(|debt| &debt.parts);
        findings.iter().all(|found| {
            recent().any(|part| {
                part.settled == Some((current.index, LedgerState::Moot)) && part.sibling == found.part.sibling
            })
        })
    }

    /// What the port owes for one sibling's file, if anything.
    fn examine(&self, current: &Current<'_>, port: PortId, changed: &Changed) -> Option<Finding> {
        let (layout, file) = (&current.rules.layout, &changed.file);
        let sibling = (file.owners & current.settled_ports).iter().next()?;
        if file.owners.contains(port) || layout.ports[port].ignore.is_match(&*file.path) {
            return None;
        }
        let is_changed = |id: FileId| current.changes.iter().find(|changed| changed.change.file == id);
        let own =
            self.files.counterparts(file.role, port, |id| self.files[id].content.is_some() || is_changed(id).is_some());
        let made: Vec<&Changed> = own.iter().filter_map(|&id| is_changed(id)).collect();
        let siblings = || self.files.counterparts(file.role, sibling, |id| self.files[id].content.is_some()).len();
        let need = match (changed.change.is_addition(), changed.change.new) {
            _ if !made.is_empty() => shortfall(current, changed, &made)?,
            (true, _) if own.is_empty() => is_new_to_all(current, port, changed).then_some(Need::Create)?,
            _ if own.is_empty() => return None,
            // The sibling only catches up with a file that the port has.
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
        let (mut fit, mut imprint) = (Fit::Unknown, Imprint::default());
        if let (Some(edit), Some([old, new]), Some(texts)) = (edit, changed.change.texts(current.repo), texts) {
            let has = |line: &str| {
                let line = layout.translate(line, sibling, port);
                texts.iter().any(|text| holds(text, &line))
            };
            imprint = Imprint::owed(current.imprint(changed)?, edit, [&old, &new], &has);
            imprint.has_stub = current.stubs_in(changed) > 0;
            if need == Need::Change {
                fit = self::fit(edit, [&old, &new], &has);
            }
        }
        Some(Finding {
            part: Part {
                sibling: changed.change.file,
                role: file.role,
                need,
                imprint: Arc::new(imprint),
                settled: None,
            },
            file: OwedFile { sibling: file.path.to_string(), path },
            fit,
            changed_in: changed_in(current, changed),
        })
    }

    fn record(&mut self, current: &Current<'_>, port: PortId, mut findings: Vec<Finding>) {
        let fit = findings.iter().map(|found| found.fit).max().unwrap_or(Fit::Unknown);
        findings.retain(|found| found.fit > Fit::Foreign || found.fit == fit);
        findings.sort_by_key(|found| std::cmp::Reverse((found.fit, found.changed_in.len())));
        let ports = findings.iter().map(|found| found.changed_in.len()).max().unwrap_or(0);
        let class = if ports > 2 { Class::Wide } else { Class::Narrow { ports, is_alike: fit == Fit::Alike } };
        let first = &findings[0];
        let (sibling, path) = (&first.file.sibling, &first.file.path);
        let is_touched = |found: &Finding| found.changed_in.contains(port);
        let habit = self.books[&port].habit_of_leaving(class).filter(|_| first.part.need != Need::Finish);
        let (state, confidence, reason) = match (fit, habit) {
            (Fit::Present, _) => (LedgerState::Ported, Confidence::Medium, format!("{path} has the change already.")),
            (Fit::Foreign, _) if class != Class::Wide && self.has_functions_of(current, port, first) => {
                let reason = format!("It changed {sibling} only in functions that {path} does not have.");
                (LedgerState::Moot, Confidence::Medium, reason)
            }
            (Fit::Unlike, _) if current.touched.contains(port) && findings.iter().all(|found| !is_touched(found)) => {
                let reason =
                    format!("It changed the port too, and {path} has none of the lines that it replaced in {sibling}.");
                (LedgerState::Moot, Confidence::Low, reason)
            }
            (_, Some(record)) => {
                let (backends, ported, seen) = (count(ports, "backend"), record.ported, record.seen);
                let reason = format!(
                    "It changed {sibling} in only {backends}, and the port took {ported} of the {seen} such changes before."
                );
                (LedgerState::Moot, Confidence::Low, reason)
            }
            _ => (LedgerState::Open, confidence(class, fit), owed_because(first, findings.len() - 1)),
        };
        let mut debt = self.blank(port, current.index);
        debt.subject = current.title.subject(&current.rules.layout);
        debt.class = Some(class).filter(|_| fit != Fit::Present);
        (debt.parts, debt.entry.files) = findings.into_iter().map(|found| (found.part, found.file)).unzip();
        self.book(port).insert(current.index, debt);
        self.set(current, port, current.index, state, confidence, reason);
    }

    /// Whether the port names its functions as the sibling does, so that the lack of one means something.
    fn has_functions_of(&self, current: &Current<'_>, port: PortId, finding: &Finding) -> bool {
        let own = self.files.counterparts(finding.part.role, port, |id| self.files[id].content.is_some());
        let own: Vec<_> = own.iter().filter_map(|&id| text(current.repo, self.files[id].content)).collect();
        let Some(sibling) = text(current.repo, self.files[finding.part.sibling].content) else { return false };
        let functions = sampled_scopes(&sibling);
        let shared = functions.iter().filter(|name| own.iter().any(|text| holds(text, name))).count();
        shared >= 3 && shared * 2 > functions.len()
    }
}

fn confidence(class: Class, fit: Fit) -> Confidence {
    match (class, fit) {
        (Class::Wide, Fit::Alike) => Confidence::High,
        (Class::Wide, Fit::Unlike | Fit::Unknown) | (_, Fit::Alike) => Confidence::Medium,
        _ => Confidence::Low,
    }
}

fn owed_because(finding: &Finding, more_files: usize) -> String {
    let OwedFile { sibling, path } = &finding.file;
    let more = if more_files == 0 {
        String::new()
    } else {
        format!(", and {} owed", count(more_files, "more file") + if more_files == 1 { " is" } else { " are" })
    };
    match finding.part.need {
        Need::Change => format!("It changed the code in {sibling} but not in {path}{more}."),
        Need::Finish => format!("It changed {sibling} but put a stub in {path}{more}."),
        Need::Create => format!("It added {sibling} but no {path}{more}."),
        Need::Delete => format!("It deleted {sibling} but not {path}{more}."),
    }
}

/// Changes to backends that the port does not follow, in a file that most backends had to change.
fn widespread<'c>(current: &'c Current<'_>, port: PortId) -> impl Iterator<Item = &'c Changed> {
    let kin = current.rules.layout.ports[port].follows | PortSet::of(port);
    current.changes.iter().filter(move |changed| {
        (current.touched & kin).is_empty()
            && changed_in(current, changed).len() * 2 > current.settled_ports.len().max(2)
    })
}

/// What is still needed although the commit `made` changes to the port's files too.
fn shortfall(current: &Current<'_>, sibling: &Changed, made: &[&Changed]) -> Option<Need> {
    if made.iter().any(|changed| changed.change.is_as_large_as(&sibling.change, current.repo)) {
        return None;
    }
    if made.iter().any(|changed| current.stubs_in(changed) > 0) && current.stubs_in(sibling) == 0 {
        return Some(Need::Finish);
    }
    let is_idle = |changed: &&Changed| {
        changed.change.new.is_some() && current.edit(changed).is_some_and(|edit| edit.hunks.is_empty())
    };
    (made.iter().all(is_idle) || skips_a_function(current, sibling, made) == Some(true)).then_some(Need::Change)
}

/// Whether the port keeps, in a function that the commit left alone, lines that the sibling lost in the same one.
fn skips_a_function(current: &Current<'_>, sibling: &Changed, made: &[&Changed]) -> Option<bool> {
    let [own] = made else { return None };
    let (theirs, ours) = (text(current.repo, sibling.change.new)?, text(current.repo, own.change.new)?);
    let done = &current.edit(own)?.hunks;
    let mut skipped = current.edit(sibling)?.hunks.iter().filter(|hunk| done.iter().all(|own| own.scope != hunk.scope));
    Some(skipped.any(|hunk| {
        let is_kept = |line: &String| is_telling(line) && holds(&ours, line) && !holds(&theirs, line);
        hunk.scope.as_ref().is_some_and(|function| holds(&ours, function))
            && hunk.removed.iter().take(MAX_LINES_SOUGHT).any(is_kept)
    }))
}

/// Whether a new file is one that the port needs too. It is not if the port got another in its place.
fn is_new_to_all(current: &Current<'_>, port: PortId, changed: &Changed) -> bool {
    let ending = |changed: &Changed| changed.file.path.rsplit_once('.').map(|(_, ending)| ending.to_owned());
    !current.changes_of(port).any(|own| own.change.is_addition() && ending(own) == ending(changed))
}

fn changed_in(current: &Current<'_>, changed: &Changed) -> PortSet {
    let alike = current.changes.iter().filter(|other| other.file.role.name == changed.file.role.name);
    alike.fold(PortSet::default(), |ports, other| ports | other.file.owners)
}

/// Compares an edit, which took a sibling's file from `old` to `new`, with what the port `has`.
fn fit(edit: &Edit, [old, new]: [&[u8]; 2], has: &dyn Fn(&str) -> bool) -> Fit {
    let telling = |line: &&String| is_telling(line);
    let added: Vec<_> = edit.added().filter(telling).take(MAX_LINES_SOUGHT).collect();
    let removed: Vec<_> = edit.removed().filter(telling).take(MAX_LINES_SOUGHT).collect();
    // A line that the file had elsewhere, or still has, proves nothing by being in the port.
    let is_present = || {
        let fresh = added.iter().filter(|line| !holds(old, line)).count();
        let mut gone = removed.iter().filter(|line| !holds(new, line));
        fresh * 2 > added.len() && gone.all(|line| !has(line))
    };
    if !added.is_empty() && edit.added().filter(telling).all(|line| has(line)) && is_present() {
        return Fit::Present;
    }
    let mut shared = edit.hunks.iter().filter(|hunk| hunk.scope.as_deref().is_none_or(has)).peekable();
    if shared.peek().is_none() {
        return Fit::Foreign;
    }
    let is_insertion = shared.clone().any(|hunk| !hunk.removed.iter().any(|line| is_telling(line)));
    match shared.flat_map(|hunk| &hunk.removed).filter(telling).take(MAX_LINES_SOUGHT).any(|line| has(line)) {
        true => Fit::Alike,
        false if is_insertion => Fit::Unknown,
        false => Fit::Unlike,
    }
}
