//! Compares a sibling's change with the port's own code, to see whether it applies there.

use std::collections::BTreeSet;

use crate::code::{CodeDiff, Hunk, contains_text, identifiers, is_significant, occurrences};
use crate::thresholds::{
    FOREIGN_IDENTIFIERS, HALF, IDENTIFIERS_COMPARED, LINES_COMPARED, MAX_RARE_LINE_COPIES, MIN_COMMON_IDENTIFIERS,
    MIN_COMPARED_FILE_LINES, TWIN_LINES,
};

/// How well a sibling's change applies to the port's code, from least to most likely to be owed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// A standing rule says that the port does not need it.
    Excused,
    /// The port has no such file.
    MissingFile,
    /// The port already has the change.
    AlreadyPresent,
    /// The change is entirely in functions that the port does not have.
    MissingFunctions,
    /// The change only reworks lines that the port does not have.
    LinesDiffer,
    /// The change adds code in the sibling's own terms.
    CodeDiffers,
    /// The change could be made in the port as it stands.
    Applies,
}

/// Says whether the port's file contains some text.
type Has<'a> = &'a dyn Fn(&str) -> bool;

/// Compares `edit`, a sibling's change from `old` to `new`, with the port's file. `before_debts` is the sibling's file
/// before the first change to it that the port still owes, if there is one.
pub(super) fn fit_of(edit: &CodeDiff, [old, new]: [&[u8]; 2], before_debts: Option<&[u8]>, has: Has<'_>) -> Fit {
    if is_present(edit, [old, new], has) {
        return Fit::AlreadyPresent;
    }
    let hunks: Vec<&Hunk> = edit.hunks.iter().filter(|hunk| hunk.scope.as_deref().is_none_or(has)).collect();
    if hunks.is_empty() {
        return Fit::MissingFunctions;
    }
    let mut seen = BTreeSet::new();
    let lines = hunks.iter().flat_map(|hunk| hunk.added.iter().chain(&hunk.removed));
    let names = lines.flat_map(|line| identifiers(line)).filter(|&name| seen.insert(name)).take(IDENTIFIERS_COMPARED);
    let (common, others): (Vec<&str>, Vec<&str>) = names.partition(|name| has(name));
    // What the sibling had before and the port lacks is the sibling's own: its instructions, registers and helpers.
    let is_foreign = |sibling: &[u8]| {
        let foreign = others.iter().filter(|name| contains_text(sibling, name)).count();
        FOREIGN_IDENTIFIERS.is_exceeded(foreign, common.len() + others.len())
    };
    // Outside functions, all files have much the same imports and declarations.
    let is_in_function = hunks.iter().any(|hunk| hunk.last_function().is_some());
    let adds_code = hunks.iter().any(|hunk| hunk.mostly_adds());
    let reads_alike = hunks.iter().all(|hunk| hunk.mostly_adds()) && common.len() >= MIN_COMMON_IDENTIFIERS;
    let has_place = has_place(&hunks, old, has);
    let has_same_code = is_in_function && HALF.is_exceeded(hunks.len(), edit.hunks.len()) && (reads_alike || has_place);
    // A twin that has fallen behind is still a twin.
    let mut versions = [old].into_iter().chain(before_debts);
    if (has_same_code && !is_foreign(old)) || versions.any(|sibling| !is_foreign(sibling) && is_twin(sibling, has)) {
        Fit::Applies
    } else if adds_code || has_place {
        Fit::CodeDiffers
    } else {
        Fit::LinesDiffer
    }
}

fn significant<'a>(lines: impl Iterator<Item = &'a String>) -> impl Iterator<Item = &'a String> {
    lines.filter(|line| is_significant(line))
}

fn is_present(edit: &CodeDiff, [old, new]: [&[u8]; 2], has: Has<'_>) -> bool {
    let added: Vec<_> = significant(edit.added()).take(LINES_COMPARED).collect();
    // Only lines that are new to the sibling's file, or gone from it, show whether the port has the change.
    significant(edit.added()).all(|line| has(line))
        && HALF.is_exceeded(added.iter().filter(|line| !contains_text(old, line)).count(), added.len())
        && significant(edit.removed()).take(LINES_COMPARED).all(|line| contains_text(new, line) || !has(line))
}

/// Whether the port has the lines that `hunks` replace, or the two between which one of them inserts.
fn has_place(hunks: &[&Hunk], old: &[u8], has: Has<'_>) -> bool {
    let removed: Vec<_> = significant(hunks.iter().flat_map(|hunk| &hunk.removed)).take(LINES_COMPARED).collect();
    let is_rare = |line: &String| is_significant(line) && occurrences(old, line).nth(MAX_RARE_LINE_COPIES).is_none();
    let fits_between = |hunk: &&Hunk| {
        significant(hunk.removed.iter()).next().is_none()
            && hunk.neighbours.iter().all(|line| has(line))
            && hunk.neighbours.iter().any(is_rare)
    };
    (!removed.is_empty() && HALF.is_reached(removed.iter().filter(|line| has(line)).count(), removed.len()))
        || hunks.iter().take(LINES_COMPARED).any(fits_between)
}

/// Whether the port's file is nearly a copy of the sibling's, going by evenly spaced lines, or that is too short to tell.
fn is_twin(sibling: &[u8], has: Has<'_>) -> bool {
    let sibling = String::from_utf8_lossy(sibling);
    let lines: Vec<&str> = sibling.lines().map(str::trim).filter(|line| is_significant(line)).collect();
    let sample: Vec<_> = lines.iter().step_by(lines.len() / LINES_COMPARED + 1).collect();
    lines.len() < MIN_COMPARED_FILE_LINES
        || TWIN_LINES.is_reached(sample.iter().filter(|line| has(line)).count(), sample.len())
}
