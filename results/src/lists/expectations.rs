//! Matches rules with the ids of tests.

use std::collections::{BTreeSet, HashMap};

use super::diagnostic::Warning;
use super::list::List;
use super::platform::Platform;
use super::rule::{Modifier, Rule};

/// The rules in force on one platform, indexed by test.
#[derive(Debug, Clone, Default)]
pub struct Expectations {
    rules: Vec<Rule>,
    exact: HashMap<String, Vec<usize>>,
    /// ProblemList rules, by test name in lower case.
    caseless: HashMap<String, Vec<usize>>,
    /// Wildcard rules, by the text before the `*`.
    prefixes: HashMap<String, Vec<usize>>,
    prefix_lengths: BTreeSet<usize>,
    modifiers: Vec<(String, Modifier)>,
}

/// The names by which a rule can refer to a test: its whole id, and its id without Portbot's suite prefix.
pub fn spellings(id: &str) -> impl Iterator<Item = &str> {
    [id].into_iter().chain(id.split_once('/').map(|(_suite, name)| name))
}

impl Expectations {
    pub fn new(lists: &[List], platform: &Platform) -> Self {
        let mut all = Self::default();
        for list in lists {
            all.modifiers.extend(list.modifiers(platform));
            for rule in list.rules(platform) {
                let (table, key) = match rule.test.strip_suffix('*') {
                    _ if list.ignores_case() => (&mut all.caseless, rule.test.to_lowercase()),
                    Some(prefix) => {
                        all.prefix_lengths.insert(prefix.len());
                        (&mut all.prefixes, prefix.to_owned())
                    }
                    None => (&mut all.exact, rule.test.clone()),
                };
                table.entry(key).or_default().push(all.rules.len());
                all.rules.push(rule);
            }
        }
        all
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// The rule that decides what is expected of the test `suite/name`.
    pub fn of(&self, id: &str) -> Option<&Rule> {
        // `max_by_key` takes the last of equal rules. `matching` yields a name's rules in reverse, so that is the first
        // in the file.
        self.matching(id).max_by_key(|rule| rule.expect)
    }

    pub(super) fn has_modifier(&self, id: &str, wanted: Modifier) -> bool {
        let fits =
            |test: &str, name: &str| test.strip_suffix('*').map_or(test == name, |start| name.starts_with(start));
        self.modifiers.iter().any(|(test, modifier)| *modifier == wanted && spellings(id).any(|name| fits(test, name)))
    }

    pub(super) fn matching(&self, id: &str) -> impl Iterator<Item = &Rule> {
        let matching = spellings(id).flat_map(|name| {
            let prefixes =
                self.prefix_lengths.range(..=name.len()).filter_map(|&length| self.prefixes.get(name.get(..length)?));
            let caseless = (!self.caseless.is_empty()).then(|| self.caseless.get(&name.to_lowercase())).flatten();
            prefixes.chain(caseless).chain(self.exact.get(name))
        });
        matching.flat_map(|indices| indices.iter().rev()).map(|&index| &self.rules[index])
    }
}

/// Warns of each rule in force that matches none of these ids, which must include the skipped tests. Each warning comes
/// with its rule's test.
///
/// A list is skipped if none of the ids is in its suite, since that suite was not run.
pub fn unmatched<'a>(
    lists: &[List],
    platform: &Platform,
    ids: impl IntoIterator<Item = &'a str>,
) -> Vec<(Warning, String)> {
    let names: BTreeSet<&str> = ids.into_iter().flat_map(spellings).collect();
    let lower: BTreeSet<String> = names.iter().map(|name| name.to_lowercase()).collect();
    let any_begins = |prefix: &str| names.range(prefix..).next().is_some_and(|name| name.starts_with(prefix));
    let mut warnings = Vec::new();
    for list in lists.iter().filter(|list| any_begins(&list.prefix)) {
        for (info, _) in list.evaluate(platform).into_iter().filter(|(_, expect)| expect.is_some()) {
            let test = list.id(info);
            let matches = match test.strip_suffix('*') {
                _ if list.ignores_case() => lower.contains(&test.to_lowercase()),
                Some(prefix) => any_begins(prefix),
                None => names.contains(&*test),
            };
            if !matches {
                let message = format!("`{test}` matches no test; correct the name or remove the rule");
                warnings.push((Warning { file: list.file.clone(), line: info.line, message }, test));
            }
        }
    }
    warnings
}
