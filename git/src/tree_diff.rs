//! Lists the files that differ between trees.
//!
//! This walks the trees itself, because libgit2's diff also visits unchanged folders and is about twenty times slower.

use std::cmp::Ordering;

use git2::{DiffFile, DiffOptions, FileMode, Oid};
use portbot_model::Sha;

use crate::error::{Error, Result};
use crate::ids::{BlobId, TreeId};
use crate::repo::{CommitDetails, Repo};

/// A file that differs from its version in every old tree. `None` means that a tree has no such file.
#[derive(Debug, Clone)]
pub struct FileDiff {
    pub path: String,
    /// The file's blob in each old tree.
    pub old: Vec<Option<BlobId>>,
    pub new: Option<BlobId>,
}

#[derive(Default)]
pub struct TreeDiff {
    pub files: Vec<FileDiff>,
    /// Whether a folder was missing from the repository or nested too deeply, so that `files` may be incomplete.
    pub is_partial: bool,
}

/// git itself refuses trees that nest much deeper.
const MAX_DEPTH: usize = 512;

impl Repo {
    /// The files that a commit changed. For a merge, those that differ from all its parents.
    pub fn changed_files(&self, commit: Sha) -> Result<Vec<String>> {
        let details = self.commit(commit)?;
        let parents: Vec<TreeId> =
            details.parents.iter().map(|&id| Ok(self.commit(id)?.tree)).collect::<Result<_>>()?;
        Ok(self.diff_commit(&parents, &details, &|_| true)?.into_iter().map(|file| file.path).collect())
    }

    /// The path of every file at a commit.
    pub fn files(&self, commit: Sha) -> Result<Vec<String>> {
        self.files_within(commit, &|_| true)
    }

    /// Like [`Self::files`], but only in the folders that `enters` accepts.
    pub fn files_within(&self, commit: Sha, enters: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
        Ok(self.diff_commit(&[], &self.commit(commit)?, enters)?.into_iter().map(|file| file.path).collect())
    }

    /// Like [`Self::diff_trees`], but a missing folder is an error.
    pub fn diff_commit(
        &self,
        old: &[TreeId],
        commit: &CommitDetails,
        enters: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<FileDiff>> {
        let diff = self.diff_trees(old, commit.tree, enters);
        if diff.is_partial {
            return Err(Error::MissingContent { commit: commit.sha, path: "a folder".to_owned() });
        }
        Ok(diff.files)
    }

    /// The files whose content in `new` differs from that in every `old` tree, within the folders that `enters` accepts.
    pub fn diff_trees(&self, old: &[TreeId], new: TreeId, enters: &dyn Fn(&str) -> bool) -> TreeDiff {
        let old: Vec<_> = if old.is_empty() { vec![None] } else { old.iter().map(|tree| Some(tree.0)).collect() };
        let mut walk = Walk { repo: self, enters, found: TreeDiff::default() };
        if !old.contains(&Some(new.0)) {
            walk.folder("", &old, Some(new.0), 0);
        }
        walk.found
    }

    /// The files whose content or mode differs between two trees. This uses libgit2's slower diff.
    pub fn diff_with_modes(&self, old: Option<TreeId>, new: TreeId) -> Result<Vec<FileDiff>> {
        let old = old.map(|tree| self.git.find_tree(tree.0)).transpose()?;
        let new = self.git.find_tree(new.0)?;
        let mut options = DiffOptions::new();
        let diff = self.git.diff_tree_to_tree(old.as_ref(), Some(&new), Some(options.include_typechange(true)))?;
        let blob = |file: DiffFile| (file.exists() && file.mode() != FileMode::Commit).then(|| BlobId(file.id()));
        let files = diff.deltas().map(|delta| FileDiff {
            path: String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned(),
            old: vec![blob(delta.old_file())],
            new: blob(delta.new_file()),
        });
        Ok(files.filter(|file| file.old[0].or(file.new).is_some()).collect())
    }
}

struct Walk<'a> {
    repo: &'a Repo,
    enters: &'a dyn Fn(&str) -> bool,
    found: TreeDiff,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &str, old: &[Option<Oid>], new: Option<Oid>, depth: usize) {
        let read = |id: &Option<Oid>| id.map_or(Some([].into()), |id| self.repo.object(id));
        let trees: Option<Vec<_>> = old.iter().chain([&new]).map(read).collect();
        let Some(trees) = trees.filter(|_| depth < MAX_DEPTH) else {
            self.found.is_partial = true;
            return;
        };
        let mut remaining: Vec<&[u8]> = trees.iter().map(|tree| &tree[..]).collect();
        while let Some(next_entry) = remaining.iter().filter_map(|rest| TreeEntry::first(rest)).min_by(TreeEntry::order)
        {
            if remaining.iter().all(|rest| rest.starts_with(next_entry.bytes)) {
                remaining.iter_mut().for_each(|rest| *rest = &rest[next_entry.bytes.len()..]);
                continue;
            }
            let take = |rest: &mut &[u8]| {
                let entry = TreeEntry::first(rest).filter(|entry| entry.order(&next_entry).is_eq())?;
                let id = entry.id();
                let length = entry.bytes.len();
                *rest = &rest[length..];
                id
            };
            let mut old: Vec<_> = remaining.iter_mut().map(take).collect();
            let new = old.pop().flatten();
            if old.contains(&new) {
                continue;
            }
            let path = format!("{folder}{}", String::from_utf8_lossy(next_entry.name));
            if next_entry.is_folder() {
                let inner = path + "/";
                if (self.enters)(&inner) {
                    self.folder(&inner, &old, new, depth + 1);
                }
            } else {
                let old = old.into_iter().map(|id| id.map(BlobId)).collect();
                self.found.files.push(FileDiff { path, old, new: new.map(BlobId) });
            }
        }
    }
}

/// One entry of a raw tree object: `<mode> <name>\0<id>`.
#[derive(Clone, Copy)]
struct TreeEntry<'a> {
    bytes: &'a [u8],
    name: &'a [u8],
}

impl<'a> TreeEntry<'a> {
    const ID_BYTES: usize = 20;

    fn first(tree: &'a [u8]) -> Option<Self> {
        let end = memchr::memchr(0, tree)?;
        let start = tree[..end].iter().position(|&byte| byte == b' ')? + 1;
        Some(Self { bytes: tree.get(..end + 1 + Self::ID_BYTES)?, name: &tree[start..end] })
    }

    fn is_folder(&self) -> bool {
        self.bytes.starts_with(b"40") || self.bytes.starts_with(b"040")
    }

    /// `None` for a submodule, whose content is in another repository.
    fn id(&self) -> Option<Oid> {
        let id = Oid::from_bytes(&self.bytes[self.bytes.len() - Self::ID_BYTES..]).ok();
        id.filter(|_| !self.bytes.starts_with(b"160"))
    }

    /// git sorts a folder as if its name ended in a slash.
    fn order(&self, other: &Self) -> Ordering {
        let shared = self.name.len().min(other.name.len());
        let next = |entry: &Self| entry.name.get(shared).copied().or(entry.is_folder().then_some(b'/'));
        self.name[..shared].cmp(&other.name[..shared]).then_with(|| next(self).cmp(&next(other)))
    }
}
