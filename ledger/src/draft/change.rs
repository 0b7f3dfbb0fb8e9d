//! Finds the changes that a draft can be made from: the origin's to each sibling, and peers' ports of it.

use std::collections::HashSet;

use git2::{DiffFile, DiffOptions, FileMode};
use portbot_model::Sha;

use super::Drafter;
use super::backend::{Backend, stored_file};
use super::marks::has_marks;
use super::patch::{Edit, File};
use super::statement::{Key, is_word, key_of, lines};
use crate::error::Result;
use crate::layout::{PortId, find_word};
use crate::message::{Message, Reference, Wording};
use crate::repo::{CommitDetails, oid, sha};

/// A deleted and an added file are one renamed file if they are this close, as git also judges it.
const RENAMED: f32 = 0.5;

/// What one commit did to one sibling.
pub struct Change {
    pub sibling: PortId,
    pub commit: Sha,
    pub parent: Option<CommitDetails>,
    pub edits: Vec<Edit>,
}

/// Everything that a commit changed. A merge changed what it brought into its first parent.
pub struct Changes {
    pub siblings: Vec<Change>,
    /// Files that belong to no backend, not even by their names.
    pub shared: Vec<Edit>,
}

impl Drafter<'_> {
    pub(super) fn changes(&self, commit: &CommitDetails) -> Result<Changes> {
        let parent = commit.parents.first().map(|&parent| self.repo.commit(parent)).transpose()?;
        // Unlike the ledger's quicker comparison, this one sees a change of mode.
        let git = self.repo.raw();
        let old_tree = parent.as_ref().map(|parent| git.find_tree(parent.tree)).transpose()?;
        let mut options = DiffOptions::new();
        let diff = git.diff_tree_to_tree(
            old_tree.as_ref(),
            Some(&git.find_tree(commit.tree)?),
            Some(options.include_typechange(true)),
        )?;
        let mut by_port = vec![Vec::new(); self.layout.ports.len()];
        let mut shared = Vec::new();
        for delta in diff.deltas() {
            let content = |file: DiffFile| (file.exists() && file.mode() != FileMode::Commit).then(|| file.id());
            let (old, new) = (content(delta.old_file()), content(delta.new_file()));
            if old.or(new).is_none() {
                continue;
            }
            let path = &String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned();
            let owners = self.layout.owner_ids(path);
            let read = || -> Result<Edit> {
                let side = |commit: Option<&CommitDetails>, id| {
                    let read = |(commit, id)| stored_file(self.repo, commit, path, id).map(|file| (path.clone(), file));
                    commit.zip(id).map(read).transpose()
                };
                Ok(Edit { old: side(parent.as_ref(), old)?, new: side(Some(commit), new)? })
            };
            if owners.is_empty() && self.layout.ports.iter().all(|port| find_word(path, 0, &port.words).is_none()) {
                // These only add evidence, so a partial clone may lack them.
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

    /// The finished ports of `origin`, and of it alone, between it and the commit being drafted onto.
    pub(super) fn peer_ports(&self, origin: &CommitDetails, labels: &Message) -> Result<Vec<Change>> {
        let hash = origin.sha.to_string();
        let position = labels.position.map(|position| position.to_string());
        let clues: Vec<&str> = [&hash[..7]].into_iter().chain(position.as_deref()).collect();
        let names_origin = |reference: &Reference| match reference {
            Reference::Hash(prefix) | Reference::Both(prefix, _) if hash.starts_with(prefix) => true,
            Reference::Position(number) | Reference::Both(_, number) => Some(*number) == labels.position,
            _ => false,
        };
        let mut walk = self.repo.raw().revwalk()?;
        walk.set_sorting(git2::Sort::TOPOLOGICAL)?;
        walk.push(oid(self.onto.sha))?;
        walk.hide(oid(origin.sha))?;
        let (mut reverts, mut ports) = (String::new(), Vec::<Change>::new());
        for id in walk {
            let commit = self.repo.commit(sha(id?))?;
            if commit.message.starts_with("Revert") {
                reverts += &commit.message;
            }
            if !clues.iter().any(|clue| commit.message.contains(clue)) || reverts.contains(&commit.sha.short()) {
                continue;
            }
            let citations = self.conventions.read(&commit.message).citations;
            let mut ported = citations.iter().filter(|citation| citation.wording == Wording::Port).peekable();
            if ported.peek().is_some() && ported.all(|citation| names_origin(&citation.reference)) {
                for change in self.changes(&commit)?.siblings.into_iter().filter(Change::is_finished) {
                    // Of a port and its later corrections, keep the port.
                    ports.retain(|later| later.sibling != change.sibling);
                    ports.push(change);
                }
            }
        }
        Ok(ports)
    }
}

impl Changes {
    /// Whether the commit shows a name to be no one backend's: shared code has it, or most other backends do.
    pub fn shares(&self, name: &[u8], sibling: PortId) -> bool {
        let has_name = |edits: &[Edit]| edits.iter().any(|edit| mentions(&edit.new, name));
        let others: Vec<_> = self.siblings.iter().filter(|change| change.sibling != sibling).collect();
        let users = others.iter().filter(|change| has_name(&change.edits)).count();
        // Registers and mnemonics are short, and turn up in shared code by chance or in comments.
        name.len() > 6 && (has_name(&self.shared) || (users >= 2 && 2 * users > others.len()))
    }

    /// The shared files in which the commit added or removed the name of a file.
    pub fn lists(&self, path: &str) -> impl Iterator<Item = &str> {
        let names =
            move |side: &Option<(String, File)>| side.as_ref().is_some_and(|(_, file)| names_file(&file.bytes, path));
        self.shared.iter().filter(move |edit| names(&edit.old) != names(&edit.new)).map(Edit::path)
    }

    /// Whether the commit takes a name out of the shared code.
    pub fn retires(&self, name: &[u8]) -> bool {
        self.shared.iter().any(|edit| mentions(&edit.old, name))
            && !self.shared.iter().any(|edit| mentions(&edit.new, name))
    }
}

/// A list may stand in the top folder of the sources, and leave that out of its paths.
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
        !self.edits.iter().filter_map(|edit| edit.new.as_ref()).any(|(_, file)| has_marks(&file.bytes))
    }

    /// The sibling's files before the change. A root commit has none.
    pub fn before<'a>(&self, drafter: &Drafter<'a>) -> Result<Option<Backend<'a>>> {
        self.parent
            .as_ref()
            .map(|parent| Backend::read(drafter.repo, &drafter.layout, self.sibling, parent))
            .transpose()
    }
}

