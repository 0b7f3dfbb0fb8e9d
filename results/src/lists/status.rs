//! V8's `.status` files: a list of `[condition, {pattern: outcomes}]`.

use std::collections::HashMap;
use std::ops::Range;

use portbot_model::Outcome;
use portbot_model::text::suggest;

use super::condition::Condition;
use super::diagnostic::Diagnostic;
use super::platform::Platform;
use super::rule::{EntryInfo, Expect, Modifier};
use super::tokens::{Kind, Tokens};

const PASSES: u8 = 1;
const FAILS: u8 = 2;
const SKIPPED: u8 = 4;
const SLOW: u8 = 8;
const CRASHES: u8 = 16;
const TIMES_OUT: u8 = 32;
const NO_VARIANTS: u8 = 64;
const ANY_FAILURE: u8 = FAILS | CRASHES | TIMES_OUT;
const OUTCOMES: &[(&str, u8)] = &[
    ("PASS", PASSES),
    ("SKIP", SKIPPED),
    ("SLOW", SLOW),
    ("FAIL", FAILS),
    ("FAIL_OK", FAILS),
    ("CRASH", CRASHES),
    ("TIMEOUT", TIMES_OUT),
    ("PASS_OR_FAIL", PASSES | FAILS),
    ("FAIL_SLOPPY", PASSES | FAILS),
    ("FLAKY", PASSES | FAILS),
    ("OKAY", 0),
    ("HEAVY", 0),
    ("NO_VARIANTS", NO_VARIANTS),
    ("FAST_VARIANTS", 0),
    ("NO_IGNITION", 0),
    ("FAIL_PHASE_ONLY", 0),
    ("FUZZ_RARE", 0),
];

#[derive(Debug, Clone)]
pub(super) struct StatusFile {
    pub sections: Vec<Section>,
    /// Where the last section ends, if no comma follows it.
    pub missing_comma: Option<usize>,
    /// The offset of the last `]`.
    pub close: usize,
}

#[derive(Debug, Clone)]
pub(super) struct Section {
    pub guard: Guard,
    pub entries: Vec<Entry>,
    pub missing_comma: Option<usize>,
    /// The offset of its `}`.
    pub close: usize,
}

/// A condition and where it is written.
#[derive(Debug, Clone)]
pub(super) struct Guard {
    pub condition: Condition,
    pub source: String,
    pub span: Range<usize>,
    line: usize,
}

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub info: EntryInfo,
    /// The entry's text, from its pattern to its comma.
    pub span: Range<usize>,
    /// Where the comment just above it begins.
    pub comment: Option<usize>,
    /// Whether it shares the comment above the previous entry.
    pub shares_comment: bool,
    pub items: Vec<Item>,
    pub value: Range<usize>,
    pub bracketed: bool,
    /// The line of a later entry with the same pattern in this section. As in a Python dict, the later entry wins.
    pub replaced_by: Option<usize>,
}

/// One outcome, or `[condition, outcomes...]`.
#[derive(Debug, Clone)]
pub(super) struct Item {
    pub guard: Option<Guard>,
    words: Vec<String>,
    pub span: Range<usize>,
}

fn meaning(word: &str) -> Option<u8> {
    OUTCOMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(word)).map(|(_, meaning)| *meaning)
}

impl Item {
    fn meaning(&self, platform: &Platform) -> u8 {
        let applies = self.guard.as_ref().is_none_or(|guard| guard.condition.holds(platform));
        self.words.iter().filter(|_| applies).filter_map(|word| meaning(word)).fold(0, |all, one| all | one)
    }

    pub fn disables(&self, platform: &Platform) -> bool {
        self.meaning(platform) & (ANY_FAILURE | SKIPPED) != 0
    }

    pub fn is_plain_pass(&self) -> bool {
        self.guard.is_none() && self.words.iter().all(|word| meaning(word) == Some(PASSES))
    }
}

