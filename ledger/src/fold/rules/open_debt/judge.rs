//! Decides from the evidence whether a new entry is open or moot, how sure that is, and how to say why.

use portbot_model::LedgerState::{self, Moot, Open};
use portbot_model::text::count;

use super::fit::Fit;
use super::owed_files::OwedChange;
use crate::code::CodeDiff;
use crate::entry::Confidence::{self, High, Low, Medium};
use crate::entry::OwedFile;
use crate::fold::commit::CurrentCommit;
use crate::fold::debts::{Class, Evidence, Need, PortRate};
use crate::fold::state::Fold;
use crate::ports::PortId;
use crate::thresholds::{HALF, WIDE_CHANGE_PORTS};

impl Fold {
    /// `owed` starts with the file that fits best.
    pub(super) fn judge(
        &self,
        current: &CurrentCommit<'_>,
        port: PortId,
        owed: &[OwedChange<'_>],
        class: Class,
    ) -> (LedgerState, Confidence, String) {
        let OwedChange { file: OwedFile { sibling, path }, fit, excuse, .. } = &owed[0];
        let debts = &self.debts[&port];
        let PortRate { seen, ported } = debts.rate(class);
        let open = |confidence, why: &str| (Open, confidence, format!("{} {why}", what_is_owed(owed)));
        // An author who changed the port too, and left these files alone, probably knew best.
        let is_touched = current.touched.contains(port) || self.merges_change_to(current, port);
        let was_considered = is_touched && !owed.iter().any(|it| it.changed_in.contains(port));
        let is_wide = current.touched.len() >= WIDE_CHANGE_PORTS && !is_touched;
        match (fit, class.evidence) {
            (Fit::Excused, _) => (Moot, High, excuse.clone().unwrap_or_default()),
            (Fit::AlreadyPresent, _) => (Moot, High, format!("{path} has the change already.")),
            (Fit::MissingFile, _) => (Moot, Medium, format!("It changed {sibling}, and the port has no such file.")),
            (_, Evidence::Stub) => (Open, High, what_is_owed(owed)),
            (_, Evidence::UndoesPort) => open(High, "It undoes a change that the port has."),
            _ if is_mostly_elsewhere(current, owed) && !debts.usually_takes(class) => {
                (Moot, Medium, format!("It changed {sibling}, but mostly files that the port does not have."))
            }
            (_, Evidence::SpreadSymbols) if !was_considered && *fit != Fit::LinesDiffer => {
                open(if is_wide { High } else { Medium }, "Other ports got the same new names.")
            }
            (Fit::MissingFunctions, evidence) if evidence != Evidence::SpreadSymbols => {
                (Moot, Medium, format!("It changed {sibling} only in functions that {path} does not have."))
            }
            _ if class.is_for_others && debts.usually_skips(class) => {
                (Moot, Low, format!("Its title names other ports, and this one took {ported} of {seen} such changes."))
            }
            (_, Evidence::StubbedFunction) => open(Medium, "That function is a stub in the port."),
            _ if !was_considered && let Some((confidence, why)) = enough_evidence(owed, class) => open(confidence, why),
            _ if debts.usually_takes(class) => open(Low, &format!("The port took {ported} of {seen} such changes.")),
            _ if was_considered => (Moot, Low, format!("It changed {sibling} and the port, but left {path} alone.")),
            _ if class.is_for_others => {
                (Moot, Low, format!("It changed {sibling}, and its title names other ports only."))
            }
            _ => (Moot, Low, format!("It changed {sibling}, but nothing shows that {path} needs the same.")),
        }
    }

    /// Whether the commit is a merge that brings any change to the port.
    fn merges_change_to(&self, current: &CurrentCommit<'_>, port: PortId) -> bool {
        let brought = || self.brought_by(current.repo, current.index);
        current.parents.len() > 1 && brought().iter().any(|&commit| self.touched[commit as usize].contains(port))
    }
}

/// Why the evidence opens a debt by itself, if it does. A title that names other ports asks for more.
fn enough_evidence(owed: &[OwedChange<'_>], class: Class) -> Option<(Confidence, &'static str)> {
    let applying = owed.iter().filter(|found| matches!(found.fit, Fit::Applies | Fit::AlreadyPresent)).count();
    let applies = applying == owed.len() || (!class.is_for_others && HALF.is_reached(applying, owed.len()));
    let may_concern_port = !class.is_for_others || applies;
    let has_code = owed[0].fit > Fit::LinesDiffer;
    match class.evidence {
        Evidence::SharedSymbols if may_concern_port => Some((Medium, "The same names changed in shared code.")),
        Evidence::SameFunction if may_concern_port && has_code => {
            Some((Medium, "Other ports changed the same function."))
        }
        Evidence::NewCase if has_code => Some((Medium, "The port lacks the cases that it added.")),
        Evidence::Applies if applies => Some((Low, "The port has the same code.")),
        Evidence::SharedCode if has_code => Some((Low, "It goes with a change to shared code.")),
        _ => None,
    }
}

/// Whether most of the sibling's changed lines are in files that the port lacks, as for a collector that it never got.
fn is_mostly_elsewhere(current: &CurrentCommit<'_>, owed: &[OwedChange<'_>]) -> bool {
    let size = |found: &OwedChange<'_>| current.edit(found.changed).map_or(0, CodeDiff::size);
    let elsewhere = owed.iter().filter(|found| found.fit == Fit::MissingFile).map(size).sum();
    HALF.is_exceeded(elsewhere, owed.iter().map(size).sum())
}

fn what_is_owed(owed: &[OwedChange<'_>]) -> String {
    let OwedFile { sibling, path } = &owed[0].file;
    let more = match owed[1..].iter().filter(|found| found.fit > Fit::MissingFunctions).count() {
        0 => String::new(),
        1 => ", and 1 more file is owed".to_owned(),
        more => format!(", and {} are owed", count(more, "more file")),
    };
    match owed[0].part.need {
        Need::Change => format!("It changed the code in {sibling} but not in {path}{more}."),
        Need::ReplaceStub => format!("It changed {sibling} but put a stub in {path}{more}."),
        Need::Create => format!("It added {sibling} but no {path}{more}."),
        Need::Delete => format!("It deleted {sibling} but not {path}{more}."),
    }
}
