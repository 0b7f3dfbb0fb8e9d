//! Finds the changes to draft from: the origin's change to each sibling, and peers' port commits for the origin.

use std::collections::HashSet;

use portbot_git::patch::{File, FileEdit};
use portbot_git::{CommitDetails, Result};
use portbot_ledger::message::{CitationKind, Message, Reference};
use portbot_ledger::ports::{PortId, find_word};
use portbot_model::Sha;

use super::context::Context;
use super::port_files::{PortFiles, stored_file};
use crate::conflicts::has_conflict_markers;
use crate::syntax::statement::{Key, is_word, key_of, lines};
use crate::thresholds::{MIN_SHARED_NAME_BYTES, RENAME_SIMILARITY};

/// What one commit did to one sibling.
pub struct Change {
    pub sibling: PortId,
    pub commit: Sha,
    pub parent: Option<CommitDetails>,
    pub edits: Vec<FileEdit>,
}

/// Everything that a commit changed, relative to its first parent.
pub struct Changes {
    pub siblings: Vec<Change>,
    /// The changed files that belong to no port, and have no port's name in their paths.
    pub shared: Vec<FileEdit>,
}

impl Context<'_> {
    pub fn changes(&self, commit: &CommitDetails) -> Result<Changes> {
        let parent = commit.parents.first().map(|&parent| self.repo.commit(parent)).transpose()?;
        let mut by_port = vec![Vec::new(); self.layout.ports.len()];
        let mut shared = Vec::new();
        for file in self.repo.diff_with_modes(parent.as_ref().map(|parent| parent.tree), commit.tree)? {
            let path = &file.path;
            let owners = self.layout.owner_ids(path);
            let read = || -> Result<FileEdit> {
                let side = |commit: Option<&CommitDetails>, id| {
                    let read = |(commit, id)| stored_file(self.repo, commit, path, id).map(|file| (path.clone(), file));
                    commit.zip(id).map(read).transpose()
                };
                Ok(FileEdit { old: side(parent.as_ref(), file.old[0])?, new: side(Some(commit), file.new)? })
            };
            if owners.is_empty() && self.layout.ports.iter().all(|port| find_word(path, 0, &port.words).is_none()) {
                // Shared files are only extra evidence, so ignore those that a partial clone lacks.
                shared.extend(read().ok());
            } else if !owners.contains(self.port) && !self.layout.ports[self.port].ignore.is_match(path) {
                for sibling in owners.iter() {
                    by_port[sibling].push(read()?);
                }
            }
        }
        let change = |(sibling, edits)| Change {
            sibling,
            commit: commit.sha,
            parent: parent.clone(),
            edits: with_renames(edits),
        };
        let siblings = by_port.into_iter().enumerate().filter(|(_, edits)| !edits.is_empty()).map(change).collect();
        Ok(Changes { siblings, shared })
    }

    /// Other ports' commits, between `origin` and `onto`, that port only `origin` and have no conflict markers.
    pub fn peer_ports(&self, origin: &CommitDetails, metadata: &Message) -> Result<Vec<Change>> {
        let hash = origin.sha.to_string();
        let position = metadata.position.map(|position| position.to_string());
        let clues: Vec<&str> = [&hash[..7]].into_iter().chain(position.as_deref()).collect();
        let names_origin = |reference: &Reference| match reference {
            Reference::Hash(prefix) | Reference::Both(prefix, _) if hash.starts_with(prefix) => true,
            Reference::Position(number) | Reference::Both(_, number) => Some(*number) == metadata.position,
            _ => false,
        };
        let mut reverts = String::new();
        let mut ports = Vec::<Change>::new();
        for sha in self.repo.range(origin.sha, self.onto.sha)? {
            let commit = self.repo.commit(sha)?;
            if commit.message.starts_with("Revert") {
                reverts += &commit.message;
            }
            if !clues.iter().any(|clue| commit.message.contains(clue)) || reverts.contains(&commit.sha.short()) {
                continue;
            }
            let citations = self.conventions.read(&commit.message).citations;
            let mut ported = citations.iter().filter(|citation| citation.kind == CitationKind::Port).peekable();
            if ported.peek().is_some() && ported.all(|citation| names_origin(&citation.reference)) {
                for change in self.changes(&commit)?.siblings.into_iter().filter(Change::is_finished) {
                    // Commits come newest first, so this keeps the original port and drops its later fixes.
                    ports.retain(|later| later.sibling != change.sibling);
                    ports.push(change);
                }
            }
        }
        Ok(ports)
    }
}

