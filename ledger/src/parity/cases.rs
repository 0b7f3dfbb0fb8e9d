//! Lists the arms of every `switch` and `match` in one function.

use std::ops::Range;
use std::sync::LazyLock;

use portbot_model::api::ParityKind;
use regex::Regex;

use super::body::Stubs;
use super::item::{Item, Number};
use super::text::{indent, pattern};
use crate::code::identifiers;

static CASE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bcase\s+((?:\w|::|[., ])+):|^default\s*:"));
/// A macro that stands for a run of cases, such as one for each condition code.
static CASE_MACRO: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Z]\w*\(\s*(0x\w+)\s*,"));
static CONSTRUCTOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b([A-Z]\w*)(::|\.)?"));
/// How many of an arm's first lines may hold its caption.
const CAPTION_LINES: usize = 3;

pub(super) struct Cases<'a> {
    pub lines: &'a [&'a str],
    pub stubs: &'a Stubs,
    /// Whether cases are written as patterns, with an arrow.
    pub has_patterns: bool,
}

/// A `switch` around the line that is being read.
struct Switch<'a> {
    /// The indentation of its labels.
    depth: usize,
    id: usize,
    subject: String,
    /// The label of the arm that is being read.
    label: &'a str,
}

fn number(text: &str) -> Option<u64> {
    let text = text.trim();
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok())
}

impl<'a> Cases<'a> {
    pub fn read(&self, function: &str, body: Range<usize>) -> Vec<Item> {
        let mut items = Vec::new();
        let mut switches: Vec<Switch<'_>> = Vec::new();
        // The subject of a `switch` whose first label is still to come.
        let mut opened = None;
        let mut before = "";
        for at in body.clone().filter(|&at| !self.lines[at].is_empty()) {
            let line = self.lines[at];
            let is_unreachable = std::mem::replace(&mut before, line).trim_start() == "break;";
            let by_macro =
                Some(line.trim_start()).filter(|_| is_unreachable).and_then(|line| CASE_MACRO.captures(line));
            let by_macro = by_macro.and_then(|call| Some((vec![call.get(1)?.as_str()], switches.first()?.depth)));
            if let Some((labels, depth)) = self.labels(line).map(|(labels, _)| (labels, indent(line))).or(by_macro) {
                switches.retain(|outer| outer.depth < depth || (outer.depth == depth && opened.is_none()));
                if switches.last().is_none_or(|last| last.depth < depth) {
                    switches.push(Switch { depth, id: at, subject: opened.take().unwrap_or_default(), label: "" });
                }
                let arm = self.arm(at, body.end);
                for label in labels {
                    switches.last_mut().expect("just pushed").label = label;
                    items.extend(self.case(function, &switches, at, &arm));
                }
            }
            if let Some((_, subject)) = line.split_once("switch").filter(|(_, rest)| rest.trim_start().starts_with('('))
            {
                opened = Some(subject.replace([' ', '\t', '(', ')', '{'], ""));
            }
        }
        items
    }

    /// The case for the label of the last of `switches`.
    fn case(&self, function: &str, switches: &[Switch<'_>], at: usize, arm: &[&str]) -> Option<Item> {
        let (Switch { label, subject, id, .. }, around) = switches.split_last()?;
        let body =
            if *label == Item::DEFAULT { self.stubs.judge_default(arm) } else { self.stubs.judge(arm.iter().copied()) };
        let item =
            |name| Item { function: function.to_owned(), switch: *id, ..Item::new(ParityKind::Case, name, at, body) };
        let (first, last) = label.split_once("...").unwrap_or((label, label));
        let Some((first, last)) = number(first).zip(number(last)) else { return identifiers(label).last().map(item) };
        // Numbers that are not under a hexadecimal one are sizes and counts, not opcodes.
        if !switches[0].label.starts_with("0x") {
            return None;
        }
        let opening = arm.iter().filter(|line| !line.is_empty()).take(CAPTION_LINES);
        let number = Number {
            values: first..=last,
            within: around.iter().map(|outer| number(outer.label)).collect::<Option<_>>()?,
            subject: subject.clone(),
            delegate: arm.first().and_then(|line| identifiers(line.split_once('(')?.0).last()).map(str::to_owned),
            caption: opening
                .take_while(|line| !line.ends_with('{'))
                .find_map(|line| line.split('"').nth(1))
                .map(str::to_owned),
        };
        let path = Vec::from_iter(switches.iter().map(|switch| switch.label));
        Some(Item { number: Some(number), ..item(&format!("{function} {}", path.join(" "))) })
    }

    /// The labels on a line, and the code after them.
    fn labels(&self, line: &'a str) -> Option<(Vec<&'a str>, &'a str)> {
        let line = line.trim_start();
        if !self.has_patterns {
            let cases = Vec::from_iter(
                (line.starts_with("case") || line.starts_with("default")).then(|| CASE.captures_iter(line))?,
            );
            let labels = cases.iter().flat_map(|case| case.get(1).map_or(Item::DEFAULT, |it| it.as_str()).split(','));
            return Some((labels.map(str::trim).collect(), &line[cases.last()?.get(0)?.end()..]));
        }
        let alternative = line.strip_prefix("| ");
        let arm = line.split_once("=>").or_else(|| alternative.map(|line| line.split_once("->").unwrap_or((line, ""))));
        let (patterns, rest) = arm?;
        let patterns = patterns.split(" if ").next()?.split(" when ").next()?;
        if !patterns.contains(char::is_uppercase) {
            return Some((vec![Item::DEFAULT], rest));
        }
        let names = CONSTRUCTOR.captures_iter(patterns).filter(|name| name.get(2).is_none());
        Some((names.filter_map(|name| Some(name.get(1)?.as_str())).collect(), rest))
    }

    /// The lines of the case on the line `at`, or of the case that it falls through to.
    fn arm(&self, at: usize, end: usize) -> Vec<&'a str> {
        for at in (at..end).filter(|&at| !self.lines[at].is_empty()) {
            let Some((_, rest)) = self.labels(self.lines[at]) else { return vec![self.lines[at]] };
            let is_inside = |line: &&&str| line.is_empty() || indent(line) > indent(self.lines[at]);
            let arm =
                Vec::from_iter([rest].into_iter().chain(self.lines[at + 1..end].iter().take_while(is_inside).copied()));
            if arm.iter().any(|line| !line.is_empty()) {
                return arm;
            }
        }
        Vec::new()
    }
}
