//! Where and how a `.status` file is edited.

use std::ops::Range;

use super::platform::Platform;
use super::status::{Entry, Guard, Section, StatusFile};
use super::text::{Splice, line_break, lines};

pub(super) fn other_arches(platform: &Platform) -> impl Iterator<Item = Platform> {
    let all = Platform::arches().map(|arch| platform.with_arch(arch));
    all.filter(|other| {
        other.text("arch") != platform.text("arch")
            || (has_two_byte_orders(platform) && other.text("byteorder") != platform.text("byteorder"))
    })
}

/// Whether the architecture's name is ambiguous: V8 calls both byte orders `ppc64`.
fn has_two_byte_orders(platform: &Platform) -> bool {
    platform.text("arch") == "ppc64"
}

/// A condition that matches only this architecture or, if `holds` is false, every other architecture.
fn arch_condition(platform: &Platform, holds: bool) -> String {
    let (arch, order) = (platform.text("arch"), platform.text("byteorder"));
    // V8's runner knows only its own architectures as bare words.
    let is_bare = Platform::v8_arches().any(|known| known == arch);
    let arch = if is_bare { arch.to_owned() } else { format!("\"{arch}\"") };
    match (holds, has_two_byte_orders(platform)) {
        (true, false) => format!("arch == {arch}"),
        (false, false) => format!("arch != {arch}"),
        (true, true) => format!("arch == {arch} and byteorder == {order}"),
        (false, true) => format!("(arch != {arch} or byteorder != {order})"),
    }
}

/// Whether the guard holds on this architecture and on no other, whatever the mode and the flags.
fn is_only_for_arch(guard: &Guard, platform: &Platform) -> bool {
    let condition = &guard.condition;
    condition.is_about_arch()
        && condition.holds(platform)
        && !other_arches(platform).any(|other| condition.holds(&other))
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

/// The start of the line, if only blanks lie between it and `at`.
fn line_start(text: &str, at: usize) -> Option<usize> {
    let before = text[..at].trim_end_matches([' ', '\t']);
    before.ends_with(['\n', '\r']).then_some(before.len())
}

/// Puts whole lines in front of a closing bracket.
fn before_bracket(text: &str, close: usize, missing_comma: Option<usize>, lines: &[String]) -> Vec<Splice> {
    let end = line_break(text);
    let lines: String = lines.iter().flat_map(|line| [line, end]).collect();
    let lines = match line_start(text, close) {
        Some(start) => Splice::insert(start, lines),
        None => Splice::insert(close, format!("{end}{lines}")),
    };
    missing_comma.map(|at| Splice::insert(at, ",")).into_iter().chain([lines]).collect()
}

pub(super) fn disable(file: &StatusFile, text: &str, pattern: &str, platform: &Platform, comment: &str) -> Vec<Splice> {
    let entry_lines = |indent: &str| {
        let comment = (!comment.is_empty()).then(|| format!("{indent}# {comment}"));
        comment.into_iter().chain([format!("{indent}{}: [SKIP],", quote(pattern))]).collect::<Vec<_>>()
    };
    let Some(section) = file.sections.iter().find(|section| is_only_for_arch(&section.guard, platform)) else {
        let condition = arch_condition(platform, true);
        let follows_blank = text[..file.close].ends_with(&line_break(text).repeat(2));
        let blank = (!follows_blank).then(String::new);
        let open = blank.into_iter().chain([format!("[{}, {{", quote(&condition))]).collect();
        let lines = [open, entry_lines("  "), vec![format!("}}],  # {condition}")]].concat();
        return before_bracket(text, file.close, file.missing_comma, &lines);
    };
    // A second entry with the same pattern would replace the first.
    if let Some(Entry { value, bracketed, .. }) = section.entries.iter().rfind(|entry| entry.info.pattern == pattern) {
        return match bracketed {
            true => vec![Splice::insert(value.start + 1, "SKIP, ")],
            false => vec![Splice::insert(value.start, "[SKIP, "), Splice::insert(value.end, "]")],
        };
    }
    let last = section.entries.last();
    let indent = last.and_then(|entry| Some(&text[line_start(text, entry.span.start)?..entry.span.start]));
    // Add a blank line, so that the comment above does not apply to the new entry.
    let blank = last.map(|_| String::new());
    let lines: Vec<_> = blank.into_iter().chain(entry_lines(indent.unwrap_or("  "))).collect();
    before_bracket(text, section.close, section.missing_comma, &lines)
}

/// Finds one outcome that disables the test, and excludes this architecture from it. Returns no edits if none is found.
pub(super) fn enable(file: &StatusFile, text: &str, pattern: &str, platform: &Platform) -> Vec<Splice> {
    let sections = file.sections.iter().filter(|section| section.guard.condition.holds(platform));
    let mut entries =
        sections.flat_map(|section| section.entries.iter().enumerate().map(move |(at, entry)| (section, at, entry)));
    let found = entries.find_map(|(section, at, entry)| {
        let counts = entry.info.pattern == pattern && entry.replaced_by.is_none();
        Some((section, at, entry, entry.items.iter().position(|item| counts && item.disables(platform))?))
    });
    let Some((section, at, entry, index)) = found else { return Vec::new() };
    let item = &entry.items[index];

    let in_own_section = is_only_for_arch(&section.guard, platform);
    if in_own_section || item.guard.as_ref().is_some_and(|guard| is_only_for_arch(guard, platform)) {
        let says_more = entry.items.iter().enumerate().any(|(other, item)| other != index && !item.is_plain_pass());
        let replaces_another = section.entries[..at].iter().any(|earlier| earlier.info.pattern == pattern);
        let range = match (index.checked_sub(1), entry.items.get(index + 1)) {
            _ if !says_more && !replaces_another => whole_entry(text, section, at),
            (Some(previous), _) => entry.items[previous].span.end..item.span.end,
            (None, Some(next)) => item.span.start..next.span.start,
            (None, None) => return vec![Splice::replace(item.span.clone(), "PASS")],
        };
        return vec![Splice::replace(range, "")];
    }
    let elsewhere = arch_condition(platform, false);
    if let Some(guard) = &item.guard {
        return vec![Splice::replace(guard.span.clone(), quote(&format!("({}) and {elsewhere}", guard.source)))];
    }
    let (open, close) = if entry.bracketed { ("[", "]") } else { ("[[", "]]") };
    vec![
        Splice::insert(item.span.start, format!("{open}{}, ", quote(&elsewhere))),
        Splice::insert(item.span.end, close),
    ]
}

/// An entry's lines, with its comment unless the next entry shares it.
fn whole_entry(text: &str, section: &Section, at: usize) -> Range<usize> {
    let entry = &section.entries[at];
    let rest = lines(&text[entry.span.end..]).next().map_or("", |(_, line)| line);
    let ends_its_line = rest.trim().is_empty() || rest.trim_start().starts_with('#');
    let comment = entry.comment.filter(|_| section.entries.get(at + 1).is_none_or(|next| !next.shares_comment));
    let Some(start) = line_start(text, comment.unwrap_or(entry.span.start)).filter(|_| ends_its_line) else {
        return entry.span.clone();
    };
    let end = entry.span.end + rest.len();
    // Also remove the blank line before the entry.
    let before = text[..start].strip_suffix(line_break(text)).filter(|before| before.ends_with(['\n', '\r']));
    let stands_alone = section.entries.get(at + 1).is_none_or(|next| !next.shares_comment);
    before.filter(|_| stands_alone).map_or(start, str::len)..end
}
