//! What the code that all ports share says of the ports' functions and cases.

use foldhash::{HashMap, HashSet};
use portbot_git::{Repo, Result};
use portbot_model::Sha;
use portbot_model::api::ParityKind;

use super::backend::Backend;
use super::body::{Body, Stubs};
use super::item::Item;
use super::outline::Outline;
use super::text::{Names, Source, directive, extension};
use crate::code::identifiers;
use crate::cpus::names_a_cpu;
use crate::discover::{holds_source, is_source};
use crate::ports::{PortLayout, find_word};

#[derive(Default)]
pub(super) struct Shared {
    names: Names,
    /// The strings that are one word. A generator may list the opcodes so.
    strings: HashSet<String>,
    /// Its own versions of the peers' functions, which a port gets if it has none.
    defaults: HashMap<String, Vec<Body>>,
}

impl Shared {
    pub fn read(
        repo: &Repo,
        layout: &PortLayout,
        stubs: &Stubs,
        tip: Sha,
        own: &Backend<'_>,
        peers: &[Backend<'_>],
    ) -> Result<Self> {
        let items = peers.iter().flat_map(Backend::items).map(|(_, item)| item);
        let absent = items.filter(|item| item.kind == ParityKind::Function && !own.mentions(item.word()));
        let absent: HashSet<&str> = absent.map(Item::word).collect();
        let paths = Vec::from_iter(peers.iter().flat_map(|peer| &peer.files).map(|file| file.path.as_str()));
        let tops: HashSet<&str> = paths.iter().map(|path| top(path)).collect();
        let extensions: HashSet<&str> = paths.iter().map(|path| extension(path)).chain(["c", "h"]).collect();
        let others = Vec::from_iter(peers.iter().flat_map(|peer| peer.port.words.clone()));
        let is_for_others = |text: &str| {
            (names_a_cpu(text) || find_word(text, 0, &others).is_some())
                && find_word(text, 0, &own.port.words).is_none()
        };

        let mut shared = Self::default();
        let is_near = |folder: &str| {
            holds_source(folder) && (tops.contains(top(folder)) || top(folder) == "include" || tops.contains(""))
        };
        for file in repo.diff_trees(&[], repo.commit(tip)?.tree, &is_near).files {
            let path = &file.path;
            let is_shared = extensions.contains(extension(path))
                && layout.owner_ids(path).is_empty()
                && is_source(path)
                && !is_for_others(path);
            let content = file.new.filter(|_| is_shared).and_then(|blob| repo.read_blob(blob));
            if let Some(mut source) = content.as_ref().and_then(|content| Source::new(path, content)) {
                source.code = without_branches(&source.code, &is_for_others);
                shared.add(&source, stubs, &absent);
            }
        }
        Ok(shared)
    }

    /// `absent` are the functions that peers have and the port does not.
    fn add(&mut self, source: &Source<'_>, stubs: &Stubs, absent: &HashSet<&str>) {
        for (at, part) in source.code.lines().flat_map(|line| line.split('"').enumerate()) {
            if at % 2 == 0 {
                self.names.add(part);
            } else if identifiers(part).next() == Some(part) {
                self.strings.insert(part.to_owned());
            }
        }
        if identifiers(&source.code).any(|word| absent.contains(word)) {
            let items = Outline::new(source, stubs).items;
            let functions = items.iter().filter(|it| it.kind == ParityKind::Function).map(|it| (it.word(), it.body));
            let macros = source.code.lines().filter_map(defined).map(|name| (name, Body::Code { lines: 1 }));
            for (name, body) in functions.chain(macros).filter(|(name, _)| absent.contains(name)) {
                self.defaults.entry(name.to_owned()).or_default().push(body);
            }
        }
    }

    pub fn names(&self, item: &Item) -> bool {
        item.name.split("::").all(|word| self.names.has(word))
            || (item.kind == ParityKind::Case && self.strings.contains(&item.name))
    }

    pub fn defaults(&self, function: &Item) -> &[Body] {
        self.defaults.get(function.word()).filter(|_| self.names(function)).map_or(&[], Vec::as_slice)
    }
}

fn top(path: &str) -> &str {
    path.split_once('/').map_or("", |(top, _)| top)
}

/// The macro that a line defines.
fn defined(line: &str) -> Option<&str> {
    identifiers(directive(line)?.strip_prefix("define")?).next()
}

/// Empties the lines under an `#if` for other CPUs, or for a macro that only such lines define.
fn without_branches(code: &str, is_for_others: &impl Fn(&str) -> bool) -> String {
    // Whether each `#if` around a line leaves it out.
    let mut around: Vec<bool> = Vec::new();
    let mut is_foreign: HashMap<&str, bool> = HashMap::default();
    let mut kept = String::with_capacity(code.len());
    for line in code.lines() {
        let test = directive(line).unwrap_or_default();
        if test.starts_with("el") || test.starts_with("endif") {
            around.pop();
        }
        if test.starts_with("el") || test.starts_with("if") {
            let is_negated = test.contains('!') || test.starts_with("ifndef");
            around.push(
                !is_negated && (is_for_others(test) || identifiers(test).any(|it| is_foreign.get(it) == Some(&true))),
            );
        }
        let is_left_out = around.contains(&true);
        if let Some(name) = defined(line) {
            *is_foreign.entry(name).or_insert(true) &= is_left_out;
        }
        kept.extend([if is_left_out { "" } else { line }, "\n"]);
    }
    kept
}
