//! Which names each backend uses, and so which ones a draft must not bring into the port or leave in it.

use std::collections::{HashMap, HashSet};

use super::marks::{Doubt, Slot};
use super::source::Source;
use super::statement::{Key, Kind, Statement, Token, key_of};

/// A name that the sibling uses this many times as often as the port is only a leftover there.
const LEFTOVER_RATIO: u32 = 25;

/// How often each name occurs in code.
#[derive(Debug, Default)]
pub struct Vocabulary(HashMap<Key, u32>);

impl Vocabulary {
    pub fn of_files<'a>(sources: impl IntoIterator<Item = &'a Source>) -> Self {
        let mut vocabulary = Self::default();
        sources.into_iter().for_each(|source| vocabulary.add(source));
        vocabulary
    }

    pub fn add(&mut self, source: &Source) {
        for statement in &source.statements {
            for name in statement.names() {
                for key in [name.key].into_iter().chain(family(statement, name)).chain(signature(statement, name)) {
                    *self.0.entry(key).or_default() += 1;
                }
            }
        }
    }

    pub fn count(&self, name: Key) -> u32 {
        self.0.get(&name).copied().unwrap_or(0)
    }
}

/// What numbered names such as registers have in common.
fn family(statement: &Statement, name: &Token) -> Option<Key> {
    let spelling = statement.spelling(name);
    let stem = spelling.iter().rposition(|byte| !byte.is_ascii_digit())? + 1;
    (stem < spelling.len()).then(|| !key_of(&spelling[..stem]))
}

/// What calls have in common that give one callee the same number of arguments.
fn signature(statement: &Statement, name: &Token) -> Option<Key> {
    let start = statement.tokens.partition_point(|token| token.span.start <= name.span.start);
    let mut after = statement.tokens[start..].iter().filter(|token| token.kind != Kind::Prose);
    after.next().filter(|token| token.is("("))?;
    let (mut depth, mut arguments) = (0, 0);
    for token in after {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        if depth < 0 {
            break;
        }
        arguments = Key::max(arguments, 1) + Key::from(depth == 0 && token.is(","));
    }
    Some(name.key.rotate_left(17).wrapping_add(arguments))
}

pub struct NameCheck<'a> {
    /// The sibling's names before the origin.
    sibling: &'a Vocabulary,
    port: &'a Vocabulary,
    /// Whether a name is known to belong to no backend.
    is_shared: &'a dyn Fn(&[u8]) -> bool,
    /// The names that the draft declares.
    declared: HashSet<Key>,
    /// The names in the statements that it replaces.
    replaced: HashSet<Key>,
}

impl<'a> NameCheck<'a> {
    pub fn new<'s>(
        sibling: &'a Vocabulary,
        port: &'a Vocabulary,
        is_shared: &'a dyn Fn(&[u8]) -> bool,
        draft: impl Iterator<Item = &'s Slot>,
    ) -> Self {
        let (mut declared, mut replaced) = (HashSet::new(), HashSet::new());
        for slot in draft.filter(|slot| slot.is_changed()) {
            declared.extend(slot.new.iter().flat_map(declarations));
            replaced.extend(slot.old.iter().flat_map(Statement::names).map(|name| name.key));
        }
        Self { sibling, port, is_shared, declared, replaced }
    }

    /// Doubts each new statement that has a name which the sibling used and the port does not.
    pub fn mark_foreign(&self, slots: &mut [Slot]) {
        let is_siblings = |key| self.sibling.count(key) > LEFTOVER_RATIO * self.port.count(key);
        for slot in slots.iter_mut().filter(|slot| slot.is_changed()) {
            let Some(statement) = &slot.new else { continue };
            let foreign = statement.names().find(|name| {
                (is_siblings(name.key) || family(statement, name).is_some_and(is_siblings))
                    && !self.declared.contains(&name.key)
                    && !self.replaced.contains(&name.key)
                    && !is_scope(statement, name)
                    && !(self.is_shared)(statement.spelling(name))
            });
            let miscalled = statement.names().find(|name| {
                let is_new = |key| self.sibling.count(key) > 0 && self.port.count(key) == 0;
                self.port.count(name.key) > 0
                    && !self.declared.contains(&name.key)
                    && signature(statement, name).is_some_and(is_new)
            });
            let spelled = |name| String::from_utf8_lossy(statement.spelling(name)).into_owned();
            let miscalled = miscalled.map(|name| Doubt::Arity(spelled(name)));
            slot.doubt = foreign.map(|name| Doubt::Foreign(spelled(name))).or(slot.doubt.take()).or(miscalled);
        }
    }
}

/// Whether a name is a namespace inside another, which says nothing about who owns what is in it.
fn is_scope(statement: &Statement, name: &Token) -> bool {
    statement.text[..name.span.start].ends_with(b"::") && statement.text[name.span.end..].starts_with(b"::")
}

/// The variables and functions that a statement declares: names that follow a type.
fn declarations(statement: &Statement) -> impl Iterator<Item = Key> {
    let tokens = &statement.tokens;
    let is_type = |token: &Token| {
        token.kind == Kind::Operand && !["return", "new", "else", "case", "__"].iter().any(|word| token.is(word))
    };
    let is_list =
        matches!(&tokens[..], [first, second, third, ..] if is_type(first) && second.is_name() && third.is(","));
    let is_declared = move |&at: &usize| {
        let (before, is_assigned) = (&tokens[at - 1], tokens.get(at + 1).is_some_and(|next| next.is("=")));
        tokens[at].is_name() && (is_type(before) || is_list || (is_assigned && (before.is("*") || before.is(">"))))
    };
    (1..tokens.len()).filter(is_declared).map(|at| tokens[at].key)
}

/// Doubts a comment about the sibling that takes the place of one about the port: such facts differ by CPU.
pub fn mark_borrowed_claims(slots: &mut [Slot], sibling_names: &[String], port_names: &[String]) {
    let speaks_of = |statement: &Option<Statement>, names: &[String]| {
        statement.iter().any(|statement| {
            let mut words = statement.tokens.iter().filter(|token| token.kind == Kind::Prose);
            words.any(|word| names.iter().any(|name| statement.spelling(word).eq_ignore_ascii_case(name.as_bytes())))
        })
    };
    for run in slots.chunk_by_mut(|a, b| a.is_changed() && b.is_changed()).filter(|run| run[0].is_changed()) {
        if run.iter().any(|slot| speaks_of(&slot.old, port_names)) {
            let claims = run.iter_mut().filter(|slot| speaks_of(&slot.new, sibling_names));
            claims.for_each(|slot| slot.doubt(Doubt::Foreign(sibling_names[0].clone())));
        }
    }
}

/// Doubts each statement that still has one of the `retired` names.
pub fn mark_retired(slots: &mut [Slot], retired: &HashSet<Key>) {
    for slot in slots {
        let Some(statement) = &slot.new else { continue };
        let found = statement.names().find(|name| retired.contains(&name.key));
        if let Some(name) = found {
            slot.doubt(Doubt::Retired(String::from_utf8_lossy(statement.spelling(name)).into_owned()));
        }
    }
}
