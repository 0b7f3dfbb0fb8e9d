//! Reads a git repository, and never writes to it.

mod ahead;
mod cache;
mod changes;
mod format;
mod mercurial;
mod refs;
mod trees;

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::sync::Arc;

use git2::{ErrorCode, ObjectType, Oid, Repository};
use portbot_model::{Millis, Sha};

use crate::error::{Error, Result};
use cache::Cache;
pub use cache::use_little_memory;
pub(crate) use mercurial::Revisions;
pub(crate) use trees::Difference;

/// An open repository. It is `Send` but not `Sync`, and every call blocks.
pub struct Repo {
    git: Repository,
    cache: RefCell<Cache>,
    misses: Cell<usize>,
    /// While reading ahead for another `Repo`: the objects to hand over.
    recording: RefCell<Option<ahead::Objects>>,
    /// What another `Repo` last read ahead for this one.
    given: RefCell<ahead::Batch>,
}

/// Everything that a commit says about itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitDetails {
    pub sha: Sha,
    pub parents: Vec<Sha>,
    pub author: String,
    pub email: String,
    pub author_time: Millis,
    pub commit_time: Millis,
    pub message: String,
    pub(crate) tree: Oid,
}

pub(crate) fn oid(sha: Sha) -> Oid {
    Oid::from_bytes(&sha.0).expect("a Sha has the length of an object id")
}

pub(crate) fn sha(id: Oid) -> Sha {
    Sha(id.as_bytes().try_into().expect("only SHA-1 repositories open"))
}

impl Repo {
    /// Opens a bare repository, or the checkout that holds `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        // Hashing each object again as it is read doubles a scan's time, and libgit2's cache would hold 256 MB.
        git2::opts::strict_hash_verification(false);
        git2::opts::enable_caching(false);
        Ok(Self {
            git: format::open(path.as_ref())?,
            cache: RefCell::default(),
            misses: Cell::new(0),
            recording: RefCell::default(),
            given: RefCell::default(),
        })
    }

    /// Also reads `other`'s objects from now on. Neither repository changes on disk.
    pub fn borrow_objects(&self, other: &Self) -> Result<()> {
        Ok(self.raw().odb()?.add_disk_alternate(&other.git.commondir().join("objects").to_string_lossy())?)
    }

    pub(crate) fn raw(&self) -> &Repository {
        &self.git
    }

    pub fn is_parent(&self, parent: Sha, child: Sha) -> bool {
        self.commit(child).is_ok_and(|child| child.parents.contains(&parent))
    }

    pub fn commit(&self, id: Sha) -> Result<CommitDetails> {
        if let Some(commit) = self.given.borrow_mut().commit.take_if(|commit| commit.sha == id) {
            return Ok(commit);
        }
        let commit = self.git.find_commit(oid(id)).map_err(|cause| match cause.code() {
            ErrorCode::NotFound => Error::MissingCommit(id),
            _ => cause.into(),
        })?;
        let label = commit.message_encoding().ok().flatten().unwrap_or_default();
        let encoding = encoding_rs::Encoding::for_label(label.as_bytes()).unwrap_or(encoding_rs::UTF_8);
        let text = |bytes: &[u8]| encoding.decode(bytes).0.into_owned();
        let author = commit.author();
        Ok(CommitDetails {
            sha: id,
            parents: commit.parent_ids().map(sha).collect(),
            author: text(author.name_bytes()),
            email: text(author.email_bytes()),
            author_time: author.when().seconds().saturating_mul(1000),
            commit_time: commit.time().seconds().saturating_mul(1000),
            message: text(commit.message_bytes()),
            tree: commit.tree_id(),
        })
    }

    /// The files that a commit changed. A merge changed those that differ from all its parents.
    pub fn changed_files(&self, commit: Sha) -> Result<Vec<String>> {
        let details = self.commit(commit)?;
        let parents: Vec<Oid> = details.parents.iter().map(|&id| Ok(self.commit(id)?.tree)).collect::<Result<_>>()?;
        Ok(self.whole_difference(&parents, &details, &|_| true)?.into_iter().map(|file| file.path).collect())
    }

    /// The path of every file at a commit.
    pub fn files(&self, commit: Sha) -> Result<Vec<String>> {
        self.files_within(commit, &|_| true)
    }

    /// Like [`Self::files`], but only in the folders that `enters` accepts.
    pub fn files_within(&self, commit: Sha, enters: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
        Ok(self.whole_difference(&[], &self.commit(commit)?, enters)?.into_iter().map(|file| file.path).collect())
    }

    fn whole_difference(
        &self,
        old: &[Oid],
        commit: &CommitDetails,
        enters: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Difference>> {
        let found = self.compare(old, commit.tree, enters);
        if found.is_partial {
            return Err(Error::MissingContent { commit: commit.sha, path: "a folder".to_owned() });
        }
        Ok(found.files)
    }

    /// A file's content at a commit, or `None` if it has no such file.
    pub fn blob(&self, commit: Sha, path: &str) -> Result<Option<Vec<u8>>> {
        let tree = self.git.find_tree(self.commit(commit)?.tree)?;
        let entry = tree.get_path(Path::new(path)).ok().filter(|entry| entry.kind() == Some(ObjectType::Blob));
        let missing = || Error::MissingContent { commit, path: path.to_owned() };
        entry.map(|entry| self.object(entry.id()).map(|bytes| bytes.to_vec()).ok_or_else(missing)).transpose()
    }

    pub fn is_shallow(&self) -> bool {
        self.git.is_shallow()
    }

    /// The size of a blob, which is far quicker to learn than its bytes.
    pub(crate) fn size(&self, id: Oid) -> Option<usize> {
        let given = self.given.borrow().sizes.get(&id).copied();
        given.or_else(|| Some(self.git.odb().ok()?.read_header(id).ok()?.0))
    }

    /// How many times an object was missing so far.
    pub(crate) fn misses(&self) -> usize {
        self.misses.get()
    }

    /// The bytes of a tree or a blob, unless the repository lacks it.
    pub(crate) fn object(&self, id: Oid) -> Option<Arc<[u8]>> {
        let mut cache = self.cache.borrow_mut();
        let bytes = cache.get(id).or_else(|| {
            let odb = self.git.odb().ok()?;
            let bytes: Arc<[u8]> =
                odb.read(id).inspect_err(|_| self.misses.update(|misses| misses + 1)).ok()?.data().into();
            cache.insert(id, bytes.clone());
            Some(bytes)
        })?;
        if let Some(objects) = &mut *self.recording.borrow_mut() {
            objects.push((id, bytes.clone()));
        }
        Some(bytes)
    }
}
