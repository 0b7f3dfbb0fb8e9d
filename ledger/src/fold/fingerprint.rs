//! A compact summary of a change, used to recognise the same change in another port's file.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::code::{CodeDiff, contains_text, is_significant};
use crate::hash::digest;
use crate::ports::{ANY_PORT, Port};
use crate::thresholds;

/// Digests of the lines and the functions in an edit.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    added: Box<[u32]>,
    removed: Box<[u32]>,
    scopes: Box<[u32]>,
    /// The added lines that neither the sibling's file nor the port's had before. The others are boilerplate.
    new_lines: Box<[u32]>,
    lines: usize,
    /// Whether the origin itself adds a stub. If so, a stub in the port commit is expected.
    pub has_stub: bool,
}

fn sorted(digests: impl Iterator<Item = u32>) -> Box<[u32]> {
    BTreeSet::from_iter(digests).into_iter().collect()
}

fn shared(some: &[u32], all: &[u32]) -> usize {
    some.iter().filter(|digest| all.binary_search(digest).is_ok()).count()
}

fn line_digest(port: &Port, line: &str) -> u32 {
    let mut line = port.rename(line, |_| ANY_PORT.to_string());
    line.retain(|c| !c.is_ascii_whitespace());
    digest(line) as u32
}

impl Fingerprint {
    /// The fingerprint of a whole diff of one of `port`'s files.
    pub fn of(edit: &CodeDiff, port: &Port) -> Self {
        let lines = |lines: &mut dyn Iterator<Item = &String>| {
            sorted(lines.filter(|line| is_significant(line)).map(|line| line_digest(port, line)))
        };
        let (added, removed) = (lines(&mut edit.added()), lines(&mut edit.removed()));
        let only =
            |these: &[u32], those: &[u32]| sorted(these.iter().copied().filter(|it| those.binary_search(it).is_err()));
        Self {
            scopes: sorted(edit.hunks.iter().map(|hunk| digest(&hunk.scope) as u32)),
            new_lines: Box::default(),
            lines: edit.size(),
            has_stub: false,
            added: only(&added, &removed),
            removed: only(&removed, &added),
        }
    }

    /// Narrows the fingerprint of `edit`, a change to the sibling's `old` file, to what a port still has to do. `own`
    /// says whether the port has a line.
    pub fn owed(&self, edit: &CodeDiff, sibling: &Port, old: &[u8], own: &dyn Fn(&str) -> bool) -> Self {
        let new_lines = edit.added().filter(|line| is_significant(line)).take(thresholds::FINGERPRINT_SIZE);
        let new_lines = new_lines.filter(|line| !contains_text(old, line) && !own(line));
        let sample = |digests: &[u32]| digests[..digests.len().min(thresholds::FINGERPRINT_SIZE)].into();
        Self {
            added: sample(&self.added),
            removed: sample(&self.removed),
            scopes: self.scopes.clone(),
            new_lines: sorted(new_lines.map(|line| line_digest(sibling, line))),
            ..*self
        }
    }

    /// Whether `made`, a change to the port's file, repeats nearly all the lines of this one.
    pub fn is_made_by(&self, made: &Self) -> bool {
        let lines = self.added.len() + self.removed.len();
        let added = shared(&self.added, &made.added);
        let same_lines = added + shared(&self.removed, &made.removed);
        let is_specific = match self.new_lines.len() {
            0 => thresholds::HALF.is_reached(shared(&self.scopes, &made.scopes), self.scopes.len()),
            new_lines => thresholds::HALF.is_exceeded(shared(&self.new_lines, &made.added), new_lines),
        };
        lines > 0
            && is_specific
            && thresholds::SAME_CHANGE_LINES.is_reached(same_lines, lines)
            && thresholds::SAME_CHANGE_LINES.is_reached(added, self.added.len())
    }

    /// Whether `made` repeats most of this change, counting only its removed lines and those that are new to both files.
    pub fn is_reworked_by(&self, made: &Self) -> bool {
        let adds = shared(&self.new_lines, &made.added);
        let removes = shared(&self.removed, &made.removed);
        thresholds::HALF.is_exceeded(adds + removes, self.new_lines.len() + self.removed.len())
    }

    /// Whether `made` is at least half as large as this change, and touches at least half of the same functions.
    pub fn is_covered_by(&self, made: &Self) -> bool {
        !self.scopes.is_empty()
            && thresholds::HALF.is_reached(made.lines, self.lines)
            && thresholds::HALF.is_reached(shared(&self.scopes, &made.scopes), self.scopes.len())
    }

    pub fn is_in(&self, scope: &Option<String>) -> bool {
        self.scopes.contains(&(digest(scope) as u32))
    }

    /// Whether `later`, a change to the same file, removes every line that `self` added. If `self` only removed lines,
    /// whether `later` restores them.
    pub fn is_erased_by(&self, later: &Self) -> bool {
        let restores = self.added.is_empty() && !self.removed.is_empty() && self.is_restored_by(later);
        restores || (!self.added.is_empty() && shared(&self.added, &later.removed) == self.added.len())
    }

    /// Whether `other`, a change to another file, adds most of the lines that this one added.
    pub fn is_moved_to(&self, other: &Self) -> bool {
        thresholds::HALF.is_exceeded(shared(&self.added, &other.added), self.added.len())
    }

    /// Whether `later` adds back every line that this one removed.
    pub fn is_restored_by(&self, later: &Self) -> bool {
        shared(&self.removed, &later.added) == self.removed.len()
    }

    /// Whether this change adds lines that `earlier` did not remove. If those are only a sample, it cannot tell.
    pub fn adds_to(&self, earlier: &Self) -> bool {
        earlier.removed.len() < thresholds::FINGERPRINT_SIZE && shared(&self.added, &earlier.removed) < self.added.len()
    }

    pub fn is_same_size(&self, other: &Self) -> bool {
        self.lines == other.lines
    }

    /// Those of its functions, of its added lines and of its removed lines. It has no function if it could not be read.
    pub fn digests(&self) -> (&[u32], &[u32], &[u32]) {
        (&self.scopes, &self.added, &self.removed)
    }
}