fn with_renames(edits: Vec<Edit>) -> Vec<Edit> {
    let (added, mut edits): (Vec<Edit>, Vec<Edit>) = edits.into_iter().partition(|edit| edit.old.is_none());
    let deleted = edits.iter().enumerate().filter(|(_, edit)| edit.new.is_none());
    let mut deleted: Vec<_> = deleted.filter_map(|(at, edit)| Some((at, Lines::of(&edit.old.as_ref()?.1)))).collect();
    for edit in added {
        let lines = edit.new.as_ref().map(|(_, file)| Lines::of(file)).unwrap_or_default();
        let scores = deleted.iter().map(|(_, old)| old.closeness(&lines)).enumerate();
        match scores.filter(|&(_, score)| score >= RENAMED).max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((nearest, _)) => edits[deleted.remove(nearest).0].new = edit.new,
            None => edits.push(edit),
        }
    }
    edits
}

/// A file's distinct lines, for a quick measure of how close two files are.
#[derive(Default)]
pub struct Lines(HashSet<Key>);

impl Lines {
    pub fn of(file: &File) -> Self {
        Self(lines(&file.bytes).map(|line| key_of(line.trim_ascii())).collect())
    }

    /// From 0 for no line in common to 1 for all.
    pub fn closeness(&self, other: &Self) -> f32 {
        2.0 * self.0.intersection(&other.0).count() as f32 / (self.0.len() + other.0.len()).max(1) as f32
    }

    pub fn missing_from<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Key> {
        self.0.difference(&other.0)
    }
}
