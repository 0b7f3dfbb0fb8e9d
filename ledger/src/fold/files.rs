//! The ports' files as the fold has them so far, and each commit's changes to them.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use git2::Oid;

use crate::code::{Edit, MAX_FILE_BYTES};
use crate::history::digest;
use crate::layout::{Layout, PortId, PortSet};
use crate::repo::{Difference, Repo};

/// A file keeps its id when it moves.
pub(super) type FileId = usize;

/// Digests of a file's path, and of its last part, without its port's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Role {
    pub path: u64,
    pub name: u64,
}

#[derive(Debug, Clone)]
pub(super) struct File {
    pub path: Arc<str>,
    pub owners: PortSet,
    pub role: Role,
    /// Unset once it is deleted.
    pub content: Option<Oid>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Files {
    all: Vec<File>,
    /// Old paths stay, since a side branch may still use them.
    by_path: HashMap<Arc<str>, FileId>,
    by_name: HashMap<u64, Vec<FileId>>,
    counts: HashMap<PortId, usize>,
    /// How often any file has been written, moved or deleted, and how often moved.
    pub updates: usize,
    pub moves: usize,
}

/// One commit's change to one file of a port.
pub(super) struct Change {
    pub file: FileId,
    /// By parent.
    pub old: Vec<Option<Oid>>,
    pub new: Option<Oid>,
    edit: OnceCell<Option<Edit>>,
    sizes: OnceCell<Option<[usize; 2]>>,
}

impl Change {
    fn new(file: FileId, difference: Difference) -> Self {
        Self { file, old: difference.old, new: difference.new, edit: OnceCell::new(), sizes: OnceCell::new() }
    }

    /// Whether two large files grew or shrank by about as much.
    ///
    /// Then one's change is no stub for the other's, and neither is read, which halves the time of a scan.
    pub fn is_as_large_as(&self, other: &Self, repo: &Repo) -> bool {
        const SMALL_FILE_BYTES: usize = 4096;
        let growth = |change: &Self| {
            let size = |content: Option<Oid>| repo.size(content?);
            let [old, new] = (*change.sizes.get_or_init(|| Some([size(change.old[0])?, size(change.new)?])))?;
            (old > SMALL_FILE_BYTES).then_some(new as i64 - old as i64)
        };
        growth(self)
            .zip(growth(other))
            .is_some_and(|(own, other)| (own - other).abs() * 3 <= own.abs().max(other.abs()))
    }

    pub fn is_addition(&self) -> bool {
        self.old.iter().all(Option::is_none)
    }

    /// The file's text before and after, unless either is missing, binary or too large.
    pub fn texts(&self, repo: &Repo) -> Option<[Arc<[u8]>; 2]> {
        Some([text(repo, self.old[0])?, text(repo, self.new)?])
    }

    /// Read on first use, as most changes are settled by their paths alone.
    pub fn edit(&self, repo: &Repo, path: &str) -> Option<&Edit> {
        let read = || {
            let [old, new] = self.texts(repo)?;
            let edit = Edit::between(path, &old, &new);
            self.old[1..].iter().try_fold(edit, |edit, &other| Some(edit.without(&text(repo, other)?)))
        };
        self.edit.get_or_init(read).as_ref()
    }
}

/// A file that is not there reads as empty.
pub(super) fn text(repo: &Repo, content: Option<Oid>) -> Option<Arc<[u8]>> {
    let bytes = content.map_or(Some([].into()), |id| repo.object(id))?;
    let is_binary = bytes[..bytes.len().min(1024)].contains(&0);
    (bytes.len() <= MAX_FILE_BYTES && !is_binary).then_some(bytes)
}

impl Files {
    /// The ports that have any file.
    pub fn live_ports(&self) -> PortSet {
        self.counts.iter().filter(|(_, count)| **count > 0).map(|(&port, _)| port).collect()
    }

    /// The files, of any port and deleted ones too, that have or had the name of `role`.
    pub fn namesakes(&self, role: Role) -> impl Iterator<Item = FileId> {
        self.by_name.get(&role.name).into_iter().flatten().copied()
    }