impl Entry {
    fn meaning(&self, platform: &Platform) -> u8 {
        self.items.iter().fold(0, |all, item| all | item.meaning(platform))
    }

    fn expect(&self, platform: &Platform) -> Option<Expect> {
        let all = self.meaning(platform);
        let all = if all & ANY_FAILURE == 0 { all } else { all | FAILS };
        let meanings =
            [(SKIPPED, Expect::Skip), (PASSES | FAILS, Expect::Flaky), (FAILS, Expect::Fail), (SLOW, Expect::Slow)];
        meanings.into_iter().find(|(needed, _)| all & needed == *needed).map(|(_, expect)| expect)
    }
}

impl StatusFile {
    pub fn evaluate(&self, platform: &Platform) -> Vec<(&EntryInfo, Option<Expect>)> {
        let mut entries = Vec::new();
        for section in &self.sections {
            let applies = section.guard.condition.holds(platform);
            for entry in &section.entries {
                let in_force = applies && entry.replaced_by.is_none();
                entries.push((&entry.info, in_force.then(|| entry.expect(platform)).flatten()));
            }
        }
        entries
    }

    /// Each modifier in force, with its entry.
    pub fn modifiers(&self, platform: &Platform) -> Vec<(&EntryInfo, Modifier)> {
        let sections = self.sections.iter().filter(|section| section.guard.condition.holds(platform));
        let mut found = Vec::new();
        for entry in sections.flat_map(|section| &section.entries).filter(|entry| entry.replaced_by.is_none()) {
            let all = entry.meaning(platform);
            let modifiers = [(SLOW, Modifier::Slow), (NO_VARIANTS, Modifier::NoVariants)].into_iter();
            found.extend(modifiers.filter(|(bit, _)| all & bit != 0).map(|(_, modifier)| (&entry.info, modifier)));
        }
        found
    }

    /// For each entry, the kinds of failure that it names.
    pub fn expected_failures(&self, platform: &Platform) -> Vec<Vec<Outcome>> {
        let kinds = [(FAILS, Outcome::Fail), (CRASHES, Outcome::Crash), (TIMES_OUT, Outcome::Timeout)];
        let meanings = self.sections.iter().flat_map(|section| &section.entries).map(|entry| entry.meaning(platform));
        meanings.map(|all| kinds.iter().filter(|(bit, _)| all & bit != 0).map(|(_, kind)| *kind).collect()).collect()
    }

    pub fn diagnostics(&self, platform: &Platform) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::new();
        let entries = || self.sections.iter().flat_map(|section| &section.entries);
        let nested = entries().flat_map(|entry| &entry.items).filter_map(|item| item.guard.as_ref());
        for guard in self.sections.iter().map(|section| &section.guard).chain(nested) {
            guard
                .condition
                .misspellings(platform, &mut |message| diagnostics.push(Diagnostic { line: guard.line, message }));
        }
        for entry in entries() {
            let mut warn = |message| diagnostics.push(Diagnostic { line: entry.info.line, message });
            if let Some(later) = entry.replaced_by {
                warn(format!("line {later} replaces this rule for `{}`; merge the two", entry.info.pattern));
            }
            for word in entry.items.iter().flat_map(|item| &item.words) {
                if meaning(word).is_some() || word.starts_with("--") || word.starts_with("Flags:") {
                    continue;
                }
                warn(match word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_') {
                    true => {
                        format!("unknown outcome `{word}`; {}", suggest(word, OUTCOMES.iter().map(|(known, _)| *known)))
                    }
                    false => {
                        format!("`{word}` is not an outcome; a condition needs brackets of its own: [['{word}', SKIP]]")
                    }
                });
            }
        }
        diagnostics
    }
}

