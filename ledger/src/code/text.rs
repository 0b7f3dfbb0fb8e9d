//! Finds lines of code, identifiers and the function around a place in source text.

use std::ops::Range;

use memchr::memmem;

use super::language::Language;

/// A line without its comments and its indentation.
pub(super) struct Line {
    pub text: String,
    /// The function or other definition that starts on it.
    pub defines: Option<String>,
}

/// The lines in `range` that hold code.
pub(super) fn code_lines(language: &Language, file: &[u8], range: Range<usize>) -> Vec<Line> {
    let code = language.code_in(file, range);
    let code = String::from_utf8_lossy(&code);
    let lines = code.lines().filter_map(|line| {
        let line = line.trim_start_matches('\u{feff}').trim_end_matches(['\\', ' ', '\t', '\r']);
        let text = line.trim_start();
        // DynASM starts each line of assembly with a bar, and so each comment there too.
        let is_code = !text.is_empty() && text != "|";
        is_code.then(|| Line { text: text.to_owned(), defines: language.definition(line).map(str::to_owned) })
    });
    lines.collect()
}

/// The lines that end before the byte `at`, nearest first.
fn lines_before(file: &[u8], at: usize) -> impl Iterator<Item = &[u8]> {
    let starts = memchr::memrchr_iter(b'\n', &file[..at.saturating_sub(1)]).map(|end| end + 1).chain([0]);
    starts.scan(at, |end, start| Some(&file[start..std::mem::replace(end, start)]))
}

/// The nearest line of code before `range`, and the nearest after it. Either is empty if there is none.
pub(super) fn neighbours(language: &Language, file: &[u8], range: Range<usize>) -> [String; 2] {
    // Only a few lines are read, and so the inside of a long comment may pass for code.
    let code = |line: &[u8]| code_lines(language, line, 0..line.len()).pop().map(|line| line.text);
    let before = lines_before(file, range.start).find_map(code);
    let after = file[range.end..].split(|&byte| byte == b'\n').find_map(code);
    [before, after].map(Option::unwrap_or_default)
}

fn is_identifier_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(crate) fn identifiers(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c| !is_identifier_char(c)).filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}

/// How often `file` contains `text`, not counting matches inside a longer identifier.
pub(crate) fn occurrences<'a>(file: &'a [u8], text: &'a str) -> impl Iterator<Item = usize> {
    let joins = |byte: Option<&u8>| byte.is_some_and(|&byte| is_identifier_char(byte.into()));
    memmem::find_iter(file, text).filter(move |&at| {
        let runs_in = text.starts_with(is_identifier_char) && joins(file[..at].last());
        let runs_on = text.ends_with(is_identifier_char) && joins(file.get(at + text.len()));
        !runs_in && !runs_on
    })
}

pub(crate) fn contains_text(file: &[u8], text: &str) -> bool {
    occurrences(file, text).next().is_some()
}

pub(crate) fn defines(language: &Language, file: &[u8], name: &str) -> bool {
    occurrences(file, name).any(|at| {
        let start = memchr::memrchr(b'\n', &file[..at]).map_or(0, |end| end + 1);
        let line = file[start..].split(|&byte| byte == b'\n').next().unwrap_or_default();
        language.definition(String::from_utf8_lossy(line).trim_end()) == Some(name)
    })
}

/// The name of the function or other definition that contains the line at the byte `at`.
pub(crate) fn scope(language: &Language, file: &[u8], at: usize) -> Option<String> {
    // A closing brace ends every definition that is indented as far as it is.
    let mut closed = usize::MAX;
    for line in lines_before(file, at).filter(|line| language.may_define(line)) {
        let code = line.trim_ascii_start();
        let indent = line.len() - code.len();
        if code.starts_with(b"}") {
            closed = closed.min(indent);
        } else if indent < closed
            && let Some(name) = language.definition(String::from_utf8_lossy(line).trim_end())
        {
            let is_one_line = code.trim_ascii_end().ends_with(b"}");
            if is_one_line {
                closed = indent;
            } else if !code.starts_with(b"#") || lines_before(file, at).next().is_some_and(continues_macro) {
                return Some(name.to_owned());
            }
        }
        if closed == 0 {
            break;
        }
    }
    None
}

/// The preprocessor's conditions that hold at the byte `at`, innermost first. An `#else` branch has none.
pub(crate) fn conditions(file: &[u8], at: usize) -> impl Iterator<Item = String> {
    let directives = lines_before(file, at).filter_map(|line| Some(line.strip_prefix(b"#")?.trim_ascii()));
    // How many blocks that ended, or whose branch has been seen, still have their `#if` to come.
    let mut skipped = 0;
    directives.filter_map(move |directive| {
        let holds = skipped == 0;
        match directive {
            [b'e', b'n', b'd', b'i', b'f', ..] => skipped += 1,
            [b'e', b'l', ..] if holds => skipped = 1,
            [b'i', b'f', ..] if !holds => skipped -= 1,
            _ => {}
        }
        let is_condition = directive.starts_with(b"if") || directive.starts_with(b"elif");
        let is_negated = directive.starts_with(b"ifndef") || directive.starts_with(b"if !");
        (holds && is_condition && !is_negated).then(|| String::from_utf8_lossy(directive).into_owned())
    })
}

fn continues_macro(line: &[u8]) -> bool {
    line.trim_ascii_end().ends_with(b"\\")
}
