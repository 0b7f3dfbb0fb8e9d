//! Finds comments, identifiers and function names in source text, without knowing its language.

use std::collections::BTreeSet;
use std::ops::Range;

use memchr::memmem;

use crate::thresholds::FUNCTION_SAMPLES;

/// How far back to search for the start of a comment or a function.
const LOOK_BACK_BYTES: usize = 1 << 15;
/// Files in which `#` starts a comment rather than a directive.
const HASH_COMMENTED: &[&str] =
    &["py", "sh", "rb", "pl", "gn", "gni", "gyp", "gypi", "cmake", "mk", "toml", "yml", "yaml"];

/// The lines in `range`, trimmed and with comments removed. Lines that are then empty are dropped.
pub(super) fn code_lines(path: &str, file: &[u8], range: Range<usize>) -> Vec<String> {
    if range.is_empty() {
        return Vec::new();
    }
    let has_hash_comments = path.rsplit_once('.').is_some_and(|(_, ending)| HASH_COMMENTED.contains(&ending));
    let mut in_comment = !has_hash_comments && is_in_comment(file, range.start);
    let text = String::from_utf8_lossy(&file[range]);
    let code = text.lines().map(|line| {
        if has_hash_comments && line.trim_start().starts_with('#') {
            return String::new();
        }
        if has_hash_comments { line.trim().to_owned() } else { without_comments(line, &mut in_comment) }
    });
    code.filter(|line| !line.is_empty() && line != "|").collect()
}

fn is_in_comment(file: &[u8], at: usize) -> bool {
    let before = &file[at.saturating_sub(LOOK_BACK_BYTES)..at];
    let Some(star) = memchr::memrchr_iter(b'*', before).find(|&star| {
        before.get(star + 1) == Some(&b'/') || star.checked_sub(1).is_some_and(|slash| before[slash] == b'/')
    }) else {
        return false;
    };
    let start = memchr::memrchr(b'\n', &before[..star]).map_or(0, |end| end + 1);
    let end = memchr::memchr(b'\n', &before[star..]).map_or(before.len(), |length| star + length);
    let mut in_comment = false;
    without_comments(&String::from_utf8_lossy(&before[start..end]), &mut in_comment);
    in_comment
}

fn without_comments(line: &str, in_comment: &mut bool) -> String {
    let bytes = line.as_bytes();
    let mut code = String::new();
    let mut at = 0;
    let mut start = 0;
    let mut in_string = false;
    while at < bytes.len() {
        match &bytes[at..] {
            [b'*', b'/', ..] if *in_comment => (*in_comment, start, at) = (false, at + 2, at + 1),
            _ if *in_comment => {}
            [b'\\', ..] if in_string => at += 1,
            [b'"', ..] => in_string = !in_string,
            _ if in_string => {}
            [b'/', b'/', ..] => break,
            [b'/', b'*', ..] => {
                code += &line[start..at];
                *in_comment = true;
                at += 1;
            }
            _ => {}
        }
        at += 1;
    }
    if !*in_comment {
        code += &line[start..at.min(line.len())];
    }
    code.trim_start_matches(['\u{feff}', ' ', '\t']).trim_end_matches(['\\', ' ', '\t', '\r']).to_owned()
}

fn is_identifier_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(crate) fn identifiers(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c| !is_identifier_char(c)).filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}

/// Whether `file` contains `text`, not counting matches inside a longer identifier.
pub(crate) fn contains_text(file: &[u8], text: &str) -> bool {
    let joins = |byte: Option<&u8>| byte.is_some_and(|&byte| is_identifier_char(byte.into()));
    memmem::find_iter(file, text).any(|at| {
        let runs_in = text.starts_with(is_identifier_char) && joins(file[..at].last());
        let runs_on = text.ends_with(is_identifier_char) && joins(file.get(at + text.len()));
        !runs_in && !runs_on
    })
}

/// The name of the function or class that contains the byte `at`, taken from the nearest unindented line above it.
pub(super) fn scope(file: &[u8], at: usize) -> Option<String> {
    let before = &file[at.saturating_sub(LOOK_BACK_BYTES)..at];
    for start in memchr::memrchr_iter(b'\n', before).map(|end| end + 1).chain((before.len() == at).then_some(0)) {
        match before.get(start) {
            Some(b'}') => return None,
            Some(first) if first.is_ascii_alphabetic() => {
                let line = before[start..].split(|&byte| byte == b'\n').next().unwrap_or_default();
                let line = String::from_utf8_lossy(line);
                let line = line.trim_end();
                if line.ends_with([';', '}']) {
                    return None;
                }
                if let Some(name) = declared(line) {
                    return Some(name.to_owned());
                }
            }
            _ => {}
        }
    }
    None
}

/// The names of the functions found at evenly spaced places in a file.
pub(crate) fn sampled_scopes(file: &[u8]) -> BTreeSet<String> {
    (1..FUNCTION_SAMPLES).filter_map(|step| scope(file, file.len() * step / FUNCTION_SAMPLES)).collect()
}

fn declared(line: &str) -> Option<&str> {
    if let Some((head, _)) = line.split_once('(') {
        return head
            .trim_end()
            .rsplit(|c| !is_identifier_char(c) && c != ':' && c != '~')
            .next()
            .filter(|name| !name.is_empty());
    }
    let mut words = identifiers(line);
    words.find(|word| ["class", "struct", "enum", "impl"].contains(word)).and_then(|_| words.next())
}