pub(super) fn parse(text: &str) -> Result<StatusFile, Diagnostic> {
    let tokens = &mut Tokens::new(text, 1)?;
    let mut sections = Vec::new();
    let mut missing_comma = None;
    let mut count = 0;
    tokens.require("[")?;
    while !tokens.next_is("]") {
        let section = section(tokens, count)?;
        count += section.entries.len();
        sections.push(section);
        let end = tokens.previous_end;
        missing_comma = (!tokens.separator("]")?).then_some(end);
    }
    let close = tokens.take()?.span.start;
    if tokens.next.kind != Kind::End {
        return Err(tokens.unexpected("nothing after the last `]`"));
    }
    Ok(StatusFile { sections, missing_comma, close })
}

fn section(tokens: &mut Tokens, count: usize) -> Result<Section, Diagnostic> {
    tokens.require("[")?;
    let guard = guard(tokens)?;
    tokens.require(",")?;
    tokens.require("{")?;
    let mut entries = Vec::<Entry>::new();
    let mut missing_comma = None;
    // A comment applies to every entry below it, down to a blank line.
    let mut reason = String::new();
    while !tokens.next_is("}") {
        let above = tokens.gap.above.take();
        let comment = above.as_ref().map(|(_, start)| *start);
        let shares_comment = above.is_none() && !tokens.gap.has_blank_line;
        if !shares_comment {
            reason = above.map(|(words, _)| words).unwrap_or_default();
        }
        let line = tokens.next.line;
        Diagnostic::check_rule_count(count + entries.len(), line)?;
        let (pattern, key) = tokens.string("a test's name in quotes, or `}`")?;
        tokens.require(":")?;
        let start = tokens.next.span.start;
        let bracketed = tokens.eat("[")?;
        let items = if bracketed { items(tokens)? } else { vec![word_item(tokens)?] };
        let value = start..tokens.previous_end;
        missing_comma = (!tokens.separator("}")?).then_some(value.end);
        let reason = if tokens.gap.trailing.is_empty() { &reason } else { &tokens.gap.trailing }.clone();
        let info = EntryInfo { pattern, line, reason, bug: None };
        let span = key.start..tokens.previous_end;
        entries.push(Entry { info, span, comment, shares_comment, items, value, bracketed, replaced_by: None });
    }
    let close = tokens.take()?.span.start;
    tokens.eat(",")?;
    tokens.require("]")?;
    let mut last_lines = HashMap::with_capacity(entries.len());
    for Entry { info, replaced_by, .. } in entries.iter_mut().rev() {
        *replaced_by = last_lines.insert(&info.pattern, info.line);
    }
    Ok(Section { guard, entries, missing_comma, close })
}

fn guard(tokens: &mut Tokens) -> Result<Guard, Diagnostic> {
    let line = tokens.next.line;
    let (source, span) = word_or_string(tokens, "a condition in quotes, or ALWAYS")?;
    Ok(Guard { condition: Condition::parse(&source, line)?, source, span, line })
}

fn word_or_string(tokens: &mut Tokens, wanted: &str) -> Result<(String, Range<usize>), Diagnostic> {
    match tokens.next.kind {
        Kind::Word => tokens.take().map(|word| (word.text.to_owned(), word.span)),
        _ => tokens.string(wanted),
    }
}

fn word_item(tokens: &mut Tokens) -> Result<Item, Diagnostic> {
    let (word, span) = word_or_string(tokens, "an outcome such as SKIP")?;
    Ok(Item { guard: None, words: vec![word], span })
}

fn items(tokens: &mut Tokens) -> Result<Vec<Item>, Diagnostic> {
    let mut items = Vec::new();
    while !tokens.eat("]")? {
        let start = tokens.next.span.start;
        items.push(if tokens.eat("[")? {
            let guard = guard(tokens)?;
            let mut words = Vec::new();
            while tokens.separator("]")? && !tokens.next_is("]") {
                words.extend(word_item(tokens)?.words);
            }
            Item { guard: Some(guard), words, span: start..tokens.require("]")?.span.end }
        } else {
            word_item(tokens)?
        });
        tokens.separator("]")?;
    }
    Ok(items)
}
