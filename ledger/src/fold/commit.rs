//! The commit that is being folded, as the rules see it.

use std::cell::{LazyCell, OnceCell};
use std::collections::BTreeSet;

use portbot_git::Repo;
use portbot_model::Sha;

use super::files::{File, FileChange, FileId};
use super::fingerprint::Fingerprint;
use super::settings::Settings;
use super::shared_code::SharedChange;
use super::symbols::{ChangedSymbols, Symbol};
use crate::code::{CodeDiff, Hunk, Language};
use crate::commits::CommitIndex;
use crate::message::{Message, Title};
use crate::ports::{Port, PortId, PortSet};

pub(super) struct CurrentCommit<'a> {
    pub repo: &'a Repo,
    pub settings: &'a Settings,
    pub index: CommitIndex,
    pub sha: Sha,
    pub message: &'a Message,
    pub title: Title<'a>,
    /// The keywords of its title, if it changed any port.
    pub keywords: Vec<u32>,
    pub changes: Vec<ChangedFile>,
    /// The ports whose files it changed.
    pub touched: PortSet,
    /// The ports that its title names.
    pub named: PortSet,
    /// The ports that have files both before and after it.
    pub existing_ports: PortSet,
    pub parents: &'a [Sha],
    /// What it did to shared code, which is read only if a rule asks.
    pub shared: LazyCell<SharedChange, Box<dyn FnOnce() -> SharedChange + 'a>>,
}

/// A port's file that the commit changed.
pub(super) struct ChangedFile {
    pub change: FileChange,
    pub file: File,
    fingerprint: OnceCell<Option<Fingerprint>>,
    stubs: OnceCell<usize>,
    symbols: OnceCell<ChangedSymbols>,
}

impl ChangedFile {
    pub fn new(file: File, change: FileChange) -> Self {
        Self { change, file, fingerprint: OnceCell::new(), stubs: OnceCell::new(), symbols: OnceCell::new() }
    }
}

impl CurrentCommit<'_> {
    pub fn edit<'c>(&self, changed: &'c ChangedFile) -> Option<&'c CodeDiff> {
        changed.change.edit(self.repo, &changed.file.path)
    }

    pub fn fingerprint<'c>(&self, changed: &'c ChangedFile) -> Option<&'c Fingerprint> {
        changed.fingerprint.get_or_init(|| Some(Fingerprint::of(self.edit(changed)?, self.owner(changed)))).as_ref()
    }

    pub fn symbols<'c>(&self, changed: &'c ChangedFile) -> &'c ChangedSymbols {
        let language = Language::of(&changed.file.path);
        changed.symbols.get_or_init(|| ChangedSymbols::of(self.hunks(changed).iter(), language, self.owner(changed)))
    }

    pub fn hunks<'c>(&self, changed: &'c ChangedFile) -> &'c [Hunk] {
        self.edit(changed).map_or(&[], |edit| &edit.hunks)
    }

    /// The functions that the commit changed or defined in a file.
    pub fn functions<'c>(&self, changed: &'c ChangedFile) -> &'c BTreeSet<Symbol> {
        &self.symbols(changed).functions
    }

    /// The ports in which the commit made a change that `holds`. A file that several ports share counts once.
    pub fn ports_where(&self, holds: impl Fn(&ChangedFile) -> bool) -> PortSet {
        let files = self.changes.iter().filter(|changed| holds(changed));
        files.filter_map(|changed| changed.file.owners.iter().next()).collect()
    }

    /// The ports to which the commit added a symbol.
    pub fn adders(&self, symbol: Symbol) -> PortSet {
        self.ports_where(|changed| self.symbols(changed).added.contains(&symbol))
    }

    /// The first of the ports that a file belongs to.
    pub fn owner(&self, changed: &ChangedFile) -> &Port {
        &self.settings.layout.ports[changed.file.owners.iter().next().expect("only ports' files are tracked")]
    }

    pub fn change_to(&self, file: FileId) -> Option<&ChangedFile> {
        self.changes.iter().find(|changed| changed.change.file == file)
    }

    pub fn changes_of(&self, port: PortId) -> impl Iterator<Item = &ChangedFile> {
        self.changes.iter().filter(move |changed| changed.file.owners.contains(port))
    }

    /// How many stubs and conflict markers the change added to a file, less those that it removed.
    pub fn stubs_added(&self, changed: &ChangedFile) -> usize {
        let is_stub = |line: &&String| line.starts_with("<<<<<<< ") || self.settings.is_stub(line);
        let net = |edit: &CodeDiff| {
            edit.added().filter(is_stub).count().saturating_sub(edit.removed().filter(is_stub).count())
        };
        *changed.stubs.get_or_init(|| self.edit(changed).map_or(0, net))
    }
}
