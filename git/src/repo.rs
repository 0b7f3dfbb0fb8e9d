//! An open repository: its commits, and the contents of its files.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use git2::{ErrorCode, ObjectType, OdbLookupFlags, Oid, Repository};
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use portbot_model::{Millis, Sha};

use crate::error::{Error, Result};
use crate::ids::{BlobId, TreeId, oid, sha};
use crate::open::open;

/// Enough for the latest version of every file that a scan reads often.
const CACHE_BYTES: u64 = 48 << 20;

/// An open repository. It is `Send` but not `Sync`, and every call blocks.
pub struct Repo {
    pub(crate) git: Repository,
    /// Recently read trees and blobs. A file's new version in one commit is usually its old version in the next.
    pub(crate) cache: Cache<Oid, Arc<[u8]>>,
    missing_objects: RefCell<BTreeSet<Sha>>,
}

/// A commit's metadata and message, decoded by its `encoding` header.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitDetails {
    pub sha: Sha,
    pub parents: Vec<Sha>,
    pub author: String,
    pub email: String,
    pub author_time: Millis,
    pub commit_time: Millis,
    pub message: String,
    pub tree: TreeId,
}

impl Repo {
    /// Opens a bare repository, or the checkout that holds `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let cache = Cache::builder()
            .max_capacity(CACHE_BYTES)
            .weigher(|_, bytes: &Arc<[u8]>| bytes.len().try_into().unwrap_or(u32::MAX))
            .eviction_policy(EvictionPolicy::lru())
            .build();
        Ok(Self { git: open(path.as_ref())?, cache, missing_objects: RefCell::default() })
    }

    /// A second handle, which fills this one's cache. It does not see borrowed objects.
    pub fn for_another_thread(&self) -> Result<Self> {
        Ok(Self { git: open(self.git.path())?, cache: self.cache.clone(), missing_objects: RefCell::default() })
    }

    /// The folder with its objects and refs, which its worktrees share.
    pub fn path(&self) -> &Path {
        self.git.commondir()
    }

    /// Fails for a partial clone, unless its filter omits only large files (`blob:limit=`).
    pub fn require_contents(&self) -> Result<()> {
        let config = self.git.config()?;
        let mut filters = config.entries(Some(r"^remote\..*\.partialclonefilter$"))?;
        while let Some(entry) = filters.next().transpose()? {
            let [key, filter] = [entry.name_bytes(), entry.value_bytes()].map(String::from_utf8_lossy);
            if !filter.starts_with("blob:limit=") {
                return Err(Error::PartialClone { key: key.into_owned(), filter: filter.into_owned() });
            }
        }
        Ok(())
    }

    /// Makes `other`'s objects readable through this repository. Neither changes on disk.
    pub fn borrow_objects(&self, other: &Self) -> Result<()> {
        Ok(self.git.odb()?.add_disk_alternate(&other.git.commondir().join("objects").to_string_lossy())?)
    }

    pub fn is_parent(&self, parent: Sha, child: Sha) -> bool {
        self.commit(child).is_ok_and(|child| child.parents.contains(&parent))
    }

    pub fn commit(&self, id: Sha) -> Result<CommitDetails> {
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
            tree: TreeId(commit.tree_id()),
        })
    }

    /// A file's content at a commit, or `None` if it has no such file.
    pub fn blob(&self, commit: Sha, path: &str) -> Result<Option<Vec<u8>>> {
        let tree = self.git.find_tree(self.commit(commit)?.tree.0)?;
        let entry = tree.get_path(Path::new(path)).ok().filter(|entry| entry.kind() == Some(ObjectType::Blob));
        let missing = || Error::MissingContent { commit, path: path.to_owned() };
        entry.map(|entry| self.object(entry.id()).map(|bytes| bytes.to_vec()).ok_or_else(missing)).transpose()
    }

    pub fn is_shallow(&self) -> bool {
        self.git.is_shallow()
    }

    /// The mode of the file or folder at `path`, or `None` if the tree has no such path.
    pub fn mode(&self, tree: TreeId, path: &str) -> Result<Option<u32>> {
        let entry = self.git.find_tree(tree.0)?.get_path(Path::new(path)).ok();
        Ok(entry.map(|entry| entry.filemode().unsigned_abs()))
    }

    /// The content of a blob, or `None` if the repository lacks it.
    pub fn read_blob(&self, id: BlobId) -> Option<Arc<[u8]>> {
        self.object(id.0)
    }

    /// The size of a blob, found without unpacking it.
    pub fn blob_size(&self, id: BlobId) -> Option<usize> {
        Some(self.git.odb().ok()?.read_header(id.0).ok()?.0)
    }

    pub fn has_object(&self, id: Sha) -> bool {
        self.git.odb().is_ok_and(|objects| objects.exists_ext(oid(id), OdbLookupFlags::NO_REFRESH))
    }

    /// An object that is there may still be damaged.
    pub fn can_read(&self, id: Sha) -> bool {
        self.has_object(id) && self.object(oid(id)).is_some()
    }

    /// The trees and blobs that could not be read since the last call.
    pub fn take_missing_objects(&self) -> BTreeSet<Sha> {
        self.missing_objects.take()
    }

    pub(crate) fn object(&self, id: Oid) -> Option<Arc<[u8]>> {
        let read = || Some(Arc::from(self.git.odb().ok()?.read(id).ok()?.data()));
        let bytes = self.cache.get(&id).or_else(|| read().inspect(|bytes| self.cache.insert(id, Arc::clone(bytes))));
        if bytes.is_none() {
            self.missing_objects.borrow_mut().insert(sha(id));
        }
        bytes
    }
}
