//! Lists the functions, cases and options in one file. Indentation says where each ends, in any language.

use std::sync::LazyLock;

use foldhash::HashSet;
use portbot_model::api::ParityKind;
use regex::{Match, Regex};

use super::body::{Body, Stubs};
use super::cases::Cases;
use super::item::Item;
use super::text::{Source, directive, extension, indent, lines_without_directives, pattern};
use crate::code::{Language, identifiers};

/// Definitions that are no functions.
static TYPE_OR_MACRO: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?:pub\S* )?(?:typedef|class|struct|enum|union|type|val|macro_rules)\b[^(]*$|\((?:type|decl)\b)|fn [^{]*;$",
    )
});
/// A lowering rule's term, and the operation that it matches inside any test of its type.
static RULE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\(rule[^(]*\((\w+)\s+\((?:has_type\s+(?:[^\s(]+\s+@\s+)?(?:[^\s(]+|\((?:[^()]|\([^()]*\))*\))\s+\()?(\w+)",
    )
});
/// Other names in `#if` mostly stand for a system or a compiler.
static OPTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:[A-Z0-9]+_)*(?:WITH|ENABLE|INCLUDE|SUPPORTS?|FEATURE)_[A-Z0-9_]+\b"));
/// A row of a table that starts with an operation, or a pattern in a machine description.
static ROW: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\s*(?:\{\s*(?:\w+::)*([A-Z]\w*_\w+|k[A-Z]\w+)\s*,|\[(\w+)\]\s*=|match\s*\(\s*Set\s+\w+\s*\(\s*(\w+))")
});

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub items: Vec<Item>,
    /// The names that it calls or reads, and does not only declare, define or have a case for.
    pub used: Vec<&'a str>,
}

impl<'a> Outline<'a> {
    pub fn new(source: &'a Source<'_>, stubs: &Stubs) -> Self {
        let language = Language::of(source.path);
        let lines = lines_without_directives(&source.code);
        let written = Vec::from_iter(source.text.lines().map(str::trim_end));
        let has_patterns = ["rs", "ml", "mlp", "sml"].contains(&extension(source.path));
        let cases = Cases { lines: &lines, stubs, has_patterns };
        let mut outline = Self::default();
        let mut at = 0;
        while let Some(&head) = lines.get(at) {
            let Some(name) = language.definition(head).filter(|_| !TYPE_OR_MACRO.is_match(head.trim_start())) else {
                let is_head = |before: &str| identifiers(before).count() > 1 && !before.contains(['=', '{']);
                let rest = head.split_once('(').filter(|(before, _)| is_head(before)).map_or(head, |(_, rest)| rest);
                outline.used.extend(identifiers(rest).filter(|_| !ROW.is_match(head)));
                at += 1;
                continue;
            };
            let (length, body) = read_function(language, stubs, &lines[at..], name);
            let end = at + length;
            let commented = (at..end).filter(|&at| written[at] != lines[at]).map(|at| written[at]);
            let body = stubs.explain(body, commented.filter(|line| directive(line).is_none()));
            let has_branches =
                written[at..end].iter().any(|line| directive(line).is_some_and(|it| it.starts_with("el")));
            let body = if has_branches && !body.is_code() { Body::Code { lines: 1 } } else { body };
            let rule = head.starts_with("(rule").then(|| lines[at..end].join("\n"));
            outline.items.push(match rule.as_ref().and_then(|rule| RULE.captures(rule)) {
                Some(rule) => Item {
                    function: rule[1].to_owned(),
                    switch: Item::RULES,
                    ..Item::new(ParityKind::Case, &rule[2], at, body)
                },
                None if head.trim_start().starts_with("case ") => Item::new(ParityKind::Case, name, at, body),
                None => Item::new(ParityKind::Function, name, at, body),
            });
            let first = outline.items.len() - 1;
            outline.items.extend(cases.read(name, at + 1..end));
            let own: HashSet<&str> = outline.items[first..].iter().map(Item::word).collect();
            let statements = lines[at..end].iter().filter(|line| !ROW.is_match(line));
            outline.used.extend(statements.flat_map(|line| identifiers(line)).filter(|word| !own.contains(word)));
            at = end;
        }
        for (at, line) in source.code.lines().enumerate() {
            outline.read_line(at, line, lines[at].is_empty());
        }
        outline
    }

    /// Reads what stands on one line, in a function or not.
    fn read_line(&mut self, at: usize, line: &'a str, is_directive: bool) {
        let item = |kind, name: Match<'_>| Item::new(kind, name.as_str(), at, Body::Code { lines: 1 });
        if is_directive {
            self.used.extend(identifiers(line));
            let tested =
                directive(line).filter(|it| it.starts_with("if")).into_iter().flat_map(|it| OPTION.find_iter(it));
            self.items.extend(tested.map(|name| item(ParityKind::Option, name)));
        } else if ROW.is_match(line) {
            let name = ROW.captures(line).and_then(|row| row.iter().skip(1).flatten().next());
            self.items.extend(name.map(|name| Item { switch: Item::TABLE, ..item(ParityKind::Case, name) }));
        }
    }
}

/// How many of `lines` belong to the function that starts on the first, and what they do.
fn read_function(language: &Language, stubs: &Stubs, lines: &[&str], name: &str) -> (usize, Body) {
    let head = lines[0];
    let is_whole = head.contains('{') && head.trim_end_matches(';').ends_with('}');
    let closes = |line: &str| line.trim_start().starts_with('}');
    let ends = |line: &str| indent(line) <= indent(head) && (closes(line) || language.definition(line).is_some());
    let end = 1 + lines[1..].iter().take_while(|line| !is_whole && !ends(line)).count();
    let text = lines[..end].join("\n");
    let after_name = text.split_once(name).map_or("", |(_, rest)| rest);
    let body = match after_name.split_once('{').filter(|_| is_whole || lines.get(end).is_some_and(|line| closes(line)))
    {
        // A constructor's initializers are work too.
        Some((head, body)) if !head.contains(" : ") => stubs.judge(body.lines()),
        // Without braces, nothing says where the head ends. Only a stub's words can be trusted.
        _ => match stubs.judge(after_name.lines()) {
            body @ (Body::Stub | Body::Code { .. }) => body,
            _ => Body::Code { lines: 1 },
        },
    };
    (end, body)
}
