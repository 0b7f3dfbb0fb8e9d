//! Tracks the ports' files from commit to commit, following moves.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use portbot_git::{BlobId, FileDiff, Repo};

use crate::code::{CodeDiff, MAX_FILE_BYTES};
use crate::hash::digest;
use crate::ports::{PortId, PortLayout, PortSet};

/// A file keeps its id when it moves.
pub(super) type FileId = usize;

/// Digests of a file's path and of its name, with the port's name masked. Counterparts have the same key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct PathKey {
    pub path: u64,
    pub name: u64,
}

#[derive(Debug, Clone)]
pub(super) struct File {
    pub path: Arc<str>,
    pub owners: PortSet,
    pub path_key: PathKey,
    /// `None` once the file is deleted.
    pub content: Option<BlobId>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Files {
    all: Vec<File>,
    /// A moved file keeps its old path here too, since a side branch may still use it.
    by_path: HashMap<Arc<str>, FileId>,
    by_name: HashMap<u64, Vec<FileId>>,
    counts: HashMap<PortId, usize>,
    /// How many times any file has been written, moved or deleted.
    pub updates: usize,
    /// How many times any file has been moved.
    pub moves: usize,
}

/// One commit's change to one file of a port.
pub(super) struct FileChange {
    pub file: FileId,
    /// The content in each parent.
    pub old: Vec<Option<BlobId>>,
    pub new: Option<BlobId>,
    edit: OnceCell<Option<CodeDiff>>,
}

impl FileChange {
    fn new(file: FileId, diff: FileDiff) -> Self {
        Self { file, old: diff.old, new: diff.new, edit: OnceCell::new() }
    }

    pub fn is_addition(&self) -> bool {
        self.old.iter().all(Option::is_none)
    }

    /// The file's text before and after, unless either is missing, binary or too large.
    pub fn texts(&self, repo: &Repo) -> Option<[Arc<[u8]>; 2]> {
        Some([text(repo, self.old[0])?, text(repo, self.new)?])
    }

    /// The code diff, computed on first use since it is often not needed. `None` if a version cannot be read as text.
    pub fn edit(&self, repo: &Repo, path: &str) -> Option<&CodeDiff> {
        let read = || {
            let [old, new] = self.texts(repo)?;
            let edit = CodeDiff::between(path, &old, &new);
            self.old[1..].iter().try_fold(edit, |edit, &other| Some(edit.without(&text(repo, other)?)))
        };
        self.edit.get_or_init(read).as_ref()
    }
}

/// A file's text, or `None` if it is missing from the repository, binary or too large. No `content` reads as empty.
pub(super) fn text(repo: &Repo, content: Option<BlobId>) -> Option<Arc<[u8]>> {
    let bytes = content.map_or(Some([].into()), |id| repo.read_blob(id))?;
    let is_binary = bytes[..bytes.len().min(1024)].contains(&0);
    (bytes.len() <= MAX_FILE_BYTES && !is_binary).then_some(bytes)
}

impl Files {
    /// The ports that have any file.
    pub fn live_ports(&self) -> PortSet {
        self.counts.iter().filter(|(_, count)| **count > 0).map(|(&port, _)| port).collect()
    }

    /// The files of any port that have or once had this name, including deleted files.
    pub fn with_name(&self, path_key: PathKey) -> impl Iterator<Item = FileId> {
        self.by_name.get(&path_key.name).into_iter().flatten().copied()
    }

    /// A port's files with this name, among those that `exists` accepts. If there are several, those with the same path
    /// are preferred. The name alone is enough, since ports move their files at different times.
    pub fn counterparts(&self, path_key: PathKey, port: PortId, exists: impl Fn(FileId) -> bool) -> Vec<FileId> {
        let mut found: Vec<_> =
            self.with_name(path_key).filter(|&id| self[id].owners.contains(port) && exists(id)).collect();
        if found.len() > 1 && found.iter().any(|&id| self[id].path_key == path_key) {
            found.retain(|&id| self[id].path_key == path_key);
        }
        found
    }

    /// Applies a commit's diff, and returns the changes of content. A file that only moved is not among them.
    pub fn apply(&mut self, layout: &PortLayout, diffs: Vec<FileDiff>) -> Vec<FileChange> {
        let owned = diffs.into_iter().map(|file| (layout.owner_ids(&file.path), file));
        let (mut gone, stayed): (Vec<_>, Vec<_>) =
            owned.filter(|(owners, _)| !owners.is_empty()).partition(|(_, file)| file.new.is_none());
        self.updates += gone.len() + stayed.len();
        let mut changes = Vec::new();
        for (owners, mut file) in stayed {
            let is_new = file.old.iter().all(Option::is_none);
            if let Some(input) = is_new.then(|| moved_from(&gone, owners, &file)).flatten() {
                let (_, input) = gone.swap_remove(input);
                let id = self.id(layout, &input.path, owners);
                self.displace(&file.path, id);
                self.by_path.insert(file.path.as_str().into(), id);
                file.old = input.old;
                self.moves += 1;
            }
            let id = self.id(layout, &file.path, owners);
            self.set_path(layout, id, &file.path);
            self.set_content(id, file.new);
            if !file.old.contains(&file.new) {
                changes.push(FileChange::new(id, file));
            }
        }
        for (owners, file) in gone {
            let id = self.id(layout, &file.path, owners);
            if *self[id].path == file.path {
                self.set_content(id, None);
                changes.push(FileChange::new(id, file));
            }
        }
        changes
    }

    /// Marks any other file at `path` as deleted, because the file `moved` is replacing it.
    fn displace(&mut self, path: &str, moved: FileId) {
        if let Some(&id) = self.by_path.get(path).filter(|&&id| id != moved && *self[id].path == *path) {
            self.set_content(id, None);
        }
    }

    fn id(&mut self, layout: &PortLayout, path: &str, owners: PortSet) -> FileId {
        if let Some(&id) = self.by_path.get(path) {
            return id;
        }
        let id = self.all.len();
        self.all.push(File { path: "".into(), owners, path_key: PathKey { path: 0, name: 0 }, content: None });
        self.set_path(layout, id, path);
        self.by_path.insert(self[id].path.clone(), id);
        id
    }

    fn set_path(&mut self, layout: &PortLayout, id: FileId, path: &str) {
        let file = &mut self.all[id];
        if *file.path == *path {
            return;
        }
        let path_key = layout.masked_path(path, file.owners);
        file.path = path.into();
        file.path_key = PathKey { path: digest(&path_key), name: digest(path_key.rsplit('/').next()) };
        let with_name = self.by_name.entry(file.path_key.name).or_default();
        if !with_name.contains(&id) {
            with_name.push(id);
        }
    }

    fn set_content(&mut self, id: FileId, content: Option<BlobId>) {
        let file = &mut self.all[id];
        for port in file.owners.iter() {
            let count = self.counts.entry(port).or_default();
            *count = *count + usize::from(content.is_some()) - usize::from(file.content.is_some());
        }
        file.content = content;
    }
}

/// The index of the deleted file that was moved to `file`: one with the same content, or else with the same name.
fn moved_from(gone: &[(PortSet, FileDiff)], owners: PortSet, file: &FileDiff) -> Option<usize> {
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
