//! What a commit did to one file's code, with comments and layout left out.

mod diff;
mod text;

pub(crate) use text::{holds, names, sampled_scopes};

/// A larger file is judged by its path alone.
pub(crate) const MAX_FILE_BYTES: usize = 8 << 20;

#[derive(Debug, Default)]
pub(crate) struct Hunk {
    /// The function or class around it.
    pub scope: Option<String>,
    pub removed: Vec<String>,
    pub added: Vec<String>,
}

/// It has no hunks if only comments or white space changed.
#[derive(Debug, Default)]
pub(crate) struct Edit {
    pub hunks: Vec<Hunk>,
}

impl Edit {
    pub fn between(path: &str, old: &[u8], new: &[u8]) -> Self {
        let hunks = diff::changes(old, new).into_iter().filter_map(|(gone, came)| {
            let (removed, added) = (text::code_lines(path, old, gone.clone()), text::code_lines(path, new, came));
            let differs = !visible(&removed).eq(visible(&added));
            differs.then(|| Hunk { scope: text::scope(old, gone.start), removed, added })
        });
        let edit = Self { hunks: hunks.collect() };
        if visible(edit.removed()).eq(visible(edit.added())) && edit.is_within_one_scope() {
            Self::default()
        } else {
            edit
        }
    }

    /// The same text taken out here and put back there is a change, unless it is one statement wrapped anew.
    fn is_within_one_scope(&self) -> bool {
        self.hunks.iter().all(|hunk| !hunk.added.is_empty() && !hunk.removed.is_empty())
    }

    /// Leaves out what a merge took from another parent, whose version of the file is `other`.
    pub fn without(mut self, other: &[u8]) -> Self {
        for hunk in &mut self.hunks {
            hunk.added.retain(|line| !holds(other, line));
            hunk.removed.retain(|line| holds(other, line));
        }
        self.hunks.retain(|hunk| hunk.added.iter().chain(&hunk.removed).any(|line| is_telling(line)));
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

/// Whether a line says more than `}` or `else` does.
pub(crate) fn is_telling(line: &str) -> bool {
    names(line).any(|name| !["else", "break", "return", "endif", "do", "end", "default"].contains(&name))
}

fn visible<'a>(lines: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = u8> {
    lines.into_iter().flat_map(|line| line.bytes()).filter(|byte| !byte.is_ascii_whitespace())
}
