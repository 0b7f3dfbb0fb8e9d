//! A small record of a change, by which it is recognised in another port's file.

use std::collections::BTreeSet;

use crate::code::{Edit, holds, is_telling, names};
use crate::history::digest;
use crate::layout::{ANY_PORT, Port};

/// Of a larger change, an even sample is kept.
const MAX_DIGESTS: usize = 64;
/// Shorter names are mostly registers and mnemonics.
const MIN_NAME_BYTES: usize = 6;

/// Digests of the lines, the names and the functions in an edit.
#[derive(Debug, Clone, Default)]
pub(super) struct Imprint {
    added: Box<[u32]>,
    removed: Box<[u32]>,
    /// The names on added lines and on no removed line, and the reverse.
    added_names: Box<[u32]>,
    removed_names: Box<[u32]>,
    scopes: Box<[u32]>,
    lines: usize,
    /// Whether the change itself adds a stub, which its port may then add too.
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

fn long_names<'a>(lines: impl Iterator<Item = &'a String>) -> BTreeSet<&'a str> {
    lines.flat_map(|line| names(line)).filter(|name| name.len() >= MIN_NAME_BYTES).collect()
}

impl Imprint {
    /// Everything in an edit to a file of `port`.
    pub fn of(edit: &Edit, port: &Port) -> Self {
        let lines = |lines: &mut dyn Iterator<Item = &String>| {
            sorted(lines.filter(|line| is_telling(line)).map(|line| line_digest(port, line)))
        };
        let (added, removed) = (lines(&mut edit.added()), lines(&mut edit.removed()));
        let only =
            |these: &[u32], those: &[u32]| sorted(these.iter().copied().filter(|it| those.binary_search(it).is_err()));
        let (came, went) = (long_names(edit.added()), long_names(edit.removed()));
        Self {
            added_names: sorted(came.difference(&went).map(|name| digest(name) as u32)),
            removed_names: sorted(went.difference(&came).map(|name| digest(name) as u32)),
            scopes: sorted(edit.hunks.iter().map(|hunk| digest(&hunk.scope) as u32)),
            lines: edit.size(),
            has_stub: false,
            added: only(&added, &removed),
            removed: only(&removed, &added),
        }
    }

    /// What a port must do to have `edit`, which took a sibling's file from `old` to `new`.
    ///
    /// Only names that came into the file or left it count, and only where the port's `own` text differs.
    pub fn owed(&self, edit: &Edit, [old, new]: [&[u8]; 2], own: &dyn Fn(&str) -> bool) -> Self {
        let (came, went) = (long_names(edit.added()), long_names(edit.removed()));
        let came_in = came.difference(&went).take(MAX_DIGESTS).filter(|name| !holds(old, name) && !own(name));
        let left = went.difference(&came).take(MAX_DIGESTS).filter(|name| !holds(new, name) && own(name));
        let sample = |digests: &[u32]| digests[..digests.len().min(MAX_DIGESTS)].into();
        Self {
            added: sample(&self.added),
            removed: sample(&self.removed),
            added_names: sorted(came_in.map(|name| digest(name) as u32)),
            removed_names: sorted(left.map(|name| digest(name) as u32)),
            scopes: self.scopes.clone(),
            ..*self
        }
    }

    /// Whether `made`, an edit to the port's own file, is this change: nearly line for line, or name for name.
    pub fn is_made_by(&self, made: &Self) -> bool {
        let lines = self.added.len() + self.removed.len();
        let added = shared(&self.added, &made.added);
        let same_lines = added + shared(&self.removed, &made.removed);
        let by_lines = lines > 0 && same_lines * 5 >= lines * 4 && added * 5 >= self.added.len() * 4;
        let names = self.added_names.len() + self.removed_names.len();
        let same_names =
            shared(&self.added_names, &made.added_names) + shared(&self.removed_names, &made.removed_names);
        by_lines || (names > 0 && same_names == names && self.is_covered_by(made))
    }

    /// Whether `made` is about as large as this change, and in most of the same functions.
    pub fn is_covered_by(&self, made: &Self) -> bool {
        !self.scopes.is_empty()
            && made.lines * 2 >= self.lines
            && shared(&self.scopes, &made.scopes) * 2 >= self.scopes.len()
    }

    pub fn is_in(&self, scope: &Option<String>) -> bool {
        self.scopes.contains(&(digest(scope) as u32))
    }

    /// Whether `later`, an edit to the same sibling's file, takes out every line that this one put in.
    pub fn is_erased_by(&self, later: &Self) -> bool {
        let restores = self.added.is_empty() && !self.removed.is_empty() && self.is_restored_by(later);
        restores || (!self.added.is_empty() && shared(&self.added, &later.removed) == self.added.len())
    }

    /// Whether `other`, an edit to another file, puts in most of the lines that this one did.
    pub fn is_carried_by(&self, other: &Self) -> bool {
        shared(&self.added, &other.added) * 2 > self.added.len()
    }

    /// Whether `later` puts back every line that this one took out.
    pub fn is_restored_by(&self, later: &Self) -> bool {
        shared(&self.removed, &later.added) == self.removed.len()
    }

    pub fn is_same_size(&self, other: &Self) -> bool {
        self.lines == other.lines
    }

    /// Whether a `later` change to the same file is in the same function, or builds on this one.
    pub fn overlaps(&self, later: &Self) -> bool {
        let is_unread = self.scopes.is_empty() || later.scopes.is_empty();
        is_unread || shared(&self.scopes, &later.scopes) > 0 || shared(&self.added, &later.removed) > 0
    }
}
