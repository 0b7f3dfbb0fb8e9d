//! Finds the stubs that a change leaves in a port, and those that it fills in.

use std::cell::LazyCell;

use super::settings::Settings;
use super::symbols::{Symbol, of_function};
use crate::code::{Hunk, Language, is_significant, scope};
use crate::hash::digest;
use crate::ports::Port;

/// One symbol for each stub that `hunk` adds: its function's if the hunk defines that, and else one for its line.
pub(super) fn added(hunk: &Hunk, settings: &Settings, port: &Port) -> Vec<Symbol> {
    let is_kept = |line: &String| hunk.removed.contains(line);
    let stubs = hunk.added.iter().enumerate().filter(|(_, line)| settings.is_stub(line) && !is_kept(line));
    let symbol = |(at, _)| match hunk.definitions.iter().rev().find(|(start, _)| *start <= at) {
        Some((_, function)) => of_function(function, port),
        None => of_line(hunk, &hunk.added, at),
    };
    stubs.map(symbol).collect()
}

/// The symbols of the stubs and empty functions in which `hunks` put code. `file` is their result, in `language`.
pub(super) fn filled(
    hunks: &[Hunk],
    file: &[u8],
    language: &Language,
    settings: &Settings,
    port: &Port,
) -> Vec<Symbol> {
    // A stub that only moves within its function is not filled.
    let has_stub = |hunk: &&Hunk| hunk.added.iter().any(|line| settings.is_stub(line));
    let moved_in: Vec<_> = hunks.iter().filter(has_stub).flat_map(Hunk::functions).collect();
    let stubbed = LazyCell::new(|| stubbed_functions(file, language, settings));
    let mut symbols = Vec::new();
    for hunk in hunks.iter().filter(|hunk| !has_stub(hunk) && hunk.added.iter().any(|line| is_significant(line))) {
        let stubs: Vec<_> = (0..hunk.removed.len()).filter(|&at| settings.is_stub(&hunk.removed[at])).collect();
        let [before, after] = &hunk.neighbours;
        let was_empty = (hunk.removed.is_empty() && before.ends_with('{') && after == "}")
            || hunk.removed.iter().any(|line| is_empty_body(line));
        if (!was_empty && stubs.is_empty()) || hunk.last_function().is_some_and(|it| moved_in.contains(&it)) {
            continue;
        }
        let is_whole = |function: &&str| {
            !empty_functions(hunk).any(|empty| empty == *function) && !stubbed.iter().any(|(it, _)| it == function)
        };
        symbols.extend(hunk.functions().filter(is_whole).map(|function| of_function(function, port)));
        symbols.extend(stubs.into_iter().map(|at| of_line(hunk, &hunk.removed, at)));
    }
    symbols
}

/// The functions of `file` that have a stub, each with whether the stub is its whole body.
pub(super) fn stubbed_functions(file: &[u8], language: &Language, settings: &Settings) -> Vec<(String, bool)> {
    let text = String::from_utf8_lossy(file);
    let stubbed = settings.stubs_in(&text).filter_map(|at| {
        let file = text.as_bytes();
        let line = text[..at].rfind('\n').map_or(0, |end| end + 1)
            ..text[at..].find('\n').map_or(file.len(), |end| at + end + 1);
        let is_code = settings.is_stub(&String::from_utf8_lossy(&language.code_in(file, line.clone())));
        let function = scope(language, file, line.start).filter(|_| is_code)?;
        let next = text[line.end..].split_inclusive('\n').next().unwrap_or_default();
        let is_whole = text[..line.start].trim_end().ends_with('{')
            && next.trim() == "}"
            && scope(language, file, line.end + next.len()).is_none_or(|outer| outer != function);
        Some((function, is_whole))
    });
    stubbed.collect()
}

/// The functions that `hunk` defines with nothing in them.
pub(super) fn empty_functions(hunk: &Hunk) -> impl Iterator<Item = &str> {
    let is_empty = |start: usize| {
        let lines = &hunk.added[start..];
        lines.iter().position(|line| line.contains('{')).is_some_and(|open| {
            is_empty_body(&lines[open])
                || (lines[open].ends_with('{') && lines.get(open + 1).unwrap_or(&hunk.neighbours[1]) == "}")
        })
    };
    hunk.definitions.iter().filter(move |(start, _)| is_empty(*start)).map(|(_, name)| name.as_str())
}

fn is_empty_body(line: &str) -> bool {
    line.ends_with("{}") || line.ends_with("{ }")
}

/// A large function may have the same stub many times, so the line before it tells them apart.
fn of_line(hunk: &Hunk, lines: &[String], at: usize) -> Symbol {
    let before = at.checked_sub(1).map_or(&hunk.neighbours[0], |before| &lines[before]);
    digest((&hunk.scope, before, &lines[at]))
}

/// Whether `hunk` adds stubs, and little else.
pub(super) fn is_mostly_stubs(hunk: &Hunk, settings: &Settings) -> bool {
    let stubs = hunk.added.iter().filter(|line| settings.is_stub(line)).count();
    stubs > 0 && hunk.added.len() <= stubs * crate::thresholds::LINES_PER_STUB
}
