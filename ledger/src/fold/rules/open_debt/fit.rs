//! Compares a sibling's change with the port's own code, to see whether it applies there.

use crate::code::{CodeDiff, contains_text, is_significant};
use crate::thresholds::{HALF, LINES_COMPARED};

/// How well a sibling's change applies to the port's code, from least to most likely to be owed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// The port already has the change.
    AlreadyPresent,
    /// The change is entirely in functions that the port does not have.
    MissingFunctions,
    /// The change removes lines, and the port has none of them.
    LinesDiffer,
    /// There is no evidence either way.
    Unknown,
    /// The change removes lines that the port has too.
    LinesMatch,
}

/// Compares `edit`, a sibling's change from `old` to `new`, with the port's file. `has` says whether that file contains
/// some text.
pub(super) fn fit_of(edit: &CodeDiff, [old, new]: [&[u8]; 2], has: &dyn Fn(&str) -> bool) -> Fit {
    let significant = |line: &&String| is_significant(line);
    let added: Vec<_> = edit.added().filter(significant).take(LINES_COMPARED).collect();
    let removed: Vec<_> = edit.removed().filter(significant).take(LINES_COMPARED).collect();
    // Only lines that are new to the sibling's file, or gone from it, show whether the port has the change.
    let is_present = || {
        let fresh = added.iter().filter(|line| !contains_text(old, line)).count();
        let mut gone = removed.iter().filter(|line| !contains_text(new, line));
        HALF.is_exceeded(fresh, added.len()) && gone.all(|line| !has(line))
    };
    if !added.is_empty() && edit.added().filter(significant).all(|line| has(line)) && is_present() {
        return Fit::AlreadyPresent;
    }
    let mut shared = edit.hunks.iter().filter(|hunk| hunk.scope.as_deref().is_none_or(has)).peekable();
    if shared.peek().is_none() {
        return Fit::MissingFunctions;
    }
    let is_insertion = shared.clone().any(|hunk| !hunk.removed.iter().any(|line| is_significant(line)));
    match shared.flat_map(|hunk| &hunk.removed).filter(significant).take(LINES_COMPARED).any(|line| has(line)) {
        true => Fit::LinesMatch,
        false if is_insertion => Fit::Unknown,
        false => Fit::LinesDiffer,
    }
}
