//! Small readers of source text.

use std::borrow::Cow;

use foldhash::HashSet;
use regex::Regex;

use crate::code::{Language, MAX_FILE_BYTES, identifiers};
use crate::hash::digest;

pub(super) fn pattern(text: &str) -> Regex {
    // ASCII classes match much faster than Unicode's.
    let text = text.replace(r"\w", "[[:word:]]").replace(r"\W", "[[:^word:]]").replace(r"\b", r"(?-u:\b)");
    Regex::new(&text).expect("a fixed pattern")
}

pub(super) struct Source<'a> {
    pub path: &'a str,
    pub text: Cow<'a, str>,
    /// The same lines, without their comments.
    pub code: String,
}

impl<'a> Source<'a> {
    /// `None` for a file that is too large, or is no text.
    pub fn new(path: &'a str, content: &'a [u8]) -> Option<Self> {
        (content.len() <= MAX_FILE_BYTES && !content.contains(&0)).then(|| {
            let code = String::from_utf8_lossy(&Language::of(path).without_comments(content)).into_owned();
            Self { path, text: String::from_utf8_lossy(content), code }
        })
    }
}

/// The names in some code, and those that its macros may paste together.
#[derive(Default)]
pub(super) struct Names {
    words: HashSet<u64>,
    prefixes: HashSet<u64>,
    suffixes: HashSet<u64>,
}

impl Names {
    pub fn add(&mut self, code: &str) {
        self.words.extend(identifiers(code).map(digest));
        let is_edge = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        for (at, paste) in code.match_indices("##") {
            self.prefixes.extend(code[..at].trim_end().rsplit(is_edge).next().map(digest));
            self.suffixes.extend(code[at + paste.len()..].trim_start().split(is_edge).next().map(digest));
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.words.contains(&digest(name)) || self.pastes(name)
    }

    pub fn pastes(&self, name: &str) -> bool {
        let mut halves = (1..name.len()).filter_map(|at| name.split_at_checked(at));
        halves.any(|(start, end)| {
            let [start, end] = [start, end].map(digest);
            (self.prefixes.contains(&start) && self.words.contains(&end))
                || (self.words.contains(&start) && self.suffixes.contains(&end))
        })
    }
}

pub(super) fn extension(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub(super) fn indent(line: &str) -> usize {
    line.bytes().map_while(|byte| [(b' ', 1), (b'\t', 8)].into_iter().find(|it| it.0 == byte)).map(|it| it.1).sum()
}

/// The word and the rest of a line for the preprocessor.
pub(super) fn directive(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix('#').map(str::trim_start)
}

/// The lines of `code`, with those for the preprocessor left empty. They say nothing about nesting.
pub(super) fn lines_without_directives(code: &str) -> Vec<&str> {
    let mut goes_on = false;
    let keep = |line| {
        let is_directive = goes_on || directive(line).is_some();
        goes_on = is_directive && line.trim_end().ends_with('\\');
        if is_directive { "" } else { line.trim_end() }
    };
    code.lines().map(keep).collect()
}
