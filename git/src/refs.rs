//! Resolves branches, tags and other revisions. Runs `git` in reftable repositories, which libgit2 cannot read.

use std::process::Command;

use git2::ObjectType;
use portbot_model::Sha;

use crate::error::{Error, Result};
use crate::ids::sha;
use crate::repo::Repo;

impl Repo {
    /// Resolves a git revision to a commit. If a branch and a tag have the same name, the branch is used.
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
            true => self.run_git(&["symbolic-ref", "--quiet", "HEAD"]).ok()??,
            false => self.git.find_reference("HEAD").ok()?.symbolic_target().ok()??.to_owned(),
        };
        head.strip_prefix("refs/heads/").map(str::to_owned)
    }

    fn find_revision(&self, revision: &str) -> Result<Option<Sha>> {
        if self.has_reftable() {
            let commit = format!("{revision}^{{commit}}");
            let found = self.run_git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &commit])?;
            return Ok(found.and_then(|hash| hash.parse().ok()));
        }
        let commit = self.git.revparse_single(revision).and_then(|object| object.peel(ObjectType::Commit));
        Ok(commit.ok().map(|commit| sha(commit.id())))
    }

    pub(crate) fn has_reftable(&self) -> bool {
        self.git.commondir().join("reftable").is_dir()
    }

    /// The output of `git`, or `None` if it exited with an error.
    pub(crate) fn run_git(&self, args: &[&str]) -> Result<Option<String>> {
        let mut git = Command::new("git");
        let output = git.arg("--git-dir").arg(self.git.path()).args(args).output().map_err(Error::ReftableNeedsGit)?;
        Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().to_owned()))
    }
}