    /// A port's files in `role`, among those that `exists`. One that has not moved along yet is found by its name.
    pub fn counterparts(&self, role: Role, port: PortId, exists: impl Fn(FileId) -> bool) -> Vec<FileId> {
        let mut found: Vec<_> =
            self.namesakes(role).filter(|&id| self[id].owners.contains(port) && exists(id)).collect();
        if found.len() > 1 && found.iter().any(|&id| self[id].role == role) {
            found.retain(|&id| self[id].role == role);
        }
        found
    }

    /// Takes in a commit's differences. A file that only moved is no change.
    pub fn apply(&mut self, layout: &Layout, differences: Vec<Difference>) -> Vec<Change> {
        let owned = differences.into_iter().map(|file| (layout.owner_ids(&file.path), file));
        let (mut gone, stayed): (Vec<_>, Vec<_>) =
            owned.filter(|(owners, _)| !owners.is_empty()).partition(|(_, file)| file.new.is_none());
        self.updates += gone.len() + stayed.len();
        let mut changes = Vec::new();
        for (owners, mut file) in stayed {
            let is_new = file.old.iter().all(Option::is_none);
            if let Some(source) = is_new.then(|| moved_from(&gone, owners, &file)).flatten() {
                let (_, source) = gone.swap_remove(source);
                let id = self.id(layout, &source.path, owners);
                self.forget(&file.path, id);
                self.by_path.insert(file.path.as_str().into(), id);
                file.old = source.old;
                self.moves += 1;
            }
            let id = self.id(layout, &file.path, owners);
            self.place(layout, id, &file.path);
            self.set_content(id, file.new);
            if !file.old.contains(&file.new) {
                changes.push(Change::new(id, file));
            }
        }
        for (owners, file) in gone {
            let id = self.id(layout, &file.path, owners);
            if *self[id].path == file.path {
                self.set_content(id, None);
                changes.push(Change::new(id, file));
            }
        }
        changes
    }

    /// Drops the file that `path` stood for, when `heir` moves there.
    fn forget(&mut self, path: &str, heir: FileId) {
        if let Some(&id) = self.by_path.get(path).filter(|&&id| id != heir && *self[id].path == *path) {
            self.set_content(id, None);
        }
    }

    fn id(&mut self, layout: &Layout, path: &str, owners: PortSet) -> FileId {
        if let Some(&id) = self.by_path.get(path) {
            return id;
        }
        let id = self.all.len();
        self.all.push(File { path: "".into(), owners, role: Role { path: 0, name: 0 }, content: None });
        self.place(layout, id, path);
        self.by_path.insert(self[id].path.clone(), id);
        id
    }

    fn place(&mut self, layout: &Layout, id: FileId, path: &str) {
        let file = &mut self.all[id];
        if *file.path == *path {
            return;
        }
        let role = layout.role(path, file.owners);
        file.path = path.into();
        file.role = Role { path: digest(&role), name: digest(role.rsplit('/').next()) };
        let namesakes = self.by_name.entry(file.role.name).or_default();
        if !namesakes.contains(&id) {
            namesakes.push(id);
        }
    }

    fn set_content(&mut self, id: FileId, content: Option<Oid>) {
        let file = &mut self.all[id];
        for port in file.owners.iter() {
            let count = self.counts.entry(port).or_default();
            *count = *count + usize::from(content.is_some()) - usize::from(file.content.is_some());
        }
        file.content = content;
    }
}

/// Which of the deleted files became `file`: the one with its name, or else with its content.
fn moved_from(gone: &[(PortSet, Difference)], owners: PortSet, file: &Difference) -> Option<usize> {
    let tail = |path: &str| path.rsplit('/').next().map(str::to_owned);
    let name = tail(&file.path);
    let alike = gone.iter().enumerate().filter(|(_, (others, _))| *others == owners);
    let scored = alike.map(|(at, (_, old))| ((old.old.contains(&file.new), tail(&old.path) == name), at));
    scored.filter(|(score, _)| *score != (false, false)).max_by_key(|(score, _)| *score).map(|(_, at)| at)
}

impl std::ops::Index<FileId> for Files {
    type Output = File;

    fn index(&self, id: FileId) -> &File {
        &self.all[id]
    }
}
