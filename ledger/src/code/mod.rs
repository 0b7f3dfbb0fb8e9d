//! How a commit changed the code in one file, ignoring comments and white space.

mod diff;
mod language;
mod text;

pub(crate) use language::Language;
pub(crate) use text::{conditions, contains_text, defines, identifiers, occurrences, scope};

/// A larger file is not read. Any change to it counts as a change of code.
pub(crate) const MAX_FILE_BYTES: usize = 8 << 20;

#[derive(Debug, Default)]
pub(crate) struct Hunk {
    /// Its offset in the old file, in bytes.
    pub start: usize,
    /// The name of the function or class that contains the hunk.
    pub scope: Option<String>,
    pub removed: Vec<String>,
    pub added: Vec<String>,
    /// The definitions that start among the added lines, each with the index of its line.
    pub definitions: Vec<(usize, String)>,
    /// The unchanged line of code before the hunk, and the one after it.
    pub neighbours: [String; 2],
}

impl Hunk {
    /// The function that contains the added line at `index`.
    pub fn scope_of(&self, index: usize) -> Option<&str> {
        let defined = self.definitions.iter().rev().find(|(start, _)| *start <= index);
        defined.map(|(_, name)| name.as_str()).or(self.scope.as_deref())
    }

    /// Whether it adds at least twice as many lines as it removes.
    pub fn mostly_adds(&self) -> bool {
        self.added.len() >= 2 * self.removed.len()
    }

    /// The function in which the hunk ends.
    pub fn last_function(&self) -> Option<&str> {
        self.scope_of(self.added.len())
    }

    /// The functions that the hunk changes or defines.
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.scope.iter().chain(self.definitions.iter().map(|(_, name)| name)).map(String::as_str)
    }
}

/// The changed lines of one file. It has no hunks if only comments or white space changed.
#[derive(Debug, Default)]
pub(crate) struct CodeDiff {
    pub hunks: Vec<Hunk>,
}

impl CodeDiff {
    pub fn between(path: &str, old: &[u8], new: &[u8]) -> Self {
        let language = Language::of(path);
        let hunks = diff::changes(old, new).into_iter().filter_map(|(gone, came)| {
            let removed: Vec<_> =
                text::code_lines(language, old, gone.clone()).into_iter().map(|line| line.text).collect();
            let (added, defined): (Vec<_>, Vec<_>) =
                text::code_lines(language, new, came).into_iter().map(|line| (line.text, line.defines)).unzip();
            (without_layout(language, &removed) != without_layout(language, &added)).then(|| Hunk {
                start: gone.start,
                scope: scope(language, old, gone.start),
                removed,
                added,
                definitions: defined.into_iter().enumerate().filter_map(|(at, name)| Some((at, name?))).collect(),
                neighbours: text::neighbours(language, old, gone),
            })
        });
        let edit = Self { hunks: hunks.collect() };
        if edit.only_replaces_in_place()
            && without_layout(language, edit.removed()) == without_layout(language, edit.added())
        {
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
            let is_own: Vec<bool> = hunk.added.iter().map(|line| !contains_text(other, line)).collect();
            for (at, _) in &mut hunk.definitions {
                *at = is_own[..*at].iter().filter(|&&is_own| is_own).count();
            }
            let mut is_own = is_own.into_iter();
            hunk.added.retain(|_| is_own.next() == Some(true));
            hunk.definitions.retain(|(at, _)| *at < hunk.added.len());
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

/// The lines joined, without the white space outside string literals.
fn without_layout<'a>(language: &Language, lines: impl IntoIterator<Item = &'a String>) -> Vec<u8> {
    let mut code = Vec::new();
    for line in lines {
        let mut rest = line.as_bytes();
        while let Some(first) = rest.first() {
            let (token, after) = rest.split_at(language.literal_length(rest).unwrap_or(1));
            code.extend(token.iter().filter(|_| !first.is_ascii_whitespace()));
            rest = after;
        }
    }
    code
}