impl Changes {
    /// Whether a name is common to all backends: the changed shared files use it, or most of the other changed backends
    /// do.
    pub fn shares(&self, name: &[u8], sibling: PortId) -> bool {
        let has_name = |edits: &[FileEdit]| edits.iter().any(|edit| mentions(&edit.new, name));
        let others: Vec<_> = self.siblings.iter().filter(|change| change.sibling != sibling).collect();
        let users = others.iter().filter(|change| has_name(&change.edits)).count();
        name.len() >= MIN_SHARED_NAME_BYTES && (has_name(&self.shared) || (users >= 2 && 2 * users > others.len()))
    }

    /// The shared files, such as makefiles, in which the commit added or removed a mention of `path`.
    pub fn lists(&self, path: &str) -> impl Iterator<Item = &str> {
        let names =
            move |side: &Option<(String, File)>| side.as_ref().is_some_and(|(_, file)| names_file(&file.bytes, path));
        self.shared.iter().filter(move |edit| names(&edit.old) != names(&edit.new)).map(FileEdit::path)
    }

    /// Whether the commit removes a name from the shared code.
    pub fn removes_name(&self, name: &[u8]) -> bool {
        self.shared.iter().any(|edit| mentions(&edit.old, name))
            && !self.shared.iter().any(|edit| mentions(&edit.new, name))
    }
}

/// Whether `text` mentions `path`. The first folder is ignored, since a makefile in `src/` omits `src/` from its paths.
pub fn names_file(text: &[u8], path: &str) -> bool {
    let without_top_folder = path.split_once('/').map_or(path, |(_, rest)| rest);
    memchr::memmem::find(text, without_top_folder.as_bytes()).is_some()
}

fn mentions(file: &Option<(String, File)>, name: &[u8]) -> bool {
    let Some((_, File { bytes, .. })) = file else { return false };
    let is_edge = |byte: Option<&u8>| !byte.is_some_and(|&byte| is_word(byte));
    memchr::memmem::find_iter(bytes, name).any(|at| is_edge(bytes[..at].last()) && is_edge(bytes.get(at + name.len())))
}

impl Change {
    fn is_finished(&self) -> bool {
        !self.edits.iter().filter_map(|edit| edit.new.as_ref()).any(|(_, file)| has_conflict_markers(&file.bytes))
    }

    /// The sibling's files before the change. A root commit has none.
    pub fn before<'a>(&self, drafter: &Context<'a>) -> Result<Option<PortFiles<'a>>> {
        self.parent
            .as_ref()
            .map(|parent| PortFiles::read(drafter.repo, &drafter.layout, self.sibling, parent))
            .transpose()
    }
}

fn with_renames(edits: Vec<FileEdit>) -> Vec<FileEdit> {
    let (added, mut edits): (Vec<FileEdit>, Vec<FileEdit>) = edits.into_iter().partition(|edit| edit.old.is_none());
    let deleted = edits.iter().enumerate().filter(|(_, edit)| edit.new.is_none());
    let mut deleted: Vec<_> = deleted.filter_map(|(at, edit)| Some((at, Lines::of(&edit.old.as_ref()?.1)))).collect();
    for edit in added {
        let lines = edit.new.as_ref().map(|(_, file)| Lines::of(file)).unwrap_or_default();
        let scores = deleted.iter().map(|(_, old)| old.similarity(&lines)).enumerate();
        match scores.filter(|&(_, score)| score >= RENAME_SIMILARITY).max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((nearest, _)) => edits[deleted.remove(nearest).0].new = edit.new,
            None => edits.push(edit),
        }
    }
    edits
}

/// A file's distinct lines, for measuring quickly how similar two files are.
#[derive(Default)]
pub struct Lines(HashSet<Key>);

impl Lines {
    pub fn of(file: &File) -> Self {
        Self(lines(&file.bytes).map(|line| key_of(line.trim_ascii())).collect())
    }

    /// From 0 for no line in common to 1 for all.
    pub fn similarity(&self, other: &Self) -> f32 {
        2.0 * self.0.intersection(&other.0).count() as f32 / (self.0.len() + other.0.len()).max(1) as f32
    }

    pub fn missing_from<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Key> {
        self.0.difference(&other.0)
    }
}
