//! How a commit changed the code in one file, ignoring comments and white space.

mod diff;
#[allow(dead_code, reason = "the rules do not use it yet")]
pub(crate) mod language;
mod text;

pub(crate) use language::Language;
pub(crate) use text::{contains_text, identifiers, sampled_scopes};

/// A larger file is not read. Any change to it counts as a change of code.
pub(crate) const MAX_FILE_BYTES: usize = 8 << 20;

#[derive(Debug, Default)]
pub(crate) struct Hunk {
    /// The name of the function or class that contains the hunk.
    pub scope: Option<String>,
    pub removed: Vec<String>,
    pub added: Vec<String>,
}

/// The changed lines of one file. It has no hunks if only comments or white space changed.
#[derive(Debug, Default)]
pub(crate) struct CodeDiff {
    pub hunks: Vec<Hunk>,
}

impl CodeDiff {
    pub fn between(path: &str, old: &[u8], new: &[u8]) -> Self {
        let hunks = diff::changes(old, new).into_iter().filter_map(|(gone, came)| {
            let removed = text::code_lines(path, old, gone.clone());
            let added = text::code_lines(path, new, came);
            let differs = !non_blank_bytes(&removed).eq(non_blank_bytes(&added));
            differs.then(|| Hunk { scope: text::scope(old, gone.start), removed, added })
        });
        let edit = Self { hunks: hunks.collect() };
        if non_blank_bytes(edit.removed()).eq(non_blank_bytes(edit.added())) && edit.only_replaces_in_place() {
            Self::default()
        } else {
            edit
        }
    }

    /// Whether every hunk replaces lines in place, as rewrapping does. Moved code has a hunk that only adds or removes.
    fn only_replaces_in_place(&self) -> bool {
        self.hunks.iter().all(|hunk| !hunk.added.is_empty() && !hunk.removed.is_empty())
    }

    /// For a merge commit: drops the lines that came from another parent, whose version of the file is `other`.
    pub fn without(mut self, other: &[u8]) -> Self {
        for hunk in &mut self.hunks {
            hunk.added.retain(|line| !contains_text(other, line));
            hunk.removed.retain(|line| contains_text(other, line));
        }
        self.hunks.retain(|hunk| hunk.added.iter().chain(&hunk.removed).any(|line| is_significant(line)));
        self
    }

    pub fn added(&self) -> impl Iterator<Item = &String> {
        self.hunks.iter().flat_map(|hunk| &hunk.added)
    }

    pub fn removed(&self) -> impl Iterator<Item = &String> {
        self.hunks.iter().flat_map(|hunk| &hunk.removed)
    }

    pub fn size(&self) -> usize {
        self.added().count() + self.removed().count()
    }
}

/// Whether a line is specific enough to compare. Lines such as `}` and `else` are not.
pub(crate) fn is_significant(line: &str) -> bool {
    identifiers(line).any(|name| !["else", "break", "return", "endif", "do", "end", "default"].contains(&name))
}

fn non_blank_bytes<'a>(lines: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = u8> {
    lines.into_iter().flat_map(|line| line.bytes()).filter(|byte| !byte.is_ascii_whitespace())
}
