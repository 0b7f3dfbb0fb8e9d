//! The two ledgers that are compared, and what is read from git for that.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock};

use portbot_git::{PatchId, Repo, Result};
use portbot_model::Sha;
use regex::Regex;

use crate::backports::CommitCache;
use crate::ledger::Ledger;
use crate::message::Message;

/// git's line, and OpenJDK's. One that is indented belongs to a quoted message.
static CHERRY_PICK_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?im-u)^(?:\(?cherry[ -]picked from(?: commit)?:?|Backport-of:) +([0-9a-f]{7,40})\b")
        .expect("a fixed pattern, which the tests use")
});

pub(super) struct Comparison<'a> {
    pub repo: &'a Repo,
    pub branch: &'a Ledger,
    pub trunk: &'a Ledger,
    /// How many landings the two have in common.
    pub shared: u32,
    pub cache: RefCell<CommitCache>,
}

impl Comparison<'_> {
    /// Whether a commit is from before the branch left the trunk.
    pub fn is_shared(&self, sha: Sha) -> bool {
        self.branch.commit(sha).is_some_and(|commit| commit.landing <= self.shared)
    }

    /// With the hashes in its cherry-pick lines.
    pub fn message(&self, sha: Sha) -> Result<Arc<(Message, Vec<String>)>> {
        if let Some(known) = self.cache.borrow().messages.get(&sha) {
            return Ok(known.clone());
        }
        let text = self.repo.commit(sha)?.message;
        let picked = CHERRY_PICK_LINE.captures_iter(&text).map(|line| line[1].to_lowercase()).collect();
        let read = Arc::new((self.branch.upstream.settings.conventions.read(&text), picked));
        self.cache.borrow_mut().messages.insert(sha, read.clone());
        Ok(read)
    }

    /// The files that a commit changed. Empty if the repository lacks a part of it.
    pub fn files(&self, sha: Sha) -> Arc<[String]> {
        let known = self.cache.borrow().files.get(&sha).cloned();
        let read = || {
            let files: Arc<[String]> = self.repo.changed_files(sha).ok()?.into();
            self.cache.borrow_mut().files.insert(sha, files.clone());
            Some(files)
        };
        known.or_else(read).unwrap_or_default()
    }

    /// `None` if the repository lacks a part of the commit.
    pub fn patch_id(&self, sha: Sha) -> Option<PatchId> {
        let known = self.cache.borrow().patches.get(&sha).copied();
        known
            .or_else(|| self.repo.patch_id(sha).ok().inspect(|id| _ = self.cache.borrow_mut().patches.insert(sha, *id)))
    }

    pub fn changes_port(&self, sha: Sha, port: &str) -> bool {
        self.files(sha).iter().any(|path| self.branch.layout().owners(path).contains(&port))
    }
}
