//! Branches and other names of commits. libgit2 cannot read a reftable, so there the `git` program is asked.

use std::process::Command;

use git2::{ErrorCode, ObjectType};
use portbot_model::Sha;

use super::{Repo, oid, sha};
use crate::error::{Error, Result};

impl Repo {
    /// The commit that a branch, a tag, a hash or any other git revision names. A branch wins over a tag of its name.
    pub fn resolve(&self, revision: &str) -> Result<Sha> {
        let is_hash = revision.parse::<Sha>().is_ok();
        let branch = if is_hash { None } else { self.find_revision(&format!("refs/heads/{revision}"))? };
        match branch {
            Some(commit) => Ok(commit),
            None => self.find_revision(revision)?.ok_or_else(|| Error::UnknownRevision(revision.to_owned())),
        }
    }

    /// The branch that is checked out, unless `HEAD` is detached.
    pub fn current_branch(&self) -> Option<String> {
        let head = match self.has_reftable() {
            true => self.ask_git(&["symbolic-ref", "--quiet", "HEAD"]).ok()??,
            false => self.git.find_reference("HEAD").ok()?.symbolic_target().ok()??.to_owned(),
        };
        head.strip_prefix("refs/heads/").map(str::to_owned)
    }

    /// False if the branch exists already.
    pub(crate) fn create_branch(&self, branch: &str, commit: Sha) -> Result<bool> {
        let name = format!("refs/heads/{branch}");
        if self.has_reftable() {
            // The empty old value means that there must be none.
            return Ok(self.ask_git(&["update-ref", "-m", "portbot draft", &name, &commit.to_string(), ""])?.is_some());
        }
        match self.git.reference(&name, oid(commit), false, "portbot draft") {
            Err(cause) if cause.code() == ErrorCode::Exists => Ok(false),
            created => Ok(created.map(|_| true)?),
        }
    }

    fn find_revision(&self, revision: &str) -> Result<Option<Sha>> {
        if self.has_reftable() {
            let commit = format!("{revision}^{{commit}}");
            let found = self.ask_git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &commit])?;
            return Ok(found.and_then(|hash| hash.parse().ok()));
        }
        let commit = self.git.revparse_single(revision).and_then(|object| object.peel(ObjectType::Commit));
        Ok(commit.ok().map(|commit| sha(commit.id())))
    }

    fn has_reftable(&self) -> bool {
        self.git.commondir().join("reftable").is_dir()
    }

    /// What git printed, or `None` if it refused.
    fn ask_git(&self, args: &[&str]) -> Result<Option<String>> {
        let mut git = Command::new("git");
        let output = git.arg("--git-dir").arg(self.git.path()).args(args).output().map_err(Error::ReftableNeedsGit)?;
        Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().to_owned()))
    }
}
