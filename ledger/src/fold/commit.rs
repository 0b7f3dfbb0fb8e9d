//! The commit that is being folded, as the rules see it.

use std::cell::OnceCell;

use portbot_git::Repo;
use portbot_model::Sha;

use super::files::{File, FileChange};
use super::fingerprint::Fingerprint;
use super::settings::Settings;
use crate::code::CodeDiff;
use crate::commits::CommitIndex;
use crate::message::{Message, Title};
use crate::ports::{PortId, PortSet};

pub(super) struct CurrentCommit<'a> {
    pub repo: &'a Repo,
    pub settings: &'a Settings,
    pub index: CommitIndex,
    pub sha: Sha,
    pub message: &'a Message,
    pub title: Title<'a>,
    pub changes: Vec<ChangedFile>,
    /// The ports whose files it changed.
    pub touched: PortSet,
    /// The ports that its title names.
    pub named: PortSet,
    /// The ports that have files both before and after it.
    pub existing_ports: PortSet,
}

/// A port's file that the commit changed.
pub(super) struct ChangedFile {
    pub change: FileChange,
    pub file: File,
    fingerprint: OnceCell<Option<Fingerprint>>,
    stubs: OnceCell<usize>,
}

impl ChangedFile {
    pub fn new(file: File, change: FileChange) -> Self {
        Self { change, file, fingerprint: OnceCell::new(), stubs: OnceCell::new() }
    }
}

impl CurrentCommit<'_> {
    pub fn edit<'c>(&self, changed: &'c ChangedFile) -> Option<&'c CodeDiff> {
        changed.change.edit(self.repo, &changed.file.path)
    }

    pub fn fingerprint<'c>(&self, changed: &'c ChangedFile) -> Option<&'c Fingerprint> {
        let read = || {
            Some(Fingerprint::of(self.edit(changed)?, &self.settings.layout.ports[changed.file.owners.iter().next()?]))
        };
        changed.fingerprint.get_or_init(read).as_ref()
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
