//! Makes a commit of the current checkout's files, as `git stash create` does: no branch, index or file changes.
//!
//! It is then checked out like any other, so only what was edited is built again, and no target builds in the
//! person's own tree.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use portbot_model::Sha;

/// Returns the checkout's path, and the commit.
pub fn snapshot() -> Result<(String, Sha)> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let index = folder.path().join("index");
    let top = git(None, &["rev-parse", "--show-toplevel"]).context("--here takes the files of a git checkout")?;
    // With the real index, git reads only the files that have changed. It goes by the index's time too.
    let real = git(None, &["rev-parse", "--git-path", "index"])?;
    if std::fs::copy(&real, &index).is_ok() {
        std::fs::File::open(&index)?.set_modified(std::fs::metadata(&real)?.modified()?)?;
    }
    git(Some(&index), &["add", "--all"])?;
    let tree = git(Some(&index), &["write-tree"])?;
    let identity = ["-c", "user.name=Portbot", "-c", "user.email=portbot@localhost"];
    let mut command = [&identity[..], &["commit-tree", "--no-gpg-sign", "-m", "Working tree", &tree]].concat();
    // For `git describe`. A new repository has no commit yet.
    if git(None, &["rev-parse", "--verify", "HEAD"]).is_ok() {
        command.extend(["-p", "HEAD"]);
    }
    let commit = git(None, &command)?;
    Ok((top, commit.parse()?))
}

fn git(index: Option<&Path>, args: &[&str]) -> Result<String> {
    let mut git = Command::new("git");
    let output =
        git.envs(index.map(|index| ("GIT_INDEX_FILE", index))).args(args).output().context("cannot run git")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}
