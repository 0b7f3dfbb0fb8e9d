//! The symbols that a change brings to a port: its long identifiers, its strings and its case labels.
//!
//! Two ports do the same job in different instructions, but they must use the same symbols to do it.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::code::{Hunk, Language, identifiers};
use crate::hash::digest;
use crate::ports::{Port, PortSet};
use crate::shards::Shards;
use crate::thresholds::MIN_IDENTIFIER_BYTES;

/// A digest of a symbol, with any port's name in it masked.
pub(super) type Symbol = u64;

/// The ports that have ever used each symbol.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct SymbolTable(Shards<HashMap<Symbol, PortSet>>);

impl SymbolTable {
    pub fn users(&self, symbol: Symbol) -> PortSet {
        self.0.get(symbol as u8).get(&symbol).copied().unwrap_or_default()
    }

    pub fn add(&mut self, symbol: Symbol, ports: PortSet) {
        let users = self.users(symbol);
        if users | ports != users {
            self.0.get_mut(symbol as u8).insert(symbol, users | ports);
        }
    }
}

/// The symbols of one file's change.
#[derive(Debug, Default)]
pub(super) struct ChangedSymbols {
    /// Those that are only on added lines.
    pub added: BTreeSet<Symbol>,
    /// Those that are only on removed lines.
    pub removed: BTreeSet<Symbol>,
    /// The case labels among `added`, each with its function.
    pub cases: Vec<(Symbol, Symbol)>,
    /// The functions that it changes or defines.
    pub functions: BTreeSet<Symbol>,
}

impl ChangedSymbols {
    pub fn of<'a>(hunks: impl Iterator<Item = &'a Hunk>, language: &Language, port: &Port) -> Self {
        let (mut added, mut removed, mut functions) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let mut cases = Vec::new();
        for hunk in hunks {
            functions.extend(hunk.functions().map(|name| of_function(name, port)));
            for (at, line) in hunk.added.iter().enumerate() {
                added.extend(symbols_in(&masked(line, port), language).map(of_name));
                cases.extend(case(&hunk.added[at..], hunk.scope_of(at), language, port));
            }
            for (at, line) in hunk.removed.iter().enumerate() {
                removed.extend(symbols_in(&masked(line, port), language).map(of_name));
                let case = case(&hunk.removed[at..], hunk.scope.as_deref(), language, port);
                removed.extend(case.map(|(case, _)| case));
            }
        }
        cases.retain(|(case, _)| !removed.contains(case));
        added.extend(cases.iter().map(|(case, _)| case));
        Self { added: &added - &removed, removed: &removed - &added, cases, functions }
    }
}

pub(super) fn of_name(name: &str) -> Symbol {
    digest(name)
}

pub(super) fn of_function(name: &str, port: &Port) -> Symbol {
    of_name(&masked(name, port))
}

/// Stands for the removal of `symbol`, which is awaited in the same way as a new one.
pub(super) fn removal(symbol: Symbol) -> Symbol {
    !symbol
}

/// Stands for the filling of a stub, which a mere call of its function is not.
pub(super) fn filling(stub: Symbol) -> Symbol {
    digest(stub)
}

fn masked(text: &str, port: &Port) -> String {
    port.rename(text, |_| "Port".to_owned())
}

pub(super) fn symbols_in<'a>(line: &'a str, language: &'a Language) -> impl Iterator<Item = &'a str> {
    identifiers(line).chain(language.strings(line)).filter(|text| text.len() >= MIN_IDENTIFIER_BYTES)
}

/// The symbol of the case that `lines` start with, and that of its function, outside which `case 0x41:` means nothing.
///
/// Nested switches repeat their numbers, so a number goes with the string on the next line, such as an opcode's name.
fn case(lines: &[String], function: Option<&str>, language: &Language, port: &Port) -> Option<(Symbol, Symbol)> {
    let label = lines[0].strip_prefix("case ")?.split(": ").next()?.trim_end_matches([':', '{', ' ']);
    let function = of_function(function?, port);
    let is_number = label.starts_with(|c: char| c.is_ascii_digit());
    let name = lines.iter().take(2).filter(|_| is_number).find_map(|line| language.strings(line).next());
    let name = name.and_then(|name| identifiers(name).next());
    // A lone small number is a size or a mode of the sibling's own.
    let is_telling = name.is_some() || label.len() > 2;
    is_telling.then(|| (digest((function, masked(label, port).to_lowercase(), name)), function))
}
